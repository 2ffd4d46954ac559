"""Finds arguments for an ATen overload, from its schema alone."""

import copy
import itertools
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from .harness import Arguments, values


def overload(name: str) -> OpOverload:
    """The name is as in "add.Tensor" or "relu"."""
    op, _, variant = name.partition(".")
    return getattr(getattr(torch.ops.aten, op), variant or "default")


def _candidates(kind: str) -> list[Any]:
    floats = [values(*shape).sigmoid() for shape in ((3, 3), (3,), (3, 3, 3), (), (3, 3, 3, 3))]
    tensors: list[Tensor] = [*floats, torch.tensor([0, 2, 1]), values(3, 3) > 0]
    if kind.startswith("Optional"):
        return [None]
    return {
        "Tensor": tensors,
        "List[Tensor]": [[x, x * 2] for x in floats[:2]],
        "int": [1, 3],
        "List[int]": [[1], [3, 3], [1, 1]],
        "float": [0.5],
        "number": [0.5, 2],
        "bool": [False],
    }.get(kind, [])


def device_for(op: OpOverload) -> dict[str, str]:
    """A factory's keyword, which the functions of torch always pass."""
    return {a.name: "cpu" for a in op._schema.arguments if a.name == "device"}


def arguments_for(op: OpOverload) -> Arguments | None:
    """Values for the parameters with no default, which eager PyTorch accepts."""
    kinds = [str(a.type) for a in op._schema.arguments if not a.has_default_value()]
    for arguments in itertools.islice(itertools.product(*map(_candidates, kinds)), 500):
        try:
            op(*copy.deepcopy(arguments))
        except (RuntimeError, IndexError, TypeError, ValueError):
            continue
        return arguments
    return None
