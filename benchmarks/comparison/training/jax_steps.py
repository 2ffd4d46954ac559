"""The training rows in JAX. A whole step is one compiled call, with its state donated."""

import itertools
from functools import partial

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from comparison.suite import Prepared, Task

Weights = dict[str, Array]
# The weights, AdamW's two moments, and the count of steps.
State = tuple[Weights, Weights, Weights, Array]


def _linear(w: Weights, name: str, x: Array) -> Array:
    return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def _norm(w: Weights, name: str, x: Array) -> Array:
    return jax.nn.standardize(x, epsilon=1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def _repeated(w: Weights, stem: str) -> list[str]:
    return sorted({".".join(name.split(".")[:2]) for name in w if name.startswith(f"{stem}.")})


def _mlp(w: Weights, x: Array) -> Array:
    *hidden, last = _repeated(w, "layers")
    for name in hidden:
        x = jax.nn.relu(_linear(w, name, x))
    return _linear(w, last, x)


def _cnn(w: Weights, x: Array) -> Array:
    for name, pool in (("conv1", jnp.max), ("conv2", jnp.mean)):
        x = lax.conv_general_dilated(
            x, w[f"{name}.weight"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        batch, height, width, _ = x.shape
        x = jax.nn.relu(x + w[f"{name}.bias"])
        x = pool(x.reshape(batch, height // 2, 2, width // 2, 2, -1), (2, 4))
    return _linear(w, "head", x.transpose(0, 3, 1, 2).reshape(len(x), -1))


def _transformer(heads: int, w: Weights, tokens: Array) -> Array:
    x = w["tokens.weight"][tokens] + w["positions.weight"][: tokens.shape[1]]
    for block in _repeated(w, "blocks"):
        qkv = _linear(w, f"{block}.qkv", _norm(w, f"{block}.attention_norm", x))
        q, k, v = (part.reshape(*tokens.shape, heads, -1) for part in jnp.split(qkv, 3, -1))
        attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x = x + _linear(w, f"{block}.projection", attended.reshape(x.shape))
        up = _linear(w, f"{block}.up", _norm(w, f"{block}.mlp_norm", x))
        x = x + _linear(w, f"{block}.down", jax.nn.gelu(up, approximate=False))
    return _linear(w, "head", _norm(w, "norm", x))


def _in_own_layout(name: str, array: Array) -> Array:
    """Output features come last, as in JAX's libraries."""
    if array.ndim == 4:
        return array.transpose(2, 3, 1, 0)
    return array if name.startswith(("tokens", "positions")) else array.T


def prepare(task: Task) -> Prepared:
    tensors = {name: jnp.array(array) for name, array in task.tensors.items()}
    inputs, targets = tensors.pop("inputs"), tensors.pop("targets")
    if task.model == "cnn":
        inputs = inputs.transpose(0, 1, 3, 4, 2)
    rate, decay = (float(task.settings[name]) for name in ("learning_rate", "weight_decay"))
    transformer = partial(_transformer, int(task.settings["heads"]))
    model = {"mlp": _mlp, "cnn": _cnn}.get(task.model) or transformer

    def loss_of(w: Weights, x: Array, y: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(model(w, x)), y[..., None], -1).mean()

    def update(state: State, x: Array, y: Array) -> tuple[State, Array]:
        w, m, v, count = state
        loss, grads = jax.value_and_grad(loss_of)(w, x, y)
        m = {name: 0.9 * m[name] + 0.1 * g for name, g in grads.items()}
        v = {name: 0.999 * v[name] + 0.001 * g * g for name, g in grads.items()}
        size, scale = rate / (1 - 0.9**count), 1 / (1 - 0.999**count)
        w = {
            name: w[name] * (1 - rate * decay) - size * m[name] / (jnp.sqrt(v[name] * scale) + 1e-8)
            for name in w
        }
        return (w, m, v, count + 1), loss

    weights = {name: _in_own_layout(name, array) for name, array in tensors.items()}
    first, second = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    state = (weights, first, second, jnp.float32(1))
    compiled = jax.jit(update, donate_argnums=0)
    batches = itertools.cycle(zip(inputs, targets, strict=True))

    def step() -> Array:
        nonlocal state
        state, loss = compiled(state, *next(batches))
        return loss.block_until_ready()

    return Prepared(np.array([step() for _ in range(int(task.settings["steps"]))]), step)
