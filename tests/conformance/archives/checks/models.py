"""Arguments, weights, control flow, wrappers and what is unsupported."""

import zipfile
from collections import namedtuple
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim
from torch.utils import _pytree as pytree

from .harness import Case, Function, values

Pair = namedtuple("Pair", ["first", "second"])
pytree._register_namedtuple(Pair, serialized_type_name="checks.Pair")


@dataclass
class Batch:
    """A dataclass as an argument."""

    rows: Tensor
    scale: Tensor


torch.export.register_dataclass(Batch, serialized_type_name="checks.Batch")


class Nested(nn.Module):
    """Containers, keywords and constants, in and out. Each dynamic size has a guard."""

    def forward(
        self,
        x: Tensor,
        parts: dict[str, list[Tensor]],
        pair: Pair,
        k: int,
        *,
        mode: str,
        Extra: Tensor,
        batch: Batch,
    ) -> dict[str, object]:
        """Uses every argument. Export names the placeholder of `Extra` in lower case."""
        extra = Extra if mode == "sum" else x
        assert all(t.shape[0] % 2 == 0 for t in (parts["z"][1], pair.second, batch.rows, extra))
        total = sum(t.sum() for t in (*parts["z"], *parts["a"], *pair, batch.rows, extra))
        return {"y": x * k + total * batch.scale, "more": (None, [x, x], 3, 0.5, extra.shape[0])}


class Keywords(nn.Module):
    """Its guard is on an element of **rest."""

    def forward(self, x: Tensor, **rest: Tensor) -> Tensor:
        """Branches on a size."""
        return x + rest["y"].sum() if rest["y"].shape[0] % 2 == 0 else x


def _nested(name: str, *, strict: bool) -> Case:
    def arguments(length: int) -> tuple[object, ...]:
        parts = {"z": [values(2), values(length)], "a": [values(3)]}
        return values(2, 3), parts, Pair(values(5), values(6)), 7

    free = {0: Dim.DYNAMIC}
    return Case(
        name,
        Nested(),
        arguments(4),
        more=[arguments(8)],
        kwargs={"mode": "sum", "Extra": values(10), "batch": Batch(values(4, 2), values())},
        dynamic={
            "x": None,
            "parts": {"z": [None, free], "a": [None]},
            "pair": Pair(None, free),
            "k": None,
            "mode": None,
            "Extra": free,
            "batch": [free, None],
        },
        refused=[(arguments(5), "guard")],
        strict=strict,
    )


def _repack(path: Path, *, compression: int, zip64: bool = False) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with (
        mock.patch.object(zipfile, "ZIP64_LIMIT", 1 if zip64 else zipfile.ZIP64_LIMIT),
        zipfile.ZipFile(path, "w", compression) as archive,
    ):
        for name, data in entries.items():
            archive.writestr(name, data)


def _weights() -> Iterator[Case]:
    tied = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    tied[1].weight = tied[0].weight
    tokens = (torch.tensor([4, 0]),)
    yield Case("tied", tied, tokens)
    yield Case("deflated", tied, tokens, rewrite=partial(_repack, compression=zipfile.ZIP_DEFLATED))
    zip64 = partial(_repack, compression=zipfile.ZIP_STORED, zip64=True)
    yield Case("zip64", tied, tokens, rewrite=zip64)

    whole = values(4, 6)
    views = {"a": whole, "b": whole[1:3], "c": whole.T, "d": whole[::2, 1::3], "e": whole[:0]}
    views["f"] = values(3).expand(2, 3)
    yield Case(
        "shared_storage",
        Function(lambda m, x: [getattr(m, name) * x for name in "abcdef"], **views),
        (values(),),
    )
    convolution = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    yield Case("channels_last", convolution, (values(1, 3, 5, 5),))
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
    dtypes += [torch.float16, torch.bfloat16, torch.float32, torch.float64]
    typed = {f"w{i}": (values(3).abs() * 9).to(dtype) for i, dtype in enumerate(dtypes)}
    yield Case(
        "dtypes", Function(lambda m, x: [w * x for w in m.buffers()], **typed), (values(3) > 0,)
    )
    yield Case(
        "constants",
        lambda x: (x * torch.tensor([1.0, -torch.inf]), x.clamp(max=torch.inf), x + torch.nan > 0),
        (values(2),),
    )


def _control_flow() -> Iterator[Case]:
    rows = ({0: Dim.DYNAMIC},)

    def branches(m: Function, x: Tensor) -> object:
        def inner(x: Tensor) -> Tensor:
            return torch.cond(x.max() > 1, lambda y: y * y.shape[0], torch.sin, (x,))

        return torch.cond(
            x.sum() > 0, lambda y: (inner(y), y @ m.w), lambda y: (y.clone().mul_(2), -y), (x,)
        )

    yield Case(
        "cond",
        Function(branches, w=nn.Parameter(values(2, 2))),
        (torch.ones(3, 2),),
        more=[(torch.full((1, 2), 2.0),), (-torch.ones(5, 2),)],
        dynamic=rows,
    )
    yield Case(
        "cond_on_size",
        lambda x: torch.cond(x.shape[0] > 3, torch.sin, torch.cos, (x,)),
        (values(4),),
        more=[(values(2),)],
        dynamic=rows,
    )
    yield Case(
        "cond_of_two_shapes",
        lambda x: torch.cond(x.sum() > 0, lambda y: y[:1] + 1, lambda y: y[y < 0], (x,)) * 2,
        (torch.ones(4),),
        more=[(torch.tensor([-1.0, 2, -3, -4]),)],
    )

    def loop(x: Tensor, n: Tensor) -> object:
        start = (torch.tensor(0), x.clone())
        return while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * 0.5 + x), start)

    yield Case(
        "while",
        loop,
        (values(3, 2), torch.tensor(3)),
        more=[(values(1, 2), torch.tensor(0)), (values(6, 2), torch.tensor(9))],
        dynamic=(*rows, None),
    )
    for name, function in {
        "scan": lambda x: scan(lambda c, row: (c + row, c * row), x.sum(0), x),
        "scan_backwards": lambda x: scan(lambda c, r: (c + r, c * r), x.sum(0), x, reverse=True),
        "map": lambda x: map_rows(lambda row, y: row.sin() + y, x, x.sum(0)),
    }.items():
        yield Case(name, function, (values(3, 2),), more=[(values(5, 2),)], dynamic=rows)


def _wrappers() -> Iterator[Case]:
    def without_gradients(x: Tensor) -> object:
        y = x + 1
        with torch.no_grad():
            row = y[0]
            y.mul_(3)
        row.add_(1)
        with torch.no_grad():
            x.neg_()
        return y, row

    yield Case("no_grad", without_gradients, (values(3, 2),))

    def mixed(m: Function, x: Tensor) -> object:
        with torch.autocast("cpu"):
            low = nn.functional.linear(x, m.w)
            normal = nn.functional.layer_norm(low, (4,), m.w[0])
            with torch.autocast("cpu", enabled=False):
                exact = x @ x.T
            return low + x, normal, exact, torch.cat([low, x]), torch.einsum("ij,jk", low, m.w)

    weight = nn.Parameter(values(4, 4))
    yield Case("autocast", Function(mixed, w=weight), (values(3, 4),), tolerance=2e-2)


def _double(x: Tensor) -> Tensor:
    return x * 2


twice = torch.library.custom_op("checks::twice", _double, mutates_args=())
twice.register_fake(torch.empty_like)


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    yield _nested("nested", strict=False)
    yield _nested("nested_strict", strict=True)
    free = {"x": None, "rest": {"y": {0: Dim.DYNAMIC}}}
    yield Case("keywords", Keywords(), (values(2),), kwargs={"y": values(4)}, dynamic=free)
    yield from _weights()
    yield from _control_flow()
    yield from _wrappers()
    yield Case(
        "unsupported",
        lambda x: (twice(twice(x)), torch.linalg.ldl_factor_ex(x.view(2, 2))[0]),
        (values(4),),
        unsupported=["2 x checks.twice.default", "1 x aten.linalg_ldl_factor_ex.default"],
    )
