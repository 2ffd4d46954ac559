"""Forward passes. Rivals compile for each row's sizes; our encoder is one executable for all."""

from functools import partial

from comparison import data
from comparison.suite import Row, Suite

SUITE = Suite(
    rows=[
        Row(
            "mlp/1x64",
            lambda random: (
                {"x": data.normal(random, 1, 64)} | data.mlp_weights(random, 64, 64, 64, 10)
            ),
        ),
        Row("pointwise/1024x1024", lambda random: {"x": data.normal(random, 1024, 1024)}),
        *(
            Row(
                f"minilm/{batch}x{length}",
                partial(data.encoder_inputs, batch=batch, length=length),
                data.encoder_settings,
            )
            for batch, length in [(1, 7), (1, 16), (1, 128), (4, 7), (4, 128)]
        ),
    ],
    rivals={
        "eager": "inference.pytorch:eager",
        "inductor": "inference.pytorch:inductor",
        "onnxruntime": "inference.onnx_runtime:prepare",
        "openvino": "inference.open_vino:prepare",
    },
    tolerance=1e-4,
)
