"""Making tensors, and the part of Tensor that is written in Python."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isotrace import _core, _interop, ops
from isotrace._core import DType, SymInt, Tensor
from isotrace._types import Array, DTypeLike, Operand, Size


def tensor(data: Operand, dtype: DTypeLike | None = None) -> Tensor:
    """A copy of an array, a number or nested lists. Python's floats become float32."""
    wanted = None if dtype is None else dtype if isinstance(dtype, DType) else _interop.dtype(dtype)
    if isinstance(data, np.generic):
        data = np.asarray(data)
    elif not hasattr(data, "__dlpack__"):
        data = _interop.from_lists(data, wanted)
    result = _core.as_tensor(data, False)
    return result if wanted is None else ops.to(result, wanted)


def from_dlpack(array: Array) -> Tensor:
    """Shares a dense array's memory, which must not change while the tensor is in use."""
    return _core.as_tensor(array, True)


def fake(shape: Sequence[Size], dtype: DTypeLike = DType.float32) -> Tensor:
    """A tensor with no data, to trace from shapes alone."""
    return _core.fake(shape, dtype)


def _numpy(self: Tensor) -> NDArray[Any]:
    """A read-only view, or a copy in a wider dtype if NumPy lacks this one."""
    if not hasattr(np, self.dtype.name):
        self = ops.to(self, DType.complex64 if self.dtype is DType.complex32 else DType.float32)
    return np.from_dlpack(self)


def _dlpack(self: Tensor, *, max_version: tuple[int, int] | None = None, **others: Any) -> Any:
    return self._capsule(
        max_version is not None and max_version >= (1, 0) and not others.get("copy")
    )


def _item(self: Tensor) -> Any:
    """The only element. An integer that is being traced is a SymInt, which each run reads anew."""
    return ops.item(self) if self.dtype.name.startswith("int") else _numpy(self).item()


def _length(self: Tensor) -> int:
    if self.ndim == 0:
        raise TypeError("a tensor of rank 0 has no length")
    return int(self.shape[0])


def _iterate(self: Tensor) -> Iterator[Tensor]:
    return (self[row] for row in range(len(self)))


def _getitem(self: Tensor, key: Any) -> Tensor:
    """NumPy's indexing. As in PyTorch, integers are applied before arrays."""
    parts = [
        tensor(part) if isinstance(part, list) or hasattr(part, "__dlpack__") else part
        for part in (key if isinstance(key, tuple) else (key,))
    ]

    def width(part: Any) -> int:
        if isinstance(part, Tensor) and part.dtype is DType.bool:
            return part.ndim
        return 0 if part is None or part is ... or isinstance(part, bool) else 1

    skipped = self.ndim - sum(map(width, parts))
    if skipped < 0 or sum(part is ... for part in parts) > 1:
        raise IndexError(f"too many indices for a tensor of rank {self.ndim}")
    dim = 0
    indices: list[Tensor | None] = []
    for part in parts:
        if isinstance(part, Tensor):
            indices.append(part)
            dim += width(part)
            continue
        kept = skipped if part is ... else 1
        if part is None or isinstance(part, bool):
            self = ops.unsqueeze(self, dim)
            self = ops.slice(self, dim, 0, 0) if part is False else self
        elif isinstance(part, slice):
            self = _sliced(self, dim, part)
        elif part is not ...:
            self, kept = ops.select(self, dim, part), 0
        indices += [None] * kept
        dim += kept
    while indices and indices[-1] is None:
        indices.pop()
    return ops.index(self, indices) if indices else self


def _sliced(x: Tensor, dim: int, part: slice) -> Tensor:
    start, stop, step = part.start, part.stop, 1 if part.step is None else part.step
    if step < 0:
        x, step = ops.flip(x, dim), -step
        start, stop = (None if end is None else -1 - end for end in (start, stop))
    whole = start is None and stop is None and step == 1
    return x if whole else ops.slice(x, dim, start, stop, step)


def _method(self: Tensor, name: str) -> Callable[..., Any]:
    if name not in ops.__all__:
        raise AttributeError(f"a Tensor has no attribute {name!r}")
    return functools.partial(getattr(ops, name), self)


def _spread(op: Callable[[Tensor, Any], Tensor]) -> Callable[..., Tensor]:
    """For x.reshape(2, 3) beside x.reshape((2, 3))."""

    def method(self: Tensor, *sizes: Any) -> Tensor:
        return op(
            self, sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int | SymInt) else sizes
        )

    return method


def _operator(op: str, reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return _core.call(op, other, self) if reflected else _core.call(op, self, other)

    return method


_ARITHMETIC = {name: name for name in ("add", "sub", "mul", "pow", "matmul")} | {
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_MEMBERS: dict[str, Any] = {
    **{f"__{name}__": _operator(op) for name, op in _ARITHMETIC.items()},
    **{f"__r{name}__": _operator(op, reflected=True) for name, op in _ARITHMETIC.items()},
    **{f"__{op}__": _operator(op) for op in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{op: _spread(getattr(ops, op)) for op in ("expand", "permute", "repeat", "reshape", "view")},
    "T": property(lambda self: ops.permute(self, range(self.ndim)[::-1])),
    "__abs__": ops.abs,
    "__array__": lambda self, dtype=None, copy=None: np.array(_numpy(self), dtype, copy=copy),
    # NumPy's operators then leave `array + tensor` to ours.
    "__array_priority__": 1000,
    "__bool__": lambda self: bool(_numpy(self)),
    "__dlpack__": _dlpack,
    "__dlpack_device__": lambda self: (1, 0),
    "__float__": lambda self: float(_numpy(self).item()),
    "__getattr__": _method,
    "__getitem__": _getitem,
    "__int__": lambda self: int(_numpy(self).item()),
    "__invert__": ops.bitwise_not,
    "__iter__": _iterate,
    "__len__": _length,
    "__neg__": ops.neg,
    "item": _item,
    "numpy": _numpy,
    "size": lambda self, dim=None: self.shape if dim is None else self.shape[dim],
    "tolist": lambda self: _numpy(self).tolist(),
}
for _name, _member in _MEMBERS.items():
    setattr(Tensor, _name, _member)
