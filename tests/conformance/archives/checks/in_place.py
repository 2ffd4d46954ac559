"""In-place ops, and the state that they make."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.export import Dim

from .harness import Case, Function, values


def _assignments(x: Tensor) -> object:
    y = x + 0
    before, view = y.clone(), y.T
    y[0] = 1.5
    y[:, 1:3] += x[:, :2]
    y[y > 1] = -1
    y[torch.tensor([0, 1]), 3] *= 2
    y.view(-1)[::3].neg_()
    a, b = y.chunk(2, 1)
    a.sigmoid_()
    b.copy_(a.long())
    return y, before, view, b


def _copy_or_not(x: Tensor) -> object:
    y = x * 1
    results = [y.T.reshape(-1), y.reshape(-1), y.T.contiguous(), y.contiguous(), y[:, ::2].ravel()]
    results += [
        y.float(),
        y.double(),
        y.to(torch.float32, copy=True),
        y.detach(),
        y[:, :2].flatten(),
    ]
    results += [nn.functional.dropout(y, training=False), y.T.reshape(2, 2, 3), +y]
    for i, result in enumerate(results):
        result.add_(2**i)
    return y, results


def _overlapping(x: Tensor) -> object:
    y = x * 1
    wide, windows = y.expand(2, 3, 4), y.unfold(1, 2, 1)
    wide[1, 2].mul_(3)
    windows[:, 1].add_(1)
    y.diagonal(1).zero_()
    y[1:].as_strided((2, 2), (1, 4)).sub_(5)
    spread, _ = torch.broadcast_tensors(y[0], y)
    turned = torch.einsum("ij->ji", y)
    y.add_(1)
    return y, wide, windows, spread, turned, y.T.clone().as_strided((3,), (2,), 1)


def _metadata(x: Tensor) -> object:
    y = x * 1
    z = y[:]
    z.t_().unsqueeze_(0).transpose_(0, 1).squeeze_(1)
    z[1].fill_(x.sum())
    return y, z, y[:].resize_(5).neg_()


def _operators(x: Tensor) -> object:
    y = x.abs() * 3
    y.fill_diagonal_(2).triu_().clamp_(min=0.1)
    y **= 2
    y //= 1
    y %= 3
    nn.functional.silu(y[0], inplace=True)
    mask = y > 0
    mask &= y < 2
    mask[1] ^= True
    return y, mask


def _complex(x: Tensor) -> object:
    y = x * 1
    z = torch.view_as_complex(y.view(3, 2, 2))
    z.real.add_(1)
    z[1].imag.neg_()
    return y, torch.view_as_real(z)


def _into(x: Tensor) -> object:
    y, empty = x * 1, x.new_empty(0)
    torch.add(x[0], 1, out=y[1])
    torch.mm(x[:, :3], x[:, :2], out=y[:, 2:])
    torch.cat([x, x], out=empty)
    return y, empty


def _conjugated(x: Tensor) -> object:
    z = torch.complex(x, x.flip(0))
    mirror = z.conj()
    mirror.mul_(z[0].clone())
    mirror[1].add_(z[2])
    mirror.imag[:, 1].add_(1)
    mirror.real.mul_(3)
    z.mH[0].copy_(z[:, 1] * 2)
    z[2].conj().conj().neg_()
    mirror.reshape(-1)[:2].zero_()
    # Each of these is a copy only if it has something to resolve.
    for resolved in (mirror.resolve_conj(), z.resolve_conj(), mirror.imag.resolve_neg()):
        resolved.mul_(2)
    constant = torch.tensor([1 + 2j]).conj().mul_(2)
    return [(each.real.clone(), each.imag.clone()) for each in (z, mirror, constant)]


def _conjugate_scaled(x: Tensor) -> object:
    z = torch.complex(x, x * 2)
    z.conj().mul_(2)
    return torch.view_as_real(z)


def _negated(x: Tensor) -> object:
    y = x * 1
    opposite = torch._neg_view(y)
    opposite[0].add_(1)
    opposite.expand(2, 3, 4)[1, 1].clamp_(min=0)
    return y, opposite.clone()


def _arithmetic_of_out(x: Tensor) -> object:
    y = x.abs() * 2
    ops = [partial(op, y, 1) for op in (torch.cumsum, torch.cumprod, torch.sum, torch.prod)]
    ops += [partial(torch.linspace, 0.6, 3.7, 4), partial(torch.logspace, 0.6, 1.7, 4)]
    ops += [partial(torch.arange, 0.6, 5, 1.6), partial(torch.full, (2,), 2**24 + 1.5)]
    results = [op(out=torch.empty(0, dtype=torch.int64)) for op in ops]
    # Sums of these are exact in 64 bits alone.
    wide = torch.cat([x, x.new_full((3, 1), 2**30), x, x.new_full((3, 1), -(2**30))], 1)
    for op in (torch.cumsum, torch.mean, torch.sum, torch.var, torch.std, torch.logsumexp):
        results.append(op(wide, 1, out=torch.empty(0, dtype=torch.float64)))
    return results, torch.atan2(x, y, out=torch.empty(0, dtype=torch.float64))


def _cache(m: Function, x: Tensor) -> Tensor:
    m.rows.index_copy_(0, m.position, x)
    m.position += 1
    m.rows[:, 0].mul_(m.scale)
    return m.rows.sum(0)


def _shift(m: Function, x: Tensor) -> Tensor:
    old = m.last.clone()
    m.last = x * 2
    return old


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    x = (values(3, 4),)
    yield Case("assignments", _assignments, x)
    rows = ({0: Dim.DYNAMIC},)
    yield Case("assignments_dynamic", _assignments, x, [(values(7, 4),)], dynamic=rows)
    yield Case("copy_or_not", _copy_or_not, x)
    yield Case("copy_or_not_transposed", _copy_or_not, (values(4, 3).T,))
    yield Case("overlapping", _overlapping, x)
    yield Case("metadata", _metadata, x)
    yield Case("operators", _operators, x)
    yield Case("complex", _complex, x)
    yield Case("out", _into, x)
    yield Case("out_dtype", _arithmetic_of_out, x)
    yield Case("conjugated", _conjugated, x)
    yield Case("conjugate_scaled", _conjugate_scaled, x)
    yield Case("negated", _negated, x)
    yield Case(
        "diagonals",
        lambda a: [
            a.view(shape).clone().fill_diagonal_(9, wrap)
            for shape, wrap in (((9, 3), True), ((3, 9), False), ((3, 3, 3), False))
        ],
        (values(27),),
    )
    yield Case("narrowing", lambda a: a.half().add_(a.double()), x, tolerance=1e-3)
    yield Case("changed_input", lambda a, b: (a[1].add_(b), b * 2), (*x, values(4)))

    state = {"rows": torch.zeros(4, 2), "position": torch.tensor([0]), "scale": values()}
    steps = [(values(1, 2) + step,) for step in range(3)]
    yield Case("cache", Function(_cache, **state), steps[0], more=steps[1:])
    yield Case("reassigned_buffer", Function(_shift, last=torch.ones(1, 2)), steps[0], steps[1:])
    yield Case("batch_norm_training", nn.BatchNorm1d(4), x, more=[(values(3, 4) * 3,)])
