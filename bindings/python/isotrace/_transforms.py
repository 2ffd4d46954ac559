"""Derivatives and batching. They compose with each other and with tracing, in any order."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from isotrace import _core, _interop
from isotrace._core import Tensor
from isotrace._tensor import tensor

Function = Callable[..., Any]
Axes = int | Sequence[int | None] | None


def value_and_grad(
    function: Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Function:
    """The function that gives the pair of `function`'s result and its gradient.

    The gradient is in the arguments that `argnums` numbers, and has their structure. With `has_aux`
    the result is a pair, and only its first is differentiated.
    """
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(function, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= position < len(args) for position in chosen):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} positional arguments")

        def partial(*values: Any) -> Any:
            mixed = list(args)
            for position, value in zip(chosen, values, strict=True):
                mixed[position] = value
            result = function(*mixed, **kwargs)
            is_pair = isinstance(result, tuple | list) and len(result) == 2
            if has_aux != is_pair or not isinstance(result[0] if is_pair else result, Tensor):
                raise TypeError(
                    "the function must return a Tensor or, with has_aux, "
                    "a pair that starts with one"
                )
            return result

        value, gradients = _core.value_and_grad(
            partial, _differentiable(tuple(args[i] for i in chosen))
        )
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return both


def grad(
    function: Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Function:
    """The function that gives the gradient or, with `has_aux`, the pair of it and the rest."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(function: Function, *primals: Any) -> tuple[Any, Function]:
    """The result, and the function from a cotangent like it to a tuple of those of `primals`."""
    return _core.vjp(function, _differentiable(primals))


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """The result, and its derivative along `tangents`."""
    return _core.jvp(function, _differentiable(tuple(primals)), _differentiable(tuple(tangents)))


def vmap(
    function: Function,
    in_dims: Axes = 0,
    out_dims: Axes = 0,
    *,
    randomness: Literal["different", "same"] = "different",
) -> Function:
    """The function that applies `function`, written for one example, to a batch of them.

    `in_dims` has each argument's axis of examples, or None for one that they share. Keyword
    arguments are shared. `out_dims` is the same for the elements of the result.
    """
    if randomness not in ("different", "same"):
        raise ValueError(f"randomness is 'different' or 'same', not {randomness!r}")
    axes = [list(dims) if isinstance(dims, Sequence) else [dims] for dims in (in_dims, out_dims)]

    @functools.wraps(function, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        call = functools.partial(function, **kwargs)
        return _core.vmap(call, args, axes[0], axes[1], randomness == "same")

    return batched


def _differentiable(tree: Any) -> Any:
    """A float is a constant of a tree's structure, and would come back as its own derivative."""
    if isinstance(tree, float | np.floating):
        return tensor(tree)
    if type(tree) in (tuple, list):
        return type(tree)(map(_differentiable, tree))
    parts = _interop.split(tree)
    if parts is None:
        return tree
    key, names, children = parts
    values = [_differentiable(child) for child in children]
    return _interop.join(key, values) if key else dict(zip(names or (), values, strict=True))
