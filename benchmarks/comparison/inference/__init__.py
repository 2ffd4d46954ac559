"""Forward passes. Rivals compile for each row's sizes, unless its lengths vary from call to call.

We load what PyTorch exports. The `encoder` rows instead run examples/models/bert.h, from one
symbolic trace and one compile.
"""

from functools import partial

import numpy as np

from comparison import data
from comparison.inference.exported import our_archive
from comparison.sharing import sharing_studies
from comparison.suite import Arrays, Row, Suite

LENGTHS = (8, 256)
PRETRAINED = {
    "encoder": data.ENCODER,
    "minilm": data.ENCODER,
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "resnet50": "microsoft/resnet-50",
}


def text_row(model: str, batch: int, length: int, headline: bool = False) -> Row:
    return Row(
        f"{model}/{batch}x{length}",
        partial(data.encoder_inputs, batch=batch, length=length),
        partial(data.pretrained, PRETRAINED[model]),
        # GPT-2's hidden states reach 200.
        relative=model == "gpt2",
        headline=headline,
    )


def image_row(model: str, batch: int) -> Row:
    return Row(
        f"{model}/{batch}x224",
        lambda random: {"x": data.normal(random, batch, 3, 224, 224)},
        partial(data.pretrained, PRETRAINED[model]) if model in PRETRAINED else dict,
        headline=batch == 1,
    )


def _varying(random: np.random.Generator) -> Arrays:
    """Each call takes the first so many tokens, by the next of `lengths`."""
    least, most = LENGTHS
    ids = random.integers(1000, 30000, (1, most))
    return {
        "ids": ids,
        "mask": np.ones_like(ids),
        "lengths": random.integers(least, most + 1, 4096),
    }


def _models(batch: int) -> list[Row]:
    texts = [("minilm", 16), ("minilm", 128), ("bert", 128), ("gpt2", 128)]
    return [
        *(text_row(model, batch, length, headline=batch == 1) for model, length in texts),
        image_row("resnet50", batch),
        image_row("mobilenetv2", batch),
    ]


SUITE = Suite(
    rows=[
        Row(
            "mlp/1x64",
            lambda random: (
                {"x": data.normal(random, 1, 64)} | data.mlp_weights(random, 64, 64, 64, 10)
            ),
        ),
        Row("pointwise/1024x1024", lambda random: {"x": data.normal(random, 1024, 1024)}),
        *_models(1),
        *_models(8),
        Row("minilm/varying", _varying, partial(data.pretrained, data.ENCODER), varies=True),
        *(text_row("encoder", batch, length) for batch in (1, 4) for length in (7, 128)),
    ],
    rivals={
        "eager": "inference.pytorch:eager",
        "inductor": "inference.pytorch:inductor",
        "onnxruntime": "inference.onnx_runtime:prepare",
        "openvino": "inference.open_vino:prepare",
    },
    tolerance=1e-4,
    our_settings=our_archive,
    studies=sharing_studies(
        [text_row("minilm", 1, 16), text_row("minilm", 1, 128), image_row("mobilenetv2", 1)]
    ),
)
