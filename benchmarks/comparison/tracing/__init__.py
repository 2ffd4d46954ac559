"""Capturing a graph. The result that must agree is that of running the captured graph."""

from functools import partial

from comparison import data
from comparison.suite import Row, Suite

CHAIN_OPS = 1000


def _chain(mode: str) -> Row:
    return Row(
        f"chain/{mode}",
        lambda random: {"x": data.normal(random, 4, 8), "y": data.normal(random, 4, 8)},
        lambda: {"mode": mode, "ops": str(CHAIN_OPS)},
    )


def _encoder(mode: str) -> Row:
    return Row(
        f"minilm/{mode}",
        partial(data.encoder_inputs, batch=4, length=16),
        lambda: {"mode": mode} | data.pretrained(data.ENCODER),
    )


SUITE = Suite(
    rows=[*map(_chain, ["real", "fake", "symbolic"]), *map(_encoder, ["fake", "symbolic"])],
    rivals={"make_fx": "tracing.pytorch:plain", "pre_dispatch": "tracing.pytorch:pre_dispatch"},
    tolerance=1e-4,
)
