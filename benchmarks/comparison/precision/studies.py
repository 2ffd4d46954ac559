"""What the precision suite measures of our side alone."""

import dataclasses
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from comparison import data
from comparison.generation.checkpoints import MODELS, TEXT, cached
from comparison.inference import SUITE as INFERENCE
from comparison.suite import Arrays, Facts, Row, Start
from comparison.tokens import load_tokenizer

ROUNDS = 15
CACHE_LENGTH = 256
SETTINGS = {
    "compute bf16": {"compute": "bf16"},
    "compute int8": {"compute": "int8"},
    "weights int8": {"weights": "int8"},
    "weights int4": {"weights": "int4"},
    "bf16 export": {"dtype": "bfloat16"},
    "f16 export": {"dtype": "float16"},
}


def _with(row: Row, settings: Mapping[str, str]) -> Row:
    return dataclasses.replace(row, make_settings=lambda: {**row.make_settings(), **settings})


def _sentences() -> Arrays:
    tokenizer = load_tokenizer(data.ENCODER)
    tokenizer.no_truncation()
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch([text for text in TEXT.split(". ") if text.strip()])
    return {
        "ids": np.array([each.ids for each in encoded], np.int64),
        "mask": np.array([each.attention_mask for each in encoded], np.int64),
    }


def cosine(start: Start) -> Facts:
    """The least, over some sentences, between the mean of their hidden states and that in f32."""
    tensors = _sentences()
    row = Row("minilm", lambda _: tensors, lambda: data.pretrained(data.ENCODER))
    mask = tensors["mask"].astype(np.float64)[..., None]

    def embed(settings: Mapping[str, str]) -> np.ndarray:
        sums = (start(_with(row, settings)).result.astype(np.float64) * mask).sum(1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    exact = embed({})
    return {name: float((embed(each) * exact).sum(1).min()) for name, each in SETTINGS.items()}


def _against_f32(rows: Mapping[str, Row], start: Start) -> Facts:
    workers = {dtype: start(row).process for dtype, row in rows.items()}
    rounds = [
        {dtype: statistics.median(worker.seconds(5)) for dtype, worker in workers.items()}
        for _ in range(ROUNDS)
    ]
    facts: Facts = {"f32, ms": statistics.median(times["float32"] for times in rounds) * 1e3}
    for dtype in ("bfloat16", "float16"):
        facts[f"{dtype} over f32"] = statistics.median(t[dtype] / t["float32"] for t in rounds)
    return facts


def halves(row: Row, start: Start) -> Facts:
    """The time of a model that is exported in 16 bits, with no option."""
    dtypes = ("float32", "bfloat16", "float16")
    return _against_f32({dtype: _with(row, {"dtype": dtype}) for dtype in dtypes}, start)


def _export_step(path: Path, dtype: str) -> None:
    import torch
    from transformers import AutoModelForCausalLM, GenerationConfig
    from transformers.integrations.executorch import convert_and_export_with_cache

    cache = {"batch_size": 1, "max_cache_len": CACHE_LENGTH}
    model = AutoModelForCausalLM.from_pretrained(
        data.pretrained(MODELS["smollm2"])["folder"],
        dtype=getattr(torch, dtype),
        generation_config=GenerationConfig(
            use_cache=True, cache_implementation="static", cache_config=cache
        ),
    )
    torch.export.save(convert_and_export_with_cache(model.eval()), path)


def decoding_halves(start: Start) -> Facts:
    """The same for a step with a static cache, as transformers exports it."""

    def step(dtype: str) -> Row:
        return Row(
            "smollm2",
            lambda _: {"input_ids": np.array([[1000]]), "cache_position": np.array([128])},
            lambda: {"archive": str(cached(_export_step, "model.pt2", dtype))},
        )

    return _against_f32({dtype: step(dtype) for dtype in ("float32", "bfloat16", "float16")}, start)


def resident(row: Row, weights: str, start: Start) -> Facts:
    """Of a process that has loaded and run a quantised file, with what it maps."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.isotrace"
        start(_with(row, {"weights": weights, "save": str(path)}))
        loaded = start(_with(row, {"archive": str(path), "compute": "int8"}))
        loaded.process.seconds(3)
        parts = {
            "file, MiB": path.stat().st_size / 2**20,
            "arena": int(str(loaded.facts["arena_bytes"])) / 2**20,
            # It runs a model of a few kilobytes.
            "bare process": start(INFERENCE.rows[0]).process.resident_mib(),
        }
    total = loaded.process.resident_mib()
    return {**parts, "resident": total, "over their sum": total / sum(parts.values())}
