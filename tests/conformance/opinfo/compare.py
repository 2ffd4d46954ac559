"""Decides whether our results are PyTorch's. docs/conformance.md gives the rules in words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opinfo import factors
from opinfo.cache import Array, Outputs, Override
from opinfo.split import Case

Values = NDArray[np.generic]

# The defaults of torch.testing.assert_close, as (atol, rtol). Other dtypes must match exactly.
_TOLERANCES = {
    "float16": (1e-5, 1e-3),
    "bfloat16": (1e-5, 1.6e-2),
    "float32": (1e-5, 1.3e-6),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-5, 1e-3),
    "complex64": (1e-5, 1.3e-6),
    "complex128": (1e-7, 1e-7),
    "number": (1e-7, 1e-7),
}
# These suites test derivatives, which have errors of their own.
_OTHER_SUITES = ("Gradients", "TestOperators", "TestCompositeCompliance", "TestConsistency", "Cuda")

_UNINITIALIZED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
_RESIZING = {"resize_", "resize_as_"}
# Ops that may order equal elements in any way: which result has positions, and where `dim` is.
_TIES = {
    "argsort": (0, 1),
    "sort": (1, 1),
    "topk": (1, 2),
    "kthvalue": (1, 2),
    "median": (1, 1),
    "nanmedian": (1, 1),
    "mode": (1, 1),
}
# How far a statistic of a random result may be from that of PyTorch's draws, in their deviations.
_DEVIATIONS = 6


@dataclass(frozen=True)
class Tolerance:
    """What an OpInfo allows beyond the defaults."""

    atol: float = 0
    rtol: float = 0

    @staticmethod
    def of(overrides: list[Override]) -> "Tolerance":
        """The widest among the suites that compare results on the CPU."""
        found = [o for o in overrides if not any(name in (o.suite or "") for name in _OTHER_SUITES)]
        return Tolerance(
            max((o.atol for o in found), default=0), max((o.rtol for o in found), default=0)
        )

    @staticmethod
    def through(name: str) -> "Tolerance":
        """For a gradient in float64 that has passed through the narrower result of a conversion."""
        narrow = {
            "bfloat16": "bfloat16",
            "half": "float16",
            "chalf": "complex32",
            "float": "float32",
            "cfloat": "complex64",
        }
        return Tolerance(*_TOLERANCES[narrow[name]]) if name in narrow else Tolerance()


def values_of(array: Array) -> Values:
    """The elements, with floats as float64 or complex128."""
    if array.dtype.startswith("complex"):
        pairs = np.ascontiguousarray(values_of(array.as_real()))
        return pairs.reshape(-1).view(np.complex128).reshape(array.shape)
    if array.dtype == "bfloat16":
        flat: Values = (np.frombuffer(array.data, np.uint16).astype(np.uint32) << 16).view(
            np.float32
        )
    else:
        flat = np.frombuffer(array.data, "float64" if array.dtype == "number" else array.dtype)
    return (flat.astype(np.float64) if array.dtype in _TOLERANCES else flat).reshape(array.shape)


def _difference(ours: Values, theirs: Values, dtype: str, extra: Tolerance) -> str | None:
    if dtype in _TOLERANCES:
        atol, rtol = _TOLERANCES[dtype]
        close = np.isclose(
            ours, theirs, max(rtol, extra.rtol), max(atol, extra.atol), equal_nan=True
        )
    else:
        close = ours == theirs
    if np.all(close):
        return None
    first = int(np.argmin(close))
    count = np.size(close) - np.count_nonzero(close)
    example = f"element {first} is {ours.flat[first]}, not {theirs.flat[first]}"
    return f"{count} of {ours.size} differ; {example}"


def _statistics(values: Values) -> NDArray[np.float64]:
    """Bounded, so that heavy tails do not make them useless."""
    parts = np.stack([values.real, values.imag]) if np.iscomplexobj(values) else values
    squashed = np.arctan(np.nan_to_num(parts.astype(np.float64)))
    return np.array([squashed.mean(), np.abs(squashed).mean(), squashed.std()])


def _unlike_draws(ours: Values, draws: list[Values]) -> str | None:
    theirs = np.array([_statistics(draw) for draw in draws])
    # A rare outcome, which may be in none of the draws, moves a statistic by about this much.
    rare = np.pi / ours.size
    if np.all(abs(_statistics(ours) - theirs.mean(0)) <= _DEVIATIONS * theirs.std(0) + rare):
        return None
    return f"the statistics {_statistics(ours)} are unlike PyTorch's {theirs.mean(0)}"


def _bad_positions(case: Case, ours: Values, theirs: Values, dim: int) -> str | None:
    """Where elements tie, any distinct positions of the right values will do."""
    source = np.atleast_1d(values_of(case.sample.inputs[0]))
    places, expected = (np.atleast_1d(each).astype(np.int64) for each in (ours, theirs))
    if places.ndim < source.ndim:
        places, expected = (np.expand_dims(each, dim) for each in (places, expected))
    if places.size and not 0 <= places.min() <= places.max() < source.shape[dim]:
        return "a position is out of range"
    if np.any(np.diff(np.sort(places, dim), axis=dim) == 0):
        return "a position is given twice"
    picked, wanted = (np.take_along_axis(source, each, dim) for each in (places, expected))
    return (
        None
        if np.array_equal(picked, wanted, equal_nan=True)
        else "the positions hold other values"
    )


def _argument(case: Case, position: int, name: str, default: int) -> int:
    args = case.sample.args
    return int(args[position] if position < len(args) else case.sample.kwargs.get(name, default))


def _like(mine: Array, theirs: Array) -> Array:
    """Our pairs as the complex tensor that they stand for."""
    pairs = theirs.as_real()
    fits = (mine.dtype, mine.shape) == (pairs.dtype, pairs.shape)
    return Array(theirs.dtype, theirs.shape, mine.data) if fits else mine


def _has_free_vectors(name: str, case: Case) -> bool:
    sample = case.sample
    computed = sample.kwargs.get("compute_uv", True)
    return name in factors.VALUES and computed and not sample.differentiated


def _bad_factors(name: str, case: Case, ours: list[Array]) -> str | None:
    given, parts = case.sample.inputs[0], [values_of(part) for part in ours]
    upper = case.sample.kwargs.get("UPLO") == "U"
    return factors.flaw(name, values_of(given), parts, given.dtype, upper=upper)


def _comparable(name: str, case: Case, index: int, mine: Array, theirs: Array) -> Values:
    """Our values, without the freedom that a factorisation has. What is free becomes theirs."""
    if not _has_free_vectors(name, case):
        return values_of(mine)
    if index != factors.VALUES[name]:
        return values_of(theirs)
    if name in factors.UNORDERED:
        return factors.in_order_of(values_of(mine), values_of(theirs))
    return values_of(mine)


def _mismatch(
    name: str, case: Case, ours: list[Array], runs: list[Outputs], extra: Tolerance
) -> str | None:
    columns = [[a for a in column if a] for column in zip(*runs, strict=True) if column[0]]
    if len(ours) < len(columns):
        return f"{len(ours)} results, not {len(columns)}"
    ours = [_like(mine, draws[0]) for mine, draws in zip(ours, columns, strict=False)]
    for i, (mine, draws) in enumerate(zip(ours, columns, strict=True)):
        first = draws[0]
        if mine.shape != first.shape or first.dtype not in (mine.dtype, "number"):
            return f"result {i} is {mine.dtype}{mine.shape}, not {first.dtype}{first.shape}"
        if name in _UNINITIALIZED:
            continue
        actual, expected = _comparable(name, case, i, mine, first), values_of(first)
        if name in _RESIZING:
            kept = values_of(case.sample.inputs[0]).size
            actual, expected = actual.ravel()[:kept], expected.ravel()[:kept]
        exact = case.sample.kwargs.get("stable") or case.sample.differentiated
        if name in _TIES and _TIES[name][0] == i and not exact:
            problem = _bad_positions(
                case, actual, expected, _argument(case, _TIES[name][1], "dim", -1)
            )
        elif name not in _RESIZING and any(draw != first for draw in draws):
            fixed = np.abs if name in factors.RANDOMISED else np.asarray
            problem = _unlike_draws(fixed(actual), [fixed(values_of(draw)) for draw in draws])
        else:
            problem = _difference(actual, expected, first.dtype, extra)
        if problem:
            return f"result {i}: {problem}"
    return _bad_factors(name, case, ours) if _has_free_vectors(name, case) else None


def mismatch(name: str, case: Case, ours: list[Array], extra: Tolerance) -> str | None:
    """How `ours` differ from PyTorch's results, both of the graph and of the eager call."""
    problem = _mismatch(name, case, ours, case.results, extra)
    return problem and _mismatch(name, case, ours, [case.sample.expected], extra) and problem


def _in_range(exact: Array, mine: Array) -> Values:
    """What float16 cannot hold rounds to an infinity."""
    values = values_of(exact)
    if mine.dtype != "float16":
        return values
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float16)
    return np.where(np.isinf(rounded), rounded, values)


def is_as_accurate(
    name: str, case: Case, ours: list[Array], wide: Outputs | None, extra: Tolerance
) -> bool:
    """Whether it is PyTorch's rounding that explains a mismatch.

    Each element must be within the tolerance of the float64 result, or as near to it as the worst
    element of PyTorch's own result.
    """
    if wide is None:
        return False
    pairs = [(a, b) for a, b in zip(case.results[0], wide, strict=True) if a and b]
    ours = [_like(mine, theirs) for mine, (theirs, _) in zip(ours, pairs, strict=False)]
    for i, (mine, (theirs, exact)) in enumerate(zip(ours, pairs, strict=False)):
        if (mine.dtype, mine.shape) != (theirs.dtype, theirs.shape):
            return False
        if not _difference(
            _comparable(name, case, i, mine, theirs), values_of(theirs), mine.dtype, extra
        ):
            continue
        is_wide = exact.dtype in ("float64", "complex128") and exact.shape == mine.shape
        if mine.dtype not in _TOLERANCES or not is_wide:
            return False
        with np.errstate(invalid="ignore"):
            errors = np.abs(
                np.subtract(_comparable(name, case, i, theirs, exact), values_of(exact))
            )
        own = Tolerance(max(extra.atol, errors[np.isfinite(errors)].max(initial=0)), extra.rtol)
        if _difference(
            _comparable(name, case, i, mine, exact), _in_range(exact, mine), mine.dtype, own
        ):
            return False
    if _has_free_vectors(name, case) and _bad_factors(name, case, ours):
        return False
    return len(ours) >= len(pairs) and len({tuple(run) for run in case.results}) == 1
