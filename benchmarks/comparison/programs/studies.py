"""What the programs suite measures besides its rows."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from comparison.generation.checkpoints import folder_of
from comparison.inference import text_row
from comparison.process import ComparisonError
from comparison.programs.archives import load
from comparison.suite import Facts, Row, Start, Started

ROUNDS = 21
MIB = 2**20


def _ratio(first: Started, second: Started, calls: int) -> Facts:
    """They must agree, and take turns."""
    if not np.allclose(first.result, second.result, rtol=1e-5, atol=0):
        raise ComparisonError("the two give different results")
    rounds = [
        [statistics.median(s.process.seconds(calls)) for s in (first, second)]
        for _ in range(ROUNDS)
    ]
    return {
        "ms": round(statistics.median(a for a, _ in rounds) * 1e3, 2),
        "other_ms": round(statistics.median(b for _, b in rounds) * 1e3, 2),
        "time_ratio": round(statistics.median(a / b for a, b in rounds), 3),
    }


def against_by_hand(row: Callable[..., Row], start: Start) -> Facts:
    """An export's step over that of the model in examples/models."""
    return _ratio(start(row()), start(row(by_hand=folder_of("smollm2", "f32"))), 7)


def second_executable(row: Callable[..., Row], start: Start) -> Facts:
    one, two = (start(row(executables=count)).process.resident_mib() for count in "12")
    return {"one_mib": round(one), "two_mib": round(two), "ratio": round(two / one, 3)}


def state_dict(row: Callable[..., Row], start: Start) -> Facts:
    """PyTorch must take every key, and find that each parameter has changed."""
    import torch
    from safetensors.torch import load_file

    with tempfile.NamedTemporaryFile() as file:
        start(row(state_dict=file.name))
        trained = load_file(file.name)
    model = load("minilm", row().make_settings()["folder"])
    changed = sum(not torch.equal(x, trained[name]) for name, x in model.named_parameters())
    model.load_state_dict(trained, strict=True)
    return {"keys": len(trained), "changed": changed}


def checkpointing(start: Start) -> Facts:
    """A training step with a checkpoint around each of 12 blocks, over the same without."""

    def tokens(random: np.random.Generator) -> dict[str, np.typing.NDArray[np.generic]]:
        return {"tokens": random.integers(0, 256, (8, 257))}

    with_them, without = (
        start(Row("blocks", tokens, {"checkpoints": c}.copy)) for c in ("yes", "no")
    )
    arenas = [float(str(each.facts["arena_bytes"])) / MIB for each in (with_them, without)]
    return _ratio(with_them, without, 1) | {
        "arena_mib": round(arenas[0]),
        "other_arena_mib": round(arenas[1]),
    }


def packed_start(start: Start) -> Facts:
    """From a file in the page cache to the first result, in new processes that take turns."""
    row = text_row("bert", 1, 128)

    def with_settings(**more: str) -> Row:
        return replace(row, make_settings=lambda: row.make_settings() | more)

    times: dict[str, list[float]] = {"checked": [], "unchecked": [], "onnxruntime": []}
    with tempfile.NamedTemporaryFile() as file:
        packer = start(with_settings(pack=file.name))
        packer.process.close()
        rows = {
            "checked": with_settings(packed=file.name),
            "unchecked": with_settings(packed=file.name, unchecked=""),
        }
        for name in [*times] * 7:
            started = start(rows[name]) if name in rows else start(row, name)
            if not np.allclose(started.result, packer.result, atol=1e-4):
                raise ComparisonError("the engines give different results")
            times[name].append(float(str(started.facts["start_seconds"])))
            if name == "checked":
                resident = started.process.resident_mib() * MIB
            # Memory that is still held would make the next process slower to get its own.
            started.process.close()
    share = resident / float(str(packer.facts["weight_bytes"]))
    medians = {f"{name}_ms": round(statistics.median(t) * 1e3) for name, t in times.items()}
    return medians | {"resident_over_weights": round(share, 2)}
