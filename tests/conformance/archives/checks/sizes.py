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
        refused=[((values(10, 2), values(10)), "[0, 9]"), ((values(3, 2), values(4)), "must be")],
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


def _positions() -> Iterator[Case]:
    def slices(x: Tensor, at: Tensor) -> object:
        n = at.item()
        tail = x[n:]
        parts = tail, x[at : at + 2], x[-n:], x[:n], x[n:-1:2], x[:, n:], tail[n:], tail.T[n:]
        places = [(part.storage_offset(), part.stride(0)) for part in (*parts, tail[:, 1] * 2)]
        return parts, places, torch.complex(x, x)[n:].imag

    def written(x: Tensor, at: Tensor) -> object:
        n, changed = at.item(), x.clone()
        changed[n:, n:] += 1
        return changed

    def pieces(x: Tensor, at: Tensor) -> object:
        n = at.item()
        return [(part, part.storage_offset()) for part in x.tensor_split([n, n + 1])]

    def elements(x: Tensor, at: Tensor) -> object:
        n = at.item()
        return x[n], x[:, n], x.narrow(1, n, 1), x[n, n], x[n].storage_offset()

    def rows(x: Tensor, at: Tensor) -> object:
        n, changed = at.item(), x.clone()
        changed[n].mul_(2)
        changed.narrow(1, n, 1).add_(1)
        return changed, x[n].as_strided((2,), (2,)), x[n].unfold(0, 2, 1), x[n].split(2)

    def at(*positions: int) -> list[tuple[Tensor, Tensor]]:
        return [(values(5, 4), torch.tensor(position)) for position in positions]

    for name, dynamic in (("static", None), ("dynamic", ({0: Dim.AUTO}, None))):
        for each in (slices, written, pieces):
            more = at(0, -2, 5, 9, -9)
            yield Case(f"position_{each.__name__}_{name}", each, at(2)[0], more, dynamic=dynamic)
        for each in (elements, rows):
            yield Case(
                f"position_{each.__name__}_{name}",
                each,
                at(2)[0],
                at(0, -1, -4),
                dynamic=dynamic,
                refused=[(args, "u0") for args in at(4, -5)],
            )


def _empty() -> Iterator[Case]:
    def attend(past: Tensor, new: Tensor) -> object:
        keys = torch.cat([past, new], 1)
        places = torch.arange(past.shape[1], keys.shape[1])
        mask = torch.arange(keys.shape[1]) <= places[:, None]
        attended = torch.nn.functional.scaled_dot_product_attention(new, keys, keys, mask)
        return attended[:, -1], keys, keys[:, -3:], places

    first, *more = [(values(2, p, 4), values(2, n, 4)) for p, n in ((3, 2), (0, 5), (0, 1), (1, 1))]
    yield Case("empty_past", attend, first, more, dynamic=({1: Dim.AUTO}, {1: Dim.AUTO}))

    def layers(x: Tensor) -> object:
        y = torch.nn.functional.layer_norm(x @ torch.ones(4, 4) + x, (4,)).softmax(1)
        moved = x[-1:], x[:2], x.flip(0), x.flatten(), x.repeat(2, 1), x.reshape(-1, 2)
        return y, moved, x.sum(0), x.cumsum(0), x.prod(0), x.any(), x[x > 0], x.sort(0)[0]

    sizes, rows = [(values(n, 4),) for n in (0, 1, 2)], ({0: Dim.AUTO},)
    yield Case("empty_batch", layers, (values(5, 4),), sizes, dynamic=rows)
    refused = [(sizes[0], "must be in [1, inf]")]
    yield Case(
        "never_empty", lambda x: x.amax(0), sizes[2], sizes[1:], dynamic=rows, refused=refused
    )


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    yield from _dynamic()
    yield from _from_data()
    yield from _positions()
    yield from _empty()
