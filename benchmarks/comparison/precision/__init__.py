"""Forward passes in int8 against ONNX Runtime's dynamic int8, and in bf16 against OpenVINO's."""

from functools import partial
from pathlib import Path

from comparison.inference import image_row, text_row
from comparison.inference.exported import our_archive
from comparison.precision import studies
from comparison.suite import Row, Suite

RIVALS = {"int8": "onnxruntime", "bf16": "openvino"}
TEXTS = [
    text_row("minilm", 1, 16),
    text_row("minilm", 1, 128),
    text_row("minilm", 8, 128),
    text_row("bert", 1, 128),
    text_row("bert", 1, 384),
    text_row("gpt2", 1, 128),
]
IMAGES = [image_row("resnet50", 1), image_row("resnet50", 8), image_row("mobilenetv2", 1)]


def _in(precision: str, plain: Row) -> Row:
    return Row(
        f"{plain.name}/{precision}",
        plain.make_tensors,
        lambda: plain.make_settings() | {"compute": precision},
        relative=True,
        rivals=[RIVALS[precision]],
        # This only tells rounding from a wrong model. The errors are listed.
        rival_tolerance=1.5,
        precision=precision,
    )


def _rows() -> list[Row]:
    # Without these instructions both sides would run f32.
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return [
        *(_in("int8", row) for row in TEXTS),
        *(_in("bf16", row) for row in TEXTS + IMAGES if has_bf16),
    ]


SUITE = Suite(
    rows=_rows(),
    rivals={
        "eager": "inference.pytorch:eager",
        "onnxruntime": "inference.onnx_runtime:prepare",
        "openvino": "inference.open_vino:prepare",
    },
    tolerance=0.5,
    our_settings=our_archive,
    program="inference",
    studies={
        "cosine/minilm": studies.cosine,
        "halves/minilm": partial(studies.halves, TEXTS[1]),
        "halves/smollm2": studies.decoding_halves,
        **{
            f"resident/{row.name.partition('/')[0]}-{weights}": partial(
                studies.resident, row, weights
            )
            for row in (TEXTS[3], TEXTS[5])
            for weights in ("int8", "int4")
        },
    },
)
