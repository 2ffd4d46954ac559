"""Numbers that a model computes from sizes, as the scalar arguments of ops."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.export import Dim

from .harness import Case, values

aten = torch.ops.aten


def _activations(x: Tensor, s: float) -> object:
    return (
        F.leaky_relu(x, s),
        F.leaky_relu(x.clone(), s, inplace=True),
        F.leaky_relu(x[0, 0], s),
        F.threshold(x, s, -s),
        aten.hardtanh(x, -s, s),
        F.hardshrink(x, s),
        F.softshrink(x, s),
        F.elu(x, s),
        aten.elu(x, 2, s, -s),
        F.celu(x, s),
        F.softplus(x, s),
        F.softplus(x, 2, s),
    )


def _arithmetic(x: Tensor, s: float) -> object:
    y, square = x.flip(0), x.T @ x
    return (
        (x * s, x / s, s / x.exp(), s - x, x.abs() ** s, s**x, x > s),
        (x.add(y, alpha=s), x.sub(y, alpha=s), x.addcmul(x, y, value=s), x.lerp(y, s)),
        (x.clamp(-s, s), x.clamp_min(s), x.addcdiv(x, y.exp(), value=s)),
        (torch.addmm(square, x.T, x, beta=s, alpha=s), torch.addmv(x[0], x.T, y[:, 0], alpha=s)),
        torch.baddbmm(square, x.T[None], x[None], beta=s),
        x.index_add(1, torch.tensor([0]), y[:, :1], alpha=s),
    )


def _fills(x: Tensor, s: float) -> object:
    first = torch.tensor([0])
    return (
        (torch.full((2,), s), torch.full_like(x, s), x.new_full((2,), s), x.clone().fill_(s)),
        (x.masked_fill(x > 0, s), torch.where(x > 0, x, s), x.index_fill(1, first, s)),
        (x.scatter(1, first[None], s), aten.constant_pad_nd(x, [1, -1], s)),
        x[:3].clone().fill_diagonal_(s),
    )


def _ranges(x: Tensor, s: float) -> object:
    return (
        (torch.linspace(0, s, 5), torch.linspace(-s, 1, 1), torch.logspace(0, s, 3, 2)),
        torch.linspace(s, 9 * s, 3, dtype=torch.int64),
        (torch.arange(0, x.shape[0], 0.5), torch.arange(0, 40.1, s), torch.arange(s, 30.5)),
    )


def _reductions(x: Tensor, s: float) -> object:
    labels = (x[:, 0] > 0).long()
    return (
        (torch.linalg.vector_norm(x, 2 * s + 1, 1), torch.dist(x, x.flip(0), 2 * s + 1)),
        (x.histc(5, -s, s), x.histc(5, s, s)),
        aten.multi_margin_loss(x, labels, 1, s),
    )


def _integers(x: Tensor) -> object:
    n = x.shape[0]
    y, labels = torch.arange(40.0), torch.arange(n) % 4
    drawn = torch.randint(n, 2 * n, (2000,)), torch.randint(n, (2000,))
    changed = y.clone()
    changed[1::n] = -1
    return (
        [(draws.min(), draws.max()) for draws in drawn],
        (y[::n], y[3:-2:n], changed),
        F.cross_entropy(x, torch.where(labels == 0, n, labels), ignore_index=n),
        F.channel_shuffle(x.reshape(1, -1, 1), n),
    )


def _convolutions(x: Tensor) -> object:
    n = x.shape[0]
    image, weight = torch.arange(192.0).sin().view(1, 2, 3, 32), x[:2, :4].reshape(2, 2, 1, 2)
    bias, rows, filters = x[0, :2], x.repeat(1, 2).view(1, -1, 4), x.view(-1, 2, 2)
    return (
        [F.conv2d(image, weight, bias, **{k: (1, n)}) for k in ("stride", "padding", "dilation")],
        F.conv2d(image[0], weight, stride=2, padding=n),
        F.conv_transpose2d(image, weight, bias, stride=n, output_padding=1),
        F.conv_transpose2d(image, weight, stride=2, padding=(0, n), dilation=(1, n)),
        F.conv1d(rows, filters, x[:, 0], padding=1, groups=n),
        F.conv_transpose1d(rows, x.view(-1, 1, 2), stride=2, groups=n),
    )


def _with_int(ops: Callable[[Tensor, float], object], x: Tensor) -> object:
    return ops(x, x.shape[0] - 2)


def _with_float(ops: Callable[[Tensor, float], object], x: Tensor) -> object:
    return ops(x, 5 / x.shape[0])


def cases() -> Iterator[Case]:
    """Each is exported at one size, and run at others."""

    def case(name: str, function: Callable[[Tensor], object], dtype: torch.dtype) -> Case:
        first, *more = [((values(n, 4) * 3).to(dtype),) for n in (6, 9, 4)]
        tolerance = 1e-4 if dtype == torch.float32 else 1e-2
        dynamic = ({0: Dim.AUTO},)
        return Case(f"scalar_{name}", function, first, more, dynamic=dynamic, tolerance=tolerance)

    for ops in (_activations, _arithmetic, _fills, _ranges, _reductions):
        name = ops.__name__[1:]
        yield case(f"{name}_int", partial(_with_int, ops), torch.float32)
        yield case(f"{name}_float", partial(_with_float, ops), torch.float32)
    yield case("activations_half", partial(_with_float, _activations), torch.float16)
    yield case(
        "beyond_half",
        lambda x: (x * 1000 / (x.shape[0] * 3e4) * 100, x * 1e-3 * (x.shape[0] * 1.2e4)),
        torch.float16,
    )
    yield case("integers", _integers, torch.float32)
    yield case("convolutions", _convolutions, torch.float32)
    yield Case(
        "scalar_from_data",
        lambda x: [op(x, x.mean().item()) for op in (F.leaky_relu, F.hardshrink, F.elu)],
        (values(3, 4),),
        more=[(values(3, 4) * 2,)],
    )
