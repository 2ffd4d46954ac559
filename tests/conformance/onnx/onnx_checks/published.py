"""Files from the model hub, as they are published."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import isotrace
import onnx
from onnx_checks.compare import Inputs, against_onnx_runtime, error_of, report, session

MINILM = "Xenova/all-MiniLM-L6-v2"


def sentences() -> list[Inputs]:
    random = np.random.default_rng(0)
    inputs: list[Inputs] = []
    for batch, length in ((1, 7), (3, 40), (2, 128)):
        ids = random.integers(1000, 20000, (batch, length))
        mask = (np.arange(length) < length - 3 * np.arange(batch)[:, None]).astype(np.int64)
        inputs.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    return inputs


def minilm() -> tuple[float, float]:
    return against_onnx_runtime(Path(hf_hub_download(MINILM, "onnx/model.onnx")), sentences()), 1e-4


def minilm_quantized() -> tuple[float, float]:
    """A last bit moves an activation by a whole step, so the yardstick is what quantising costs."""
    path = Path(hf_hub_download(MINILM, "onnx/model_quantized.onnx"))
    ours, theirs = isotrace.load(path), session(path)
    exact = session(Path(hf_hub_download(MINILM, "onnx/model.onnx")))
    apart = cost = 0.0
    for inputs in sentences():
        (expected,), (unrounded,) = theirs.run(None, inputs), exact.run(None, inputs)
        apart += float(np.linalg.norm(ours(**inputs) - expected) / np.linalg.norm(expected))
        cost += float(np.linalg.norm(unrounded - expected) / np.linalg.norm(expected))
    return apart / 3, cost / 3 / 2


def piper() -> tuple[float, float]:
    path = hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    random, no_noise = np.random.default_rng(0), np.array([0, 1, 0], np.float32)
    inputs = [
        {
            "input": random.integers(1, 120, (1, n)),
            "input_lengths": np.array([n]),
            "scales": no_noise,
        }
        for n in (3, 25, 90)
    ]
    return against_onnx_runtime(Path(path), inputs), 1e-3


def kokoro(until: str) -> tuple[float, float]:
    """Its source signal is a sine of a running sum and then a phase, which magnify any rounding.

    So the two halves are compared apart. The second gets ONNX Runtime's phases on both sides.
    """
    path = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    random = np.random.default_rng(0)
    inputs = {
        "input_ids": np.array([[0, *random.integers(40, 150, 20), 0]]),
        "style": (0.1 * random.normal(size=(1, 256))).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    if until == "whole":
        ours, (theirs,) = isotrace.load(path)(**inputs), session(path).run(None, inputs)
        window = np.hanning(1024)
        frames = (np.lib.stride_tricks.sliding_window_view(x[0], 1024) for x in (ours, theirs))
        a, b = (np.abs(np.fft.rfft(x[::256] * window)) for x in frames)
        return float(np.linalg.norm(a - b) / np.linalg.norm(b)), 0.1

    model = onnx.load(path)
    pitch = next(
        n.input[0] for n in model.graph.node if n.op_type == "Resize" and "f0_upsamp" in n.name
    )
    source = next(
        n.input[0] for n in model.graph.node if "noise_convs.0" in n.name and n.op_type == "Conv"
    )
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (pitch, source))
    with tempfile.TemporaryDirectory() as folder:
        cut = Path(folder) / "model.onnx"
        onnx.save(model, cut)
        waveform, their_pitch, their_source = session(cut).run(None, inputs)
        if until == "pitch":
            return error_of(isotrace.load(cut)(**inputs)[1:2], [their_pitch]), 1e-4
        next(n for n in model.graph.node if source in n.output).output[0] = "unused"
        model.graph.input.append(onnx.helper.make_tensor_value_info(source, 1, their_source.shape))
        onnx.save(model, cut)
        return error_of(
            isotrace.load(cut)(**inputs, **{source: their_source})[:1], [waveform]
        ), 1e-3


def main(wanted: Callable[[str], bool]) -> bool:
    checks = {"minilm": minilm, "minilm-quantized": minilm_quantized, "piper": piper}
    parts = {f"kokoro-{part}": partial(kokoro, part) for part in ("pitch", "vocoder", "whole")}
    return report({**checks, **parts}, wanted)
