"""Whole training steps: forward, backward and AdamW. The results are the first 50 losses.

A row's tensors are the initial weights, and `inputs` and `targets`, whose first dimension counts
batches. Steps go through the batches in a cycle.
"""

from pathlib import Path

import numpy as np

from comparison import data
from comparison.sharing import sharing_studies
from comparison.suite import Array, Arrays, Row, Suite

BATCHES = 32
CLASSES = 10
# The rate has no bearing on speed. At 1e-3, a change of 2e-7 in the weights moves PyTorch's own
# curve for the CNN by more than the tolerance, as ReLUs flip; at 1e-4 it moves it by 6e-5 at most.
SETTINGS = {"steps": "50", "learning_rate": "1e-4", "weight_decay": "1e-2", "heads": "4"}


def _classification(random: np.random.Generator, batch: int, *shape: int) -> Arrays:
    """Noise around a pattern for each class, so that there is something to learn."""
    targets = random.integers(0, CLASSES, (BATCHES, batch))
    patterns = data.normal(random, CLASSES, *shape, scale=0.4)
    return {
        "inputs": np.add(patterns[targets], data.normal(random, BATCHES, batch, *shape)),
        "targets": targets,
    }


def _mlp(random: np.random.Generator) -> Arrays:
    return _classification(random, 128, 784) | data.mlp_weights(random, 784, 512, 256, CLASSES)


def _cnn(random: np.random.Generator) -> Arrays:
    return (
        _classification(random, 32, 3, 32, 32)
        | data.layer(random, "conv1", 32, 3, 3, 3)
        | data.layer(random, "conv2", 64, 32, 3, 3)
        | data.layer(random, "head", CLASSES, 64 * 8 * 8)
    )


def _transformer(random: np.random.Generator) -> Arrays:
    batch, length, vocabulary, width, blocks = 16, 64, 256, 128, 2
    # Each token is a little above the one before.
    tokens: Array = random.integers(1, 5, (BATCHES, batch, length + 1)).cumsum(-1) % vocabulary

    def norm(name: str) -> Arrays:
        return {
            f"{name}.weight": np.ones(width, np.float32),
            f"{name}.bias": np.zeros(width, np.float32),
        }

    tensors: Arrays = {
        "inputs": tokens[..., :-1].copy(),
        "targets": tokens[..., 1:].copy(),
        "tokens.weight": data.normal(random, vocabulary, width, scale=0.02),
        "positions.weight": data.normal(random, length, width, scale=0.02),
    }
    for block in (f"blocks.{i}" for i in range(blocks)):
        tensors |= norm(f"{block}.attention_norm") | norm(f"{block}.mlp_norm")
        tensors |= data.layer(random, f"{block}.qkv", 3 * width, width)
        tensors |= data.layer(random, f"{block}.projection", width, width)
        tensors |= data.layer(random, f"{block}.up", 4 * width, width)
        tensors |= data.layer(random, f"{block}.down", width, 4 * width)
    return tensors | norm("norm") | data.layer(random, "head", vocabulary, width)


ROWS = [
    Row("mlp", _mlp, SETTINGS.copy),
    Row("cnn", _cnn, SETTINGS.copy),
    Row("transformer", _transformer, SETTINGS.copy),
]

SUITE = Suite(
    rows=ROWS,
    rivals={
        "eager": "training.pytorch:eager",
        "compile": "training.pytorch:compiled",
        "jax": "training.jax_steps:prepare",
    },
    environments={"jax": Path(__file__).parent},
    tolerance=1e-3,
    stateful=True,
    studies=sharing_studies(ROWS),
)
