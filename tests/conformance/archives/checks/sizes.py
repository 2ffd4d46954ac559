"""Dynamic sizes, their guards, and sizes that depend on data."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.export import Dim

from .harness import Case, values


def _dynamic() -> Iterator[Case]:
    n = Dim("n", min=2, max=9)
    yield Case(
        "range",
        lambda x, y: x.reshape(-1) + y.repeat(2),
        (values(4, 2), values(4)),
        more=[(values(1, 2), values(1)), (values(9, 2), values(9))],
        dynamic=({0: n}, {0: n}),
        refused=[((values(10, 2), values(10)), "[1, 9]"), ((values(3, 2), values(4)), "must be")],
    )
    yield Case(
        "derived",
        lambda x, y: x[1::2] + y,
        (values(7), values(3)),
        more=[(values(5), values(2))],
        dynamic=({0: 2 * n + 1}, {0: n}),
        refused=[((values(6), values(3)), "must be")],
    )
    yield Case(
        "derived_alone",
        lambda x, y: x[1:].view(-1, 2) + y.view(-1, 3).sum(1, keepdim=True),
        (values(7), values(9)),
        more=[(values(5), values(6)), (values(19), values(27))],
        dynamic=({0: 2 * n + 1}, {0: 3 * n}),
        refused=[((values(8), values(9)), "guard"), ((values(21), values(30)), "must be in")],
    )

    free = {0: Dim.DYNAMIC}
    for name, condition, good, bad in [
        ("even", lambda s: s % 2 == 0, 10, 7),
        ("unequal", lambda s: s != 7, 9, 7),
        ("either", lambda s: (s < 3) | (s * s > 30), 10, 4),
        ("ratio", lambda s: math.ceil(s / 4) == 2, 8, 9),
        ("inexact", lambda s: int(s * 0.7) == 4, 7, 8),
        ("root", lambda s: torch.sym_sqrt(s) < 3, 8, 9),
    ]:
        yield Case(
            f"guard_{name}",
            lambda x, condition=condition: x + 1 if condition(x.shape[0]) else x - 1,
            (values(6),),
            more=[(values(good),)],
            dynamic=(free,),
            refused=[((values(bad),), "the guard")],
        )

    def arithmetic(x: Tensor) -> object:
        s = x.shape[0]
        integers = -s // 3, s % 4, s**2, torch.sym_max(s, 5), torch.sym_ite(s > 4, s, s * 2)
        floats = x * s**-0.5, x.long() * (s / 3), x.sum() / torch.sym_sqrt(s), s / 2, x * (s > 4)
        return integers, floats, x[: torch.sym_int(s * 0.5)], x[:2], x.numel(), x.stride(0)

    more = [(values(length, 2),) for length in (4, 5, 11)]
    yield Case("arithmetic", arithmetic, (values(6, 2),), more=more, dynamic=(free,))
    yield Case("slice_of_one", lambda x: x[:2] * 2, (values(6),), [(values(1),)], dynamic=(free,))
    yield Case(
        "scaled",
        lambda x: (
            torch.nn.functional.interpolate(x, scale_factor=1.5),
            x[..., : torch.sym_int(x.shape[2] * 0.7)],
        ),
        (values(1, 2, 9),),
        more=[(values(1, 2, 10),), (values(1, 2, 13),)],
        dynamic=({2: Dim.DYNAMIC},),
    )
    yield Case(
        "integer_input",
        lambda x, k: torch.arange(k) * x + k,
        (values(), 3),
        more=[(values(), 8)],
        dynamic=(None, Dim.DYNAMIC),
    )


def _from_data() -> Iterator[Case]:
    def selected(x: Tensor) -> object:
        kept = x[x > 0]
        return kept * 2, kept.sum(), x.nonzero(), torch.ones(kept.shape[0], 2), kept.shape[0]

    yield Case("mask", selected, (values(3, 4),), [(torch.zeros(3, 4),), (torch.ones(3, 4),)])

    def counted(x: Tensor, count: Tensor) -> object:
        n = count.item()
        torch._check(n >= 0)
        torch._check(n < 5)
        return x[:n], x[n], x.narrow(0, 1, n), torch.arange(n)

    yield Case(
        "item",
        counted,
        (values(6), torch.tensor(2)),
        more=[(values(6), torch.tensor(0)), (values(6), torch.tensor(4))],
        refused=[((values(6), torch.tensor(5)), "guard")],
    )
    yield Case(
        "float_item",
        lambda x: (x * x.max().item(), x.long() + x.min().item() * 2, x.sum().item()),
        (values(4),),
        more=[(values(4) + 3,)],
    )
    yield Case(
        "split_by_data",
        lambda x, sizes: [part.sum(0) for part in x.split(sizes.tolist())],
        (values(6, 2), torch.tensor([1, 5])),
        more=[(values(6, 2), torch.tensor([6, 0]))],
    )

    def asserted(x: Tensor) -> Tensor:
        torch._assert_async((x > 0).all(), "it must be positive")
        return x.log()

    yield Case("assertion", asserted, (torch.ones(2),), refused=[((-torch.ones(2),), "guard")])


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    yield from _dynamic()
    yield from _from_data()
