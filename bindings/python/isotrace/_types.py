"""Names for the types that many functions accept."""

import os
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np

from isotrace._core import DType, SymInt


class Array(Protocol):
    """A Tensor, a NumPy array, a torch tensor, or any other with DLPack on the CPU."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...


Size: TypeAlias = int | SymInt
Operand: TypeAlias = Array | complex | SymInt | np.generic | Sequence[Any]
# A dtype of ours, NumPy's or PyTorch's, or its name.
DTypeLike: TypeAlias = DType | str | type | np.dtype[Any] | Any
Path: TypeAlias = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """How to compile. docs/python.md says what each does."""

    threads: int
    compute: Literal["f32", "bf16", "int8"]
    weights: Literal["stored", "int8", "int4"]
    cached_plans: int
    disabled: Sequence[str]
    kernels: Sequence[str]
    spill_folder: Path
