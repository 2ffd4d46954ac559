"""Exports as programs: decoding with their caches, and fine-tuning.

The result of a decoding row is its greedy tokens, and a call is the step after them. That of a
training row is its first 20 losses.
"""

from functools import partial
from pathlib import Path

import numpy as np

from comparison import data
from comparison.generation.checkpoints import TEXT, token_ids
from comparison.programs import studies
from comparison.programs.archives import CAPACITY, CLASSES, MODELS, our_archive
from comparison.suite import Arrays, Row, Suite

STEPS, BATCH, LENGTH = 20, 16, 64


def _settings(model: str, **more: str) -> dict[str, str]:
    return data.pretrained(MODELS[model]) | {"tokens": "64", "capacity": str(CAPACITY)} | more


def _text(_: np.random.Generator) -> Arrays:
    return {"prompt": token_ids("smollm2", TEXT)[:64]}


def _translation(_: np.random.Generator) -> Arrays:
    from comparison.tokens import load_tokenizer

    text = f"translate English to German: {TEXT.splitlines()[0]}"
    ids = load_tokenizer(MODELS["t5"]).encode(text).ids
    return {"source": np.array([ids], np.int64), "prompt": np.zeros(1, np.int64)}


def _sound(random: np.random.Generator) -> Arrays:
    """A spectrogram of bands that swell and fade, and the prompt that asks for English."""
    bands = data.normal(random, 1, 20, 150, scale=0.5).repeat(4, 1).repeat(20, 2)
    return {"source": bands, "prompt": np.array([50258, 50259, 50359, 50363])}


def _labelled(random: np.random.Generator) -> Arrays:
    """Each class has words of its own, and each text some padding."""
    labels = random.integers(0, CLASSES, (STEPS, BATCH))
    ids = 2000 + 300 * labels[..., None] + random.integers(0, 600, (STEPS, BATCH, LENGTH))
    mask = np.arange(LENGTH) < random.integers(LENGTH // 2, LENGTH + 1, (STEPS, BATCH, 1))
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "labels": labels}


def decoding(model: str, form: str, **settings: str) -> Row:
    tensors = {"smollm2": _text, "t5": _translation, "whisper": _sound}[model]
    rivals = ["eager", "executorch"] if (model, form) == ("smollm2", "plain") else ["eager"]
    make_settings = partial(_settings, model, form=form, **settings)
    return Row(f"{model}/{form}", tensors, make_settings, relative=True, rivals=rivals)


def training(part: str, prefix: str, rate: str, **settings: str) -> Row:
    make_settings = partial(_settings, "minilm", prefix=prefix, learning_rate=rate, **settings)
    return Row(f"minilm/{part}", _labelled, make_settings, rivals=["eager", "compile"])


SUITE = Suite(
    rows=[
        decoding("smollm2", "plain"),
        decoding("smollm2", "decomposed"),
        decoding("whisper", "plain"),
        decoding("t5", "plain"),
        training("whole", "", "2e-5"),
        training("head", "classifier.", "1e-2"),
    ],
    rivals={
        "eager": "programs.pytorch:eager",
        "compile": "programs.pytorch:compiled",
        "executorch": "programs.executorch_step:prepare",
        "onnxruntime": "inference.onnx_runtime:prepare",
    },
    environments={"executorch": Path(__file__).parent},
    tolerance=1e-4,
    stateful=True,
    our_settings=our_archive,
    studies={
        "by_hand/plain": partial(studies.against_by_hand, partial(decoding, "smollm2", "plain")),
        "by_hand/decomposed": partial(
            studies.against_by_hand, partial(decoding, "smollm2", "decomposed")
        ),
        "second/executable": partial(
            studies.second_executable, partial(decoding, "smollm2", "plain")
        ),
        "state_dict/trained": partial(studies.state_dict, partial(training, "whole", "", "2e-5")),
        "checkpoint/transformer": studies.checkpointing,
        "start/bert": studies.packed_start,
    },
)
