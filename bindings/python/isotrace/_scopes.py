"""What a `with` block turns on for its thread: modes and limits."""

from typing import Any, Self

from isotrace import _core
from isotrace._core import OpCall


class _Scope:
    def __exit__(self, *exception: object) -> None:
        _core.leave(self)


class _Mode(_Scope):
    def handle(self, call: OpCall) -> Any:
        """Returns the call's result, or its tuple of results.

        The mode is suspended meanwhile, so `call.dispatch()` lets the call go on, and other ops
        that the handler runs are seen only by the modes after this one.
        """
        return call.dispatch()


class FunctionMode(_Mode):
    """Sees each op as the user called it. Override `handle`, and use it in a `with` statement."""

    def __enter__(self) -> Self:
        _core.enter_function_mode(self)
        return self


class DispatchMode(_Mode):
    """Sees primitives, those of derivatives too: a composite is opened on its way here."""

    def keeps(self, name: str) -> bool:
        """Whether to see this composite whole instead."""
        return False

    def __enter__(self) -> Self:
        _core.enter_dispatch_mode(self)
        return self


class Limits(_Scope):
    """Bounds the memory that the block's own tensors hold at once, and the time that it takes."""

    def __init__(self, *, memory_bytes: int | None = None, seconds: float | None = None) -> None:
        self.memory_bytes, self.seconds = memory_bytes, seconds

    def __enter__(self) -> Self:
        _core.enter_limits(self, self.memory_bytes, self.seconds)
        return self
