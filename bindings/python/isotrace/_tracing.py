"""Capturing functions as graphs."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from isotrace import _core, _interop
from isotrace._core import OpCall, Program
from isotrace._types import Operand, Options

Function = Callable[..., Any]
TracingMode = Literal["real", "fake", "symbolic"]


def make_fx(
    function: Function,
    tracing_mode: TracingMode = "real",
    *,
    dims: Mapping[str, Sequence[str | None]] | None = None,
    decompose: bool | Iterable[str] = False,
    isolated: bool = True,
) -> Callable[..., Program]:
    """Gives the function that traces `function` on example arguments, and returns its Program.

    No enclosing trace, `grad` or `vmap` sees anything of it, unless `isolated` is false.

    In "real" mode ops also compute. "fake" uses shapes alone, and "symbolic" makes each size of
    each argument a symbol. `dims` overrides that by placeholder, with a symbol's name for each
    dimension or None to fix it. `decompose` names the composites to open, or is True for all.
    """
    options = _trace_options(tracing_mode, decompose) | {
        "dims": dict(dims or {}),
        "isolated": isolated,
    }

    def trace(*args: Any, **kwargs: Any) -> Program:
        names = [*_parameter_names(function, len(args)), *kwargs]
        call = _by_position(function, len(args), list(kwargs))
        return _core.trace(call, (*args, *kwargs.values()), options | {"names": names})

    return trace


def trace_call(
    call: OpCall, tracing_mode: TracingMode = "real", *, decompose: bool | Iterable[str] = False
) -> Program:
    """Traces the very call that a mode intercepted. With `decompose` it shows what that becomes."""
    return _core.trace_call(call, _trace_options(tracing_mode, decompose))


def jit(
    function: Function | None = None,
    *,
    dynamic: bool = False,
    capacity: int = 16,
    **options: Unpack[Options],
) -> Function:
    """Traces and compiles `function` as it is called, and keeps up to `capacity` executables.

    A size is static until it changes, or with `dynamic` never. What the function closes over is a
    constant. Under any mode, trace or transform the function is simply called. The result's
    `reasons()` says why each of the latest traces happened.
    """
    if function is None:
        return functools.partial(jit, dynamic=dynamic, capacity=capacity, **options)
    cache = _core.JitCache(capacity, dynamic, _parameter_names(function), _interop.options(options))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # The keywords are part of the structure, which the cache goes by.
        if kwargs:
            return cache.call(
                lambda *given: function(*given[:-2], **given[-2]), (*args, kwargs, _KEYWORDS)
            )
        return cache.call(function, args)

    call.reasons = cache.reasons  # type: ignore[attr-defined]
    return call


def cond(predicate: Operand, on_true: Function, on_false: Function, *operands: Any) -> Any:
    """on_true(*operands) or on_false(*operands), as one op that holds both."""
    return _core.cond(predicate, on_true, on_false, operands)


def while_loop(condition: Function, body: Function, carry: Any) -> Any:
    """`while condition(carry): carry = body(carry)`, as one op."""
    return _core.while_loop(condition, body, (carry,))


def scan(body: Function, carry: Any, xs: Any, *, reverse: bool = False) -> tuple[Any, Any]:
    """`carry, y = body(carry, x)` for each row of `xs`. Gives the last carry and the stacked ys."""
    last, ys = _core.scan(body, (carry, xs), reverse)
    return last, ys


_KEYWORDS = "\0keywords"


def _trace_options(mode: str, decompose: bool | Iterable[str]) -> dict[str, Any]:
    modes = ("real", "fake", "symbolic")
    if mode not in modes:
        raise ValueError(f"tracing_mode is one of {modes}, not {mode!r}")
    opened = [decompose] if isinstance(decompose, str) else decompose
    return {
        "mode": modes.index(mode),
        "names": [],
        "isolated": True,
        "dims": {},
        "decompose": opened if isinstance(opened, bool) else list(opened) or False,
    }


def _parameter_names(function: Function, count: int | None = None) -> list[str]:
    """Of the positional parameters, or of exactly the first `count`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][:count]
    return names + [f"arg{i + 1}" for i in range(len(names), count or 0)]


def _by_position(function: Function, count: int, keywords: list[str]) -> Function:
    return lambda *given: function(
        *given[:count], **dict(zip(keywords, given[count:], strict=True))
    )
