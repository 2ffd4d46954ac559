"""From Python: torch.compile with our back end against Inductor, and the cost of a bare call."""

import dataclasses
import statistics
import tempfile
from functools import partial

from comparison import data, inference, zoo
from comparison.suite import OURS, Facts, Row, Start, Suite

ZOO = ("vision.vit", "vision.convnext", "segmentation.unet", "text.t5", "recommender.dlrm")
FIRST_CALL_ROUNDS = 2

MODELS = [
    dataclasses.replace(row, rivals=["inductor"])
    for row in (*inference.SUITE.rows, *zoo.SUITE.rows)
    if (row.headline and "/" in row.name) or row.name in ZOO
]
CALL = Row(
    "call/1x8",
    lambda random: {"x": data.normal(random, 1, 8)},
    rivals=["onnxruntime", "onnxruntime-bound"],
)


def first_call(row: Row, start: Start) -> Facts:
    """From torch.compile to the first result, in a new process with empty caches."""
    seconds: dict[str, list[float]] = {"inductor": [], OURS: []}
    for engine in list(seconds) * FIRST_CALL_ROUNDS:
        with tempfile.TemporaryDirectory() as empty:
            settings = row.make_settings() | {"cold": empty}
            started = start(dataclasses.replace(row, make_settings=settings.copy), engine)
            seconds[engine].append(float(str(started.facts["first_seconds"])))
            started.process.close()
    ratios = (theirs / ours for theirs, ours in zip(*seconds.values(), strict=True))
    return {f"{engine} seconds": statistics.median(times) for engine, times in seconds.items()} | {
        "speedup": statistics.median(ratios)
    }


SUITE = Suite(
    rows=[*MODELS, CALL],
    rivals={
        "eager": "backend.engines:eager",
        "inductor": "backend.engines:inductor",
        "onnxruntime": "backend.engines:onnx_runtime",
        "onnxruntime-bound": "backend.engines:onnx_runtime_bound",
    },
    tolerance=1e-3,
    python_side="backend.engines:ours",
    studies={
        f"first/{row.name}": partial(first_call, row)
        for row in MODELS
        if row.name in ("minilm/1x128", "gpt2/1x128", "resnet50/1x224")
    },
    survey=True,
)
