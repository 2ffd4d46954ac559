"""Follows each piece of advice in the loader's errors, after which the model must load and run."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .harness import Case, Command, check_case, values
from .models import twice

Model = Callable[[Tensor], object]


def _follow(before: Model, advice: str, after: Model, command: Command) -> None:
    x = values(4, 4)
    check_case(Case("", before, (x,), unsupported=[advice]), command, decompose=False)
    check_case(Case("", after, (x,)), command, decompose=False)


def _doubled_in_place(x: Tensor) -> Tensor:
    return x.mul_(2)


def _through_parts(x: Tensor, *, clone: bool) -> Tensor:
    z = torch.complex(x, x.T)
    part = z.tensor_split(2)[0].real
    changed = part.clone() if clone else part
    changed.unfold(1, 2, 2).add_(1)
    part.copy_(changed)
    return torch.view_as_real(z)


def _resized(x: Tensor) -> Tensor:
    return F.interpolate(x[None, None], (5, 5), mode="bicubic")


def _strided(x: Tensor) -> Tensor:
    return x.as_strided((2,), (2,))


def _gaps(x: Tensor) -> Tensor:
    return torch.empty_strided((4, 4), (8, 1)).copy_(x)


PIECES: dict[str, tuple[Model, str, Model]] = {
    "vmap": (
        lambda x: torch.vmap(_doubled_in_place)(x + 1),
        "clone the argument first",
        lambda x: torch.vmap(lambda row: _doubled_in_place(row.clone()))(x + 1),
    ),
    "other_ops": (
        lambda x: torch.linalg.ldl_factor(x[:1, :1])[0],
        "write it with other ops",
        lambda x: x[:1, :1].clone(),
    ),
    "custom_op": (lambda x: twice(x), "write it with ATen ops", lambda x: x * 2),
    "integer_image": (
        lambda x: _resized((x > 0).int()),
        "convert them to float32",
        lambda x: _resized((x > 0).int().float()),
    ),
    "parts": (
        partial(_through_parts, clone=False),
        "change a clone",
        partial(_through_parts, clone=True),
    ),
    "gaps": (
        lambda x: _strided(_gaps(x)),
        "call contiguous() first",
        lambda x: _strided(_gaps(x).contiguous()),
    ),
    "negated": (
        lambda x: _strided(torch._neg_view(x)),
        "call resolve_neg()",
        lambda x: _strided(torch._neg_view(x).resolve_neg()),
    ),
}


def checks() -> Iterator[tuple[str, Callable[[Command], None]]]:
    """Each check with its name."""
    for name, piece in PIECES.items():
        yield f"advice/{name}", partial(_follow, *piece)
