"""What the native module calls, for the parts of its work that are easier to say in Python."""

import dataclasses
import operator
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from isotrace import _core
from isotrace._core import DType, SymInt, Tensor


class Error(RuntimeError):
    """What the library reports. `code` is such as "INVALID_ARGUMENT" or "DEADLINE_EXCEEDED"."""

    __module__ = "isotrace"
    code = "UNKNOWN"


def error(message: bytes, code: str) -> Error:
    # The line of an op's caller would be one of the bindings. The traceback has the user's.
    made = Error(re.sub(r" \(at \S+\.(cc|h):\d+\)", "", message.decode(errors="backslashreplace")))
    made.code = code
    return made


class Node(NamedTuple):
    """A step of a graph. Only one that gives a tensor has a dtype and a shape."""

    op: str
    name: str
    target: str
    inputs: tuple[str, ...]
    type: str
    dtype: DType | None
    shape: tuple[int | SymInt, ...] | None


class Profile(list[_core.Step]):
    """The kernels of one call, in order. It prints as a table."""

    def __repr__(self) -> str:
        return _core.profile_table(self)

    def chrome_trace(self) -> str:
        """JSON that Perfetto opens."""
        return _core.chrome_trace(self)


def options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks them, and fills in the defaults."""
    choices = {"compute": ("f32", "bf16", "int8"), "weights": ("stored", "int8", "int4")}
    result: dict[str, Any] = {"threads": 0, "compute": "f32", "weights": "stored"}
    result |= {"cached_plans": 64, "disabled": (), "kernels": (), "spill_folder": ""}
    if unknown := given.keys() - result.keys():
        raise TypeError(f"there is no option {min(unknown)!r}, only {', '.join(result)}")
    result |= given
    for name, values in choices.items():
        if result[name] not in values:
            raise ValueError(f"{name} is one of {values}, not {result[name]!r}")
        result[name] = values.index(result[name])
    for name in ("threads", "cached_plans"):
        result[name] = operator.index(result[name])
        if not 0 <= result[name] < 2**31:
            raise ValueError(f"{name} cannot be {result[name]}")
    for name in ("disabled", "kernels"):
        names = result[name]
        result[name] = [names] if isinstance(names, str) else [str(each) for each in names]
    return result


def dtype(given: Any) -> DType:
    name = given if isinstance(given, str) else str(given).removeprefix("torch.")
    if name not in DType.__members__:
        name = np.dtype(given).name
    if name not in DType.__members__:
        raise TypeError(f"isotrace has no dtype {name}")
    return DType[name]


def capsule(array: Any) -> Any:
    """Of an array that may be read-only, or in a form that DLPack cannot describe."""
    if isinstance(array, np.ndarray):
        ours = dtype(array.dtype)
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
        if array.dtype.isbuiltin == 2:
            # One of ml_dtypes, all of whose values f32 holds.
            array = _core.call("to", array.astype(np.float32), ours)
    return array.__dlpack__(max_version=(1, 0))


def from_lists(values: Any, wanted: DType | None = None) -> Any:
    """As in PyTorch, Python's floats are f32 unless something asks for another dtype."""
    array = np.array(values)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"expected a tensor or numbers, not {type(values).__name__}")
    if wanted is None:
        narrow = {"float64": np.float32, "complex128": np.complex64}
        return array.astype(narrow.get(array.dtype.name, array.dtype))
    if not hasattr(np, wanted.name):
        return _core.call("to", array, wanted)
    if array.size and array.dtype.kind in "fc" and np.dtype(wanted.name).kind not in "fc":
        raise TypeError(f"expected {wanted.name}, not floats")
    return np.array(values, wanted.name)


def require_writable(array: Any, name: str) -> None:
    if not (array.flags.writeable if isinstance(array, np.ndarray) else _is_torch(array)):
        raise TypeError(
            f"the model changes its input {name}, so pass a NumPy array or a torch tensor that can "
            "be written; `program` returns the new value instead"
        )


def overwrite(array: Any, value: Tensor) -> None:
    if _is_torch(array):
        array.copy_(sys.modules["torch"].from_dlpack(value))
    else:
        array[...] = value


def torch_seed() -> int:
    return int(sys.modules["torch"].randint(2**62, ()))


def _is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


# A tree names the type of a container by a key of this table, which has how to make it again.
_makers: dict[str, Callable[[list[Any]], Any]] = {}
_keys: dict[Hashable, str] = {}


def split(tree: Any) -> tuple[str, Sequence[str] | None, Sequence[Any]] | None:
    """A container's type, the names of its children if they have any, and the children."""
    kind: Any = type(tree)
    if kind is dict and all(type(key) is str for key in tree):
        return "", list(tree), list(tree.values())
    names: Sequence[Any] | None
    make: Callable[[list[Any]], Any]
    detail: Hashable = None
    if isinstance(tree, Mapping):
        keys, children = tuple(tree), list(tree.values())
        names, detail = keys, getattr(tree, "default_factory", None)
        first = (detail,) if isinstance(tree, defaultdict) else ()
        if dataclasses.is_dataclass(tree):
            make = lambda values: kind(**dict(zip(keys, values, strict=True)))
        else:
            make = lambda values: kind(*first, dict(zip(keys, values, strict=True)))
    elif dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        names = keys = tuple(field.name for field in dataclasses.fields(kind) if field.init)
        children = [getattr(tree, name) for name in keys]
        make = lambda values: kind(**dict(zip(keys, values, strict=True)))
    elif isinstance(tree, tuple | list):
        names, children = getattr(tree, "_fields", None), list(tree)
        make = getattr(kind, "_make", kind)
    elif node := _torch_node(kind):
        children, context = node.flatten_fn(tree)
        names, detail = None, repr(context)
        make = lambda values: node.unflatten_fn(values, context)
    else:
        return None
    identity = (kind, names, detail)
    if identity not in _keys:
        key = f"{kind.__name__} {id(make):x} {len(_keys)}"
        _makers[key] = make
        _keys[identity] = key
    return _keys[identity], names and [str(name) for name in names], children


def join(key: str, children: list[Any]) -> Any:
    return _makers[key](children)


def _torch_node(kind: type) -> Any:
    trees = sys.modules.get("torch.utils._pytree")
    return trees and trees.SUPPORTED_NODES.get(kind)
