"""Seeded tensors and pretrained models that several suites use."""

import functools
import math

import numpy as np
from huggingface_hub import snapshot_download

from comparison.suite import Array, Arrays

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def normal(random: np.random.Generator, *shape: int, scale: float = 1.0) -> Array:
    return random.normal(0, scale, shape).astype(np.float32)


def layer(random: np.random.Generator, name: str, *shape: int) -> Arrays:
    """The weight and bias of a linear or convolution layer, distributed as PyTorch's are."""
    bound = math.prod(shape[1:]) ** -0.5
    return {
        f"{name}.weight": random.uniform(-bound, bound, shape).astype(np.float32),
        f"{name}.bias": random.uniform(-bound, bound, shape[0]).astype(np.float32),
    }


def mlp_weights(random: np.random.Generator, *widths: int) -> Arrays:
    weights: Arrays = {}
    for i in range(len(widths) - 1):
        weights |= layer(random, f"layers.{i}", widths[i + 1], widths[i])
    return weights


@functools.cache
def pretrained(name: str) -> dict[str, str]:
    files = ["config.json", "model.safetensors"]
    return {"folder": snapshot_download(name, allow_patterns=files)}


def encoder_inputs(random: np.random.Generator, batch: int, length: int) -> Arrays:
    """Random tokens. Each sequence is padded by another amount, and none is full."""
    lengths = np.linspace(length * 7 // 8, length // 2, batch).astype(np.int64)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"ids": random.integers(1000, 30000, (batch, length)) * mask, "mask": mask}
