"""Single operations, as PyTorch spells them, with inputs of any size and dtype."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Maker:
    """Makes operands of about `side * side` elements."""

    side: int
    dtype: torch.dtype

    def of(self, *shape: int) -> Tensor:
        if self.dtype.is_floating_point:
            return torch.randn(shape, dtype=torch.float64).to(self.dtype)
        return torch.randint(0, 2 if self.dtype == torch.bool else 100, shape).to(self.dtype)

    def matrix(self) -> Tensor:
        return self.of(self.side, self.side)

    def cube(self) -> Tensor:
        return self.of(self.side // 4, 32, self.side // 8)

    def image(self) -> Tensor:
        return self.of(2, 32, self.side // 8, self.side // 8)

    def rows(self, width: int) -> Tensor:
        return self.of(self.side**2 // width, width)

    def distinct(self) -> Tensor:
        """No two are equal, so that every sort gives the same positions."""
        return (torch.randperm(self.side**2).view(self.side, -1) - self.side).to(self.dtype)

    def indices(self, *shape: int, below: int = 0) -> Tensor:
        return torch.randint(below or self.side, shape or (self.side, self.side))

    def mask(self) -> Tensor:
        return torch.rand(self.side, self.side) < 0.5


Operands = Callable[[Maker], tuple[Tensor, ...]]


@dataclass(frozen=True)
class Case:
    # Of several results, the first is compared.
    function: Callable[..., Tensor | tuple[Tensor, ...]]
    operands: Operands = lambda m: (m.matrix(),)
    # Besides f32.
    dtypes: str = ""
    # Its result is a statistic of random numbers.
    random: bool = False


def two(m: Maker) -> tuple[Tensor, ...]:
    return m.matrix(), m.matrix()


def positive(m: Maker) -> tuple[Tensor, ...]:
    return (m.matrix().abs() + 1,)


def positive_and_any(m: Maker) -> tuple[Tensor, ...]:
    return *positive(m), m.matrix()


def cube(m: Maker) -> tuple[Tensor, ...]:
    return (m.cube(),)


def image(m: Maker) -> tuple[Tensor, ...]:
    return (m.image(),)


def narrow(m: Maker) -> tuple[Tensor, ...]:
    return (m.rows(4),)


def distinct(m: Maker) -> tuple[Tensor, ...]:
    return (m.distinct(),)


def masked(m: Maker) -> tuple[Tensor, ...]:
    return m.matrix(), m.mask()


def picked(m: Maker) -> tuple[Tensor, ...]:
    return m.matrix(), m.indices(m.side)


def scattered(m: Maker) -> tuple[Tensor, ...]:
    return m.matrix(), m.indices(), m.matrix()


def table(m: Maker) -> tuple[Tensor, ...]:
    count = m.side**2 // 64
    return m.rows(64), m.indices(count, below=count)


def filtered(*shape: int) -> Operands:
    return lambda m: (m.image(), m.of(*shape) / 8)


def signals(length: int, m: Maker) -> tuple[Tensor, ...]:
    return (m.of(max(m.side**2 // 4 // length, 1) * 2, length),)


def complex_fft(x: Tensor) -> Tensor:
    return torch.view_as_real(torch.fft.fft(torch.view_as_complex(x.view(-1, x.shape[1], 2))))


def real_fft(x: Tensor) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(x))


def values_first(u: Tensor, s: Tensor, vh: Tensor) -> tuple[Tensor, ...]:
    """Only they are unique."""
    return s, u, vh


def square(size: int, m: Maker) -> tuple[Tensor, ...]:
    """A batch of matrices of that size, or with 0 one large matrix."""
    side = min(m.side, 512)
    return (m.of(side**2 // 32, size, size) if size else m.of(side, side),)


def definite(size: int, m: Maker) -> tuple[Tensor, ...]:
    (x,) = square(size, m)
    return (x @ x.mT / x.shape[-1] + torch.eye(x.shape[-1]),)


def system(size: int, m: Maker) -> tuple[Tensor, ...]:
    """Well conditioned, but with rows in an order that needs pivots."""
    (a,) = definite(size, m)
    return a.flip(-2), m.of(*a.shape[:-1], 1 if size else 16)


def heads(m: Maker) -> tuple[Tensor, ...]:
    return tuple(m.of(1, 4, m.side, 32) for _ in range(3))


def halved(m: Maker) -> tuple[Tensor, ...]:
    return tuple(m.of(m.side // 2, m.side // 2) for _ in range(2))


POINTWISE = {
    "add": Case(lambda x, y: x + y, two, "f64 bf16 f16 i64 i32 u8"),
    "add.row": Case(lambda x, y: x + y, lambda m: (m.matrix(), m.of(m.side))),
    "add.column": Case(lambda x, y: x + y, lambda m: (m.matrix(), m.of(m.side, 1))),
    "add.narrow": Case(lambda x, y: x + y, lambda m: (m.rows(4), m.of(4))),
    "add.transposed": Case(lambda x, y: x + y.T, two, "f64"),
    "add.strided": Case(lambda x: x[:, ::2] + x[:, 1::2]),
    "mul": Case(lambda x, y: x * y, two, "f64 i64 i32 u8"),
    "div": Case(lambda x, y: y / x, positive_and_any, "f64 i32"),
    "floor_divide": Case(lambda x, y: y // x, positive_and_any, "i64 i32"),
    "remainder": Case(lambda x, y: y % x, positive_and_any, "f64 i64 i32"),
    "maximum": Case(lambda x, y: torch.maximum(x, y), two, "i32"),
    "less": Case(lambda x, y: x < y, two, "i64 u8"),
    "and": Case(lambda x, y: x & y, lambda m: (m.mask(), m.mask())),
    "where": Case(lambda x, y, z: torch.where(y, x, z), lambda m: (*masked(m), m.matrix()), "i64"),
    "masked_fill": Case(lambda x, y: x.masked_fill(y, 0), masked),
    "clamp": Case(lambda x: x.clamp(-1, 1)),
    "round": Case(lambda x: x.round()),
    "sqrt": Case(lambda x: x.sqrt(), positive, "f64"),
    "exp": Case(lambda x: x.exp(), dtypes="f64 bf16"),
    "log": Case(lambda x: x.log(), positive, "f64"),
    "sin": Case(lambda x: x.sin(), dtypes="f64"),
    "tanh": Case(lambda x: x.tanh(), dtypes="f64"),
    "erf": Case(lambda x: x.erf(), dtypes="f64"),
    "pow": Case(lambda x, y: x**y, positive_and_any, "f64"),
    "pow.number": Case(lambda x: x**1.5, positive),
    "atan2": Case(lambda x, y: torch.atan2(x, y), two, "f64"),
    "sigmoid": Case(lambda x: x.sigmoid()),
    "gelu": Case(lambda x: F.gelu(x), dtypes="bf16"),
    "softplus": Case(lambda x: F.softplus(x)),
    "elu": Case(lambda x: F.elu(x)),
    "to.f32": Case(lambda x: x.to(torch.float32, copy=True), dtypes="f64 bf16 f16 i64 i32 u8"),
    "to.f64": Case(lambda x: x.double()),
    "to.bf16": Case(lambda x: x.bfloat16()),
    "to.f16": Case(lambda x: x.half()),
    "to.i32": Case(lambda x: x.int(), dtypes="i64 u8"),
    "to.u8": Case(lambda x: x.byte(), positive, "i32"),
    "arange": Case(lambda x: torch.arange(x.numel()).view_as(x) + x),
    "rand": Case(lambda x: (torch.rand_like(x) + x).mean(), positive, random=True),
    "randn": Case(lambda x: (torch.randn_like(x).abs() + x).mean(), positive, random=True),
}

REDUCTIONS = {
    "sum": Case(lambda x: x.sum(), positive, "f64 i32"),
    "sum.first": Case(lambda x: x.sum(0), dtypes="f64 bf16 i64"),
    "sum.middle": Case(lambda x: x.sum(1), cube),
    "sum.last": Case(lambda x: x.sum(1), dtypes="f64 bf16 u8"),
    "sum.narrow": Case(lambda x: x.sum(1), narrow),
    "sum.first.narrow": Case(lambda x: x.abs().sum(0), narrow),
    "sum.pair": Case(lambda x: x.view(2, -1).sum(0)),
    "mean.channels": Case(lambda x: x.mean((0, 2, 3)), image),
    "amax.first": Case(lambda x: x.amax(0)),
    "amax.last": Case(lambda x: x.amax(1), dtypes="i32"),
    "argmax": Case(lambda x: x.argmax()),
    "argmax.first": Case(lambda x: x.argmax(0)),
    "argmax.last": Case(lambda x: x.argmax(1), dtypes="f64"),
    "max.middle": Case(lambda x: tuple(x.max(1))[::-1], cube),
    "prod.last": Case(lambda x: x.prod(1), lambda m: (m.matrix() / 99 + 1,)),
    "any.last": Case(lambda x: x.any(1), lambda m: (m.matrix() > 3,)),
    "var.first": Case(lambda x: x.var(0)),
    "var.last": Case(lambda x: x.var(1)),
    "norm.middle": Case(lambda x: torch.linalg.vector_norm(x, dim=1), cube),
    "logsumexp.first": Case(lambda x: x.logsumexp(0)),
    "softmax.first": Case(lambda x: x.softmax(0)),
    "softmax.middle": Case(lambda x: x.softmax(1), cube),
    "softmax.last": Case(lambda x: x.softmax(1), dtypes="f64 bf16"),
    "softmax.narrow": Case(lambda x: x.softmax(1), narrow),
    "layer_norm": Case(lambda x: F.layer_norm(x, x.shape[1:]), dtypes="bf16"),
    "group_norm": Case(lambda x: F.group_norm(x, 8), image),
    "instance_norm": Case(lambda x: F.instance_norm(x), image),
    "normalize.channels": Case(lambda x: F.normalize(x), image),
    "cross_entropy": Case(lambda x, y: F.cross_entropy(x, y), picked),
    "cumsum.first": Case(lambda x: x.cumsum(0)),
    "cumsum.last": Case(lambda x: x.cumsum(1), dtypes="i64"),
    "cumprod.last": Case(lambda x: x.cumprod(1), lambda m: (m.matrix() / 99 + 1,)),
    "cummax.last": Case(lambda x: tuple(x.cummax(1))[::-1]),
}

SORTING = {
    "sort.last": Case(lambda x: tuple(x.sort(1))[::-1], distinct, "f64 i64"),
    "sort.first": Case(lambda x: tuple(x.sort(0))[::-1], distinct),
    "sort.flat": Case(lambda x: x.flatten().argsort(), distinct),
    "topk.last": Case(lambda x: tuple(x.topk(5))[::-1], distinct),
    "topk.flat": Case(lambda x: tuple(x.flatten().topk(100))[::-1], distinct),
    "median.last": Case(lambda x: tuple(x.median(1))[::-1], distinct),
    "searchsorted": Case(
        lambda x, y: torch.searchsorted(y, x), lambda m: (m.matrix(), m.of(m.side).sort()[0])
    ),
    "unique": Case(lambda x: torch.unique(x, return_counts=True), lambda m: (m.indices(),)),
    "isin": Case(
        lambda x, y: torch.isin(x, y), lambda m: (m.indices(below=9999), m.indices(m.side))
    ),
    "bincount": Case(lambda x: torch.bincount(x), lambda m: (m.indices().flatten(),)),
}

INDEXING = {
    "index_select.first": Case(lambda x, y: x.index_select(0, y), picked),
    "index_select.last": Case(lambda x, y: x.index_select(1, y), picked, "u8"),
    "gather.first": Case(lambda x, y: x.gather(0, y), lambda m: (m.matrix(), m.indices())),
    "gather.last": Case(lambda x, y: x.gather(1, y), lambda m: (m.matrix(), m.indices()), "f64"),
    "index.two": Case(lambda x, y, z: x[y, z], lambda m: (m.matrix(), m.indices(), m.indices())),
    "embedding": Case(lambda x, y: F.embedding(y, x), table),
    "embedding_bag": Case(lambda x, y: F.embedding_bag(y.view(-1, 8), x, mode="sum"), table),
    "index_add": Case(lambda x, y: x.index_add(0, y, x), table, "f64"),
    "index_add.flat": Case(lambda x, y: x.flatten().index_add(0, y.flatten(), x.flatten()),
                           lambda m: (m.matrix(), m.indices(below=m.side**2))),
    "index_copy": Case(lambda x, y: x.index_copy(0, y, -x),
                       lambda m: (m.matrix(), torch.randperm(m.side))),
    "scatter": Case(lambda x, y: x.scatter(1, y, 7.0), lambda m: (m.matrix(), m.indices())),
    "scatter_add.first": Case(lambda x, y, z: x.scatter_add(0, y, z), scattered),
    "scatter_add.last": Case(lambda x, y, z: x.scatter_add(1, y, z), scattered, "i32"),
    "scatter_add.rows": Case(lambda x, y: x.scatter_add(0, y[:, None].expand_as(x), x), table),
    "scatter_amax": Case(lambda x, y, z: x.scatter_reduce(1, y, z, "amax"), scattered),
    "masked_select": Case(lambda x, y: x[y], masked),
    "nonzero": Case(lambda x: x.nonzero(), lambda m: (m.mask(),)),
    "one_hot": Case(lambda x, y: F.one_hot(y, x.shape[0]), picked),
}  # fmt: skip

MOVEMENT = {
    "transpose": Case(lambda x: x.T.contiguous(), dtypes="f64 bf16 u8"),
    "permute": Case(lambda x: x.permute(0, 2, 3, 1).contiguous(), image),
    "cat.first": Case(lambda x, y: torch.cat([x, y]), two),
    "cat.last": Case(lambda x, y: torch.cat([x, y], 1), two),
    "stack.last": Case(lambda x, y: torch.stack([x, y], 2), two),
    "repeat": Case(lambda x: x.repeat(2, 1)),
    "flip.first": Case(lambda x: x.flip(0)),
    "flip.last": Case(lambda x: x.flip(1), dtypes="u8"),
    "roll": Case(lambda x: x.roll((3, 5), (0, 1))),
    "tril": Case(lambda x: x.tril()),
    "pad.constant": Case(lambda x: F.pad(x, (1, 1, 1, 1)), image),
    "pad.reflect": Case(lambda x: F.pad(x, (2, 2, 2, 2), "reflect"), image),
    "pad.replicate": Case(lambda x: F.pad(x, (2, 2, 2, 2), "replicate"), image),
    "unfold.mean": Case(lambda x: x.flatten().unfold(0, 40, 8).mean(1)),
    "im2col": Case(lambda x: F.unfold(x, 2), image),
    "pixel_shuffle": Case(lambda x: F.pixel_shuffle(x, 2), image),
    "resize.nearest": Case(lambda x: F.interpolate(x, scale_factor=2), image),
    "resize.bilinear": Case(lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"), image),
    "resize.bicubic": Case(lambda x: F.interpolate(x, scale_factor=0.75, mode="bicubic"), image),
    "grid_sample": Case(
        lambda x, y: F.grid_sample(x, y, align_corners=False),
        lambda m: (m.image(), m.of(2, m.side // 8, m.side // 8, 2) / 2),
    ),
}

WINDOWS_AND_PRODUCTS = {
    "matmul": Case(lambda x, y: x @ y, halved, "f64 bf16 i32"),
    "matmul.vector": Case(lambda x, y: x @ y, lambda m: (m.matrix(), m.of(m.side)), "f64"),
    "matmul.batch": Case(lambda x: x @ x.mT, lambda m: (m.rows(16).view(-1, 16, 16),)),
    "cdist": Case(lambda x, y: torch.cdist(x, y, p=1), lambda m: (m.of(m.side, 16),) * 2),
    "conv": Case(lambda x, y: F.conv2d(x, y, padding=1), filtered(32, 32, 3, 3), "f64"),
    "conv.narrow": Case(lambda x, y: F.conv2d(x, y, padding=1), filtered(2, 32, 3, 3)),
    "conv.grouped": Case(lambda x, y: F.conv2d(x, y, padding=1, groups=8), filtered(32, 4, 3, 3)),
    "conv.depthwise": Case(lambda x, y: F.conv2d(x, y, groups=32), filtered(32, 1, 3, 3)),
    "conv.transposed": Case(lambda x, y: F.conv_transpose2d(x, y, None, 2), filtered(32, 8, 2, 2)),
    "max_pool": Case(lambda x: F.max_pool2d(x, 3, 2, 1), image, "f64"),
    "max_pool.indices": Case(lambda x: F.max_pool2d(x, 2, return_indices=True)[::-1], image),
    "avg_pool": Case(lambda x: F.avg_pool2d(x, 2), image, "bf16"),
    "adaptive_avg_pool": Case(lambda x: F.adaptive_avg_pool2d(x, 3), image),
    "attention": Case(lambda x, y, z: F.scaled_dot_product_attention(x, y, z), heads, "bf16"),
}

TRANSFORMS = {
    **{
        f"{name}.{length}": Case(transform, partial(signals, length), "f64")
        for name, transform in (("rfft", real_fft), ("fft", complex_fft))
        for length in (400, 4096, 1009)
    },
    "stft": Case(
        lambda x, y: torch.view_as_real(torch.stft(x, 400, 160, window=y, return_complex=True)),
        lambda m: (m.of(m.side**2 // 4 + 400), torch.hann_window(400)),
    ),
}

LINEAR_ALGEBRA = {
    f"{name}{suffix}": Case(function, partial(operands, size), "f64")
    for name, function, operands in (
        ("solve", lambda x, y: torch.linalg.solve(x, y), system),
        ("cholesky", lambda x: torch.linalg.cholesky(x), definite),
        ("svd", lambda x: values_first(*torch.linalg.svd(x)), square),
    )
    for suffix, size in (("", 0), (".3x3", 3), (".8x8", 8))
}

CASES = (
    TRANSFORMS
    | LINEAR_ALGEBRA
    | POINTWISE
    | REDUCTIONS
    | SORTING
    | INDEXING
    | MOVEMENT
    | WINDOWS_AND_PRODUCTS
)
