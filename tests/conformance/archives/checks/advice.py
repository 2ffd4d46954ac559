"""Follows each piece of advice in the loader's errors, after which the model must load and run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._higher_order_ops import associative_scan, scan
from torch.utils import _pytree as pytree

from .harness import Case, Command, check_case, values
from .models import twice
from .samples import arguments_for, device_for, overload

SOURCE = Path(__file__).parents[4] / "formats/pt2/advice.cc"
DECOMPOSE = "call run_decompositions()"

Model = Callable[[Tensor], object]


def _decomposed(command: Command) -> None:
    """One model has every op for which the loader suggests run_decompositions()."""
    table = SOURCE.read_text().partition("kDecomposed[] = {")[2].partition("};")[0]
    ops = [overload(name) for name in re.findall(r'"(.+?)"', table)]
    samples = [arguments_for(op) for op in ops]
    assert None not in samples, f"no arguments suit {ops[samples.index(None)]}"
    leaves, spec = pytree.tree_flatten(samples)

    def model(*tensors: Tensor) -> object:
        given = iter(tensors)
        filled = [next(given).clone() if isinstance(x, Tensor) else x for x in leaves]
        calls = zip(ops, pytree.tree_unflatten(filled, spec), strict=True)
        return [op(*args, **device_for(op)) for op, args in calls]

    case = Case("", model, tuple(x.clone() for x in leaves if isinstance(x, Tensor)))
    parts = [f"{op}: {DECOMPOSE}" for op in ops]
    check_case(replace(case, unsupported=parts), command, decompose=False)
    check_case(case, command, decompose=True)


def _kept(command: Command) -> None:
    """Decomposing helps with none of these, so the loader must not suggest it."""

    def model(x: Tensor) -> object:
        return (
            (x.lgamma(), x.erfinv(), torch.special.erfc(x), x.ldexp(x), x.det(), x.inverse()),
            (torch.linalg.norm(x, 2), torch.linalg.matrix_norm(x, "nuc"), x.matrix_power(-1)),
            (x.mode()[0], x.nanmedian(), x.addbmm(x[None], x[None]), twice(x)),
        )

    for decompose in (False, True):
        case = Case("", model, (values(3, 3),), unsupported=["unsupported"])
        check_case(case, command, decompose=decompose)
        message = command("show", command.folder / "model.pt2", status=1)
        assert "run_decompositions" not in message, message


def _follow(before: Model, advice: str, after: Model | None, command: Command) -> None:
    """With no model to come after, the advice is to decompose."""
    x = values(4, 4)
    check_case(Case("", before, (x,), unsupported=[advice]), command, decompose=False)
    check_case(Case("", after or before, (x,)), command, decompose=after is None)


def _spectrum(x: Tensor) -> Tensor:
    return torch.complex(x, x.T)


def _running_sum(x: Tensor) -> object:
    return scan(lambda total, row: (total + row, total + row), torch.zeros(4), x)[1]


def _resized(x: Tensor) -> Tensor:
    return F.interpolate(x[None, None], (5, 5), mode="bicubic")


def _strided(x: Tensor) -> Tensor:
    return x.as_strided((2,), (2,))


def _gaps(x: Tensor) -> Tensor:
    return torch.empty_strided((4, 4), (8, 1)).copy_(x)


PIECES: dict[str, tuple[Model, str, Model | None]] = {
    "vmap": (torch.vmap(lambda row: row.dot(row)), DECOMPOSE, None),
    "other_ops": (lambda x: x.ldexp(x), "write it with other ops", lambda x: x * 2**x),
    "custom_op": (lambda x: twice(x), "write it with ATen ops", lambda x: x * 2),
    "complex_op": (
        lambda x: _spectrum(x).sin().real,
        "the real and imaginary parts",
        lambda x: _spectrum(x).real.sin() * _spectrum(x).imag.cosh(),
    ),
    "complex_number": (
        lambda x: (_spectrum(x) * 1j).real,
        "torch.complex",
        lambda x: (_spectrum(x) * torch.complex(x.new_zeros(()), x.new_ones(()))).real,
    ),
    "complex_to_real": (lambda x: _spectrum(x).float(), "take .real", lambda x: _spectrum(x).real),
    "complex_einsum": (
        lambda x: torch.einsum("ij,ij,ij->i", [_spectrum(x)] * 3).real,
        "two at a time",
        lambda x: torch.einsum("ij,ij->i", _spectrum(x) * _spectrum(x), _spectrum(x)).real,
    ),
    "associative_scan": (
        lambda x: associative_scan(lambda a, b: a + b, x, 0),
        "use scan",
        _running_sum,
    ),
    "integer_image": (
        lambda x: _resized((x > 0).byte()),
        "convert them to float32",
        lambda x: _resized((x > 0).byte().float()),
    ),
    "matrix_norm": (
        lambda x: torch.linalg.norm(x, 2),
        "use 'fro', 1 or inf",
        lambda x: [torch.linalg.norm(x, order) for order in ("fro", 1, -1, torch.inf, -torch.inf)],
    ),
    "bits": (lambda x: x.view(torch.int32) < 0, "compute with values", lambda x: x.signbit()),
    "dtype": (lambda x: x.abs().to(torch.uint16), "a signed integer", lambda x: x.abs().int()),
    "gaps": (
        lambda x: _strided(_gaps(x)),
        "call contiguous() first",
        lambda x: _strided(_gaps(x).contiguous()),
    ),
    "negated": (
        lambda x: _strided(torch._neg_view(x)),
        "call resolve_neg() first",
        lambda x: _strided(torch._neg_view(x).resolve_neg()),
    ),
}


def checks() -> Iterator[tuple[str, Callable[[Command], None]]]:
    """Each check with its name."""
    yield "advice/decomposed", _decomposed
    yield "advice/kept", _kept
    for name, piece in PIECES.items():
        yield f"advice/{name}", partial(_follow, *piece)
