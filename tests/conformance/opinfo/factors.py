"""Checks factorisations whose vectors are not unique against their definitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrices = NDArray[Any]

# Which result holds the values. The others are vectors.
VALUES = {"linalg.svd": 1, "svd": 1, "linalg.eigh": 0, "linalg.eig": 0, "linalg.eigvals": 0}
# These draw random numbers too, and the sign of each vector is free.
RANDOMISED = ("svd_lowrank", "pca_lowrank")
UNORDERED = ("linalg.eig", "linalg.eigvals")
# LAPACK's own tests allow a residual of this many roundings for each row.
_ROUNDINGS = 30


def in_order_of(ours: Matrices, theirs: Matrices) -> Matrices:
    """Our eigenvalues, with the nearest one that is left in the place of each of theirs."""
    ordered = np.empty_like(ours)
    for batch in np.ndindex(ours.shape[:-1]):
        left = list(ours[batch])
        for i, wanted in enumerate(theirs[batch]):
            ordered[(*batch, i)] = left.pop(int(np.argmin(np.abs(np.array(left) - wanted))))
    return ordered


def _adjoint(a: Matrices) -> Matrices:
    return np.conj(np.swapaxes(a, -1, -2))


def _residuals(name: str, a: Matrices, parts: list[Matrices], *, upper: bool) -> list[Matrices]:
    scale = np.abs(a).max(axis=(-1, -2), keepdims=True, initial=1e-30)
    if name == "linalg.eigvals":
        return []
    if name == "linalg.eig":
        values, v = parts
        return [(a @ v - v * values[..., None, :]) / scale, np.linalg.norm(v, axis=-2) - 1]
    if name == "linalg.eigh":
        values, u = parts
        v, lower = u, np.tril(_adjoint(a) if upper else a)
        a = lower + _adjoint(np.tril(lower, -1)) - 1j * lower.imag * np.eye(a.shape[-1])
    else:
        u, values, v = parts
        v = _adjoint(v) if name == "linalg.svd" else v
    count = values.shape[-1]
    product = u[..., :count] * values[..., None, :] @ _adjoint(v[..., :count])
    return [(product - a) / scale, *(_adjoint(x) @ x - np.eye(x.shape[-1]) for x in (u, v))]


def flaw(name: str, a: Matrices, parts: list[Matrices], dtype: str, *, upper: bool) -> str | None:
    """Why `parts`, with vectors of length 1, do not give `a` again."""
    allowed = _ROUNDINGS * max(a.shape[-2:]) * np.finfo(dtype).eps
    worst = np.max([np.abs(r).max(initial=0) for r in _residuals(name, a, parts, upper=upper)] or 0)
    return None if worst <= allowed else f"the factors have a residual of {worst}"
