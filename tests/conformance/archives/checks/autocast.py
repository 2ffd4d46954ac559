"""The ops of each of autocast's policies, on the CPU and under CUDA."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .harness import Case, values

aten = torch.ops.aten

# Each takes two matrices of 4 by 4 numbers between 0 and 1.
Ops = Callable[[Tensor, Tensor], object]


def _row(a: Tensor) -> Tensor:
    """A PyTorch with no CUDA cannot index a fake CUDA tensor with brackets."""
    return a.select(0, 0)


def _labels(a: Tensor) -> Tensor:
    return torch.arange(4, device=a.device)


def _grid(b: Tensor) -> Tensor:
    return b.view(1, 2, 4, 2)


def _lower(a: Tensor, b: Tensor) -> object:
    return (
        (a @ b, a.mm(b), a.view(1, 4, 4).bmm(b.view(1, 4, 4)), torch.linalg.vecdot(a, b)),
        (b.addmm(a, b), b.amax().addmm(a, b), b.amax().baddbmm(a.view(1, 4, 4), b.view(1, 4, 4))),
        (F.linear(a, b, _row(b)), F.prelu(a, _row(b)), F.prelu(-a, b.amax())),
        (F.conv1d(a, b.view(4, 4, 1), _row(b)), F.conv_transpose1d(a, b.view(4, 4, 1))),
        F.conv2d(a.view(1, 4, 4), b.view(1, 1, 4, 4), padding=1),
        F.scaled_dot_product_attention(a.view(1, 4, 4), b.view(1, 4, 4), b.view(1, 4, 4), b),
    )


def _lower_on_cuda(a: Tensor, b: Tensor) -> object:
    return (
        (
            a.mv(_row(b)),
            _row(b).addmv(a, _row(b)),
            torch.einsum("ij,jk", a, b),
            torch.einsum("ij->ji", b),
        ),
        torch.rnn_tanh_cell(a, b, b, a, _row(b), _row(a)),
    )


def _losses(a: Tensor, b: Tensor) -> object:
    return (
        [loss(a, b) for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.kl_div)],
        (F.soft_margin_loss(a, b), F.poisson_nll_loss(a, b), F.hinge_embedding_loss(a, b)),
        (F.binary_cross_entropy_with_logits(a, b), F.margin_ranking_loss(a, b, a)),
        (F.cosine_embedding_loss(a, b, _labels(a)), F.triplet_margin_loss(a, b, a.T)),
        (F.nll_loss(a, _labels(a), _row(b)), F.multi_margin_loss(a, _labels(a))),
        (torch.cdist(a, b), a.prod(), a.prod(0)),
    )


def _single_on_cpu(a: Tensor, b: Tensor) -> object:
    return (
        (F.avg_pool3d(a.view(1, 1, 4, 4), 1), F.max_pool3d(a.view(1, 1, 4, 4), 1), a.trace()),
        (F.pad(a, (1, 1), "reflect"), F.pad(a, (1, 1), "replicate"), F.binary_cross_entropy(a, b)),
        (F.cross_entropy(a, _labels(a)), F.grid_sample(a.view(1, 1, 4, 4), _grid(b))),
        (torch.fft.rfft(a).abs(), torch.polar(a, b).real, torch.view_as_complex(a.view(8, 2)).imag),
    )


def _single_on_cuda(a: Tensor, b: Tensor) -> object:
    unary = ("acos", "asin", "cosh", "exp", "expm1", "log", "log10", "log1p", "log2", "reciprocal")
    return (
        [getattr(a, name)() for name in (*unary, "rsqrt", "sinh", "tan", "sum", "norm")],
        (a.amax().exp(), a**2, 2**a, a**b, F.softplus(a), a.logsumexp(0)),
        (a.softmax(0), a.log_softmax(0), a.cumsum(0), a.cumprod(0), a.sum(0)),
        (
            F.layer_norm(a, (4,)),
            F.layer_norm(a, (4,), _row(b), _row(a)),
            F.layer_norm(b, (4,), _row(a)),
        ),
        (
            torch.native_layer_norm(a, (4,), _row(a), None, 1e-5),
            F.group_norm(a, 2, _row(b), _row(a)),
        ),
        (F.rms_norm(a, (4,), _row(b)), torch.linalg.vector_norm(a, 1), torch.linalg.matrix_norm(a)),
        (aten.norm(a, 2, [0]), torch.dist(a, b), F.pdist(a), F.cosine_similarity(a, b)),
        aten.upsample_nearest2d(a.view(1, 1, 4, 4), [5, 5]),
        aten.upsample_bilinear2d(a.view(1, 1, 4, 4), [5, 5], False),
        aten.upsample_bicubic2d(a.view(1, 1, 4, 4), [5, 5], False),
    )


def _widest_on_cpu(a: Tensor, b: Tensor) -> object:
    return torch.cat([a, b]), torch.stack([a, b]), a.index_copy(0, _labels(a), b)


def _widest_on_cuda(a: Tensor, b: Tensor) -> object:
    return (
        (a.addcdiv(a, b), a.addcmul(a, b), a.atan2(b), _row(a).dot(_row(b)), torch.tensordot(a, b)),
        (
            _row(a).narrow(0, 0, 3).cross(_row(b).narrow(0, 0, 3)),
            aten.index_put(a, [_labels(a)], b),
            F.bilinear(a, b, b.view(1, 4, 4)),
        ),
        (a.scatter_add(0, _labels(a).view(1, 4), b), F.grid_sample(a.view(1, 1, 4, 4), _grid(b))),
    )


def _untouched(a: Tensor, b: Tensor) -> object:
    into = torch.empty_like(a)
    torch.sub(b * 1000 + 1, b * 1000, out=into)
    return (
        a * b.amax(),
        a + b,
        a.relu(),
        F.batch_norm(a, _row(b), b.amax(0)),
        a.sum(dtype=a.dtype),
        into,
    )


def _on_cpu(ops: Ops, a: Tensor, b: Tensor) -> object:
    with torch.autocast("cpu"):
        return ops(a, b)


def _on_cuda(ops: Ops, dtype: torch.dtype | None, a: Tensor, b: Tensor) -> object:
    """With no GPU, the expected values come from converting to the policy's dtype by hand."""
    if not a.is_cuda:
        return ops(a.to(dtype or a.dtype), b.to(dtype or b.dtype))
    with torch.autocast("cuda"):
        return ops(a, b)


def cases() -> Iterator[Case]:
    """The first matrix has 16 bits, and the second 32."""
    a, b = values(4, 4).sigmoid(), values(16).sigmoid().view(4, 4)
    on_cpu = (_lower, _losses, _single_on_cpu, _widest_on_cpu, _untouched)
    for ops in on_cpu:
        name = f"autocast_cpu{ops.__name__.removesuffix('_on_cpu')}"
        yield Case(name, partial(_on_cpu, ops), (a.bfloat16(), b), tolerance=2e-2)
    for ops, dtype in {
        _lower: torch.float16,
        _lower_on_cuda: torch.float16,
        _losses: torch.float32,
        _single_on_cuda: torch.float32,
        _widest_on_cuda: torch.float32,
        _untouched: None,
    }.items():
        yield Case(
            f"autocast_cuda{ops.__name__.replace('_on_cuda', '_alone')}",
            partial(_on_cuda, ops, dtype),
            (a.half(), b),
            tolerance=1e-4 if dtype == torch.float32 else 3e-3,
            cuda=True,
        )
