"""Text generation with a key/value cache: a prompt of 128 tokens, and the step that follows it.

We run examples/models/decoder.h, from one trace and one compile for both.
"""

import dataclasses
import itertools
from functools import partial
from pathlib import Path

from comparison.generation import studies
from comparison.generation.checkpoints import MODELS
from comparison.generation.rows import PROMPT, row
from comparison.suite import Row, Study, Suite

PRECISIONS = ("f32", "int8", "int4")
LLAMA = {
    "llama.cpp": "generation.llama:prepare",
    "llama.cpp-flash": "generation.llama:prepare_flash",
    "llama.cpp-k": "generation.llama:prepare_k",
    "llama.cpp-k-flash": "generation.llama:prepare_k_flash",
}
# All rows are checked against f32 results, in units of the largest logit.
TOLERANCES = {"f32": 1e-3, "int8": 0.15, "int4": 0.5}
# The rivals' rounding puts GPT-2's logits off by a third or more. This only tells rounding from a
# wrong model.
RIVAL_TOLERANCES = {"int8": 0.5, "int4": 0.9}


def _timed(model: str, precision: str, decodes: bool) -> Row:
    rivals = ["llama.cpp", "llama.cpp-flash", "onnxruntime"]
    rivals += ["onnxruntime-dynamic"] if precision == "int8" else []
    rivals += ["llama.cpp-k", "llama.cpp-k-flash"] if precision == "int4" else []
    plain = row(model, precision, PROMPT, 1) if decodes else row(model, precision, 0, PROMPT)
    return dataclasses.replace(
        plain,
        rivals=rivals,
        tolerance=TOLERANCES[precision],
        rival_tolerance=RIVAL_TOLERANCES.get(precision),
        precision=precision if precision != "f32" else "",
    )


def _studies() -> dict[str, Study]:
    found: dict[str, Study] = {
        f"{study.__name__}/{model}": partial(study, model)
        for study in (studies.greedy, studies.perplexity, studies.memory)
        for model in MODELS
    }
    for model, precision in [*itertools.product(MODELS, PRECISIONS), ("smollm2", "bf16")]:
        found[f"steps/{model}-{precision}"] = partial(studies.steps, model, precision)
    return found


SUITE = Suite(
    rows=list(itertools.starmap(_timed, itertools.product(MODELS, PRECISIONS, (False, True)))),
    rivals={
        "transformers": "generation.pytorch:prepare",
        **LLAMA,
        "onnxruntime": "generation.onnx_runtime:prepare",
        "onnxruntime-dynamic": "generation.onnx_runtime:prepare_dynamic",
    },
    tolerance=TOLERANCES["f32"],
    environments=dict.fromkeys(LLAMA, Path(__file__).parent),
    studies=_studies(),
)
