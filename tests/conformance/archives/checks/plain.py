"""What a plain export keeps, and the OpInfos do not reach."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._higher_order_ops import associative_scan
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.export import Dim
from torch.utils import _pytree as pytree

from .harness import Case, Function, values

aten = torch.ops.aten
ROWS = ({0: Dim.DYNAMIC},)


def _outs(x: Tensor) -> object:
    total, greatest, where = x.new_empty(4), x.new_empty(3), x.new_empty(3, dtype=torch.long)
    table, places = x.new_zeros(2, 3, 4), x.new_empty(3, 4, dtype=torch.long)
    torch.sum(x, 0, out=total)
    torch.max(x, 1, out=(greatest, where))
    torch.sort(x, 0, out=(table[0], places))
    torch.div(x, 0.3, rounding_mode="floor", out=table[1])
    return total, greatest, where, table, places


def _foreach(x: Tensor) -> object:
    a, b = x + 1, x.T * 2
    torch._foreach_add_([a, b], 1.5)
    # The second sum reads what the first has written.
    torch._foreach_add_([a, b], [b.T, a.T], alpha=2)
    torch._foreach_addcdiv_([a, b], [x, x.T], [a.exp(), b.exp()], [0.5, 2.0])
    torch._foreach_lerp_([a], [x], 0.25)
    torch._foreach_clamp_min_([b], -1.0)
    return a, b, torch._foreach_norm([a, b], 1), torch._foreach_pow(2, [x]), torch._foreach_neg([a])


def _vmap(x: Tensor) -> object:
    table = torch.vmap(torch.vmap(torch.dot, (None, 0)), (0, None))(x, x.sin())
    turned = torch.vmap(lambda column: (column.exp() / column.sum(), x * 2), 1)(x)
    return table, turned


def _recurrence(x: Tensor) -> object:
    def compose(a: tuple[Tensor, ...], b: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return a[0] * b[0], a[1] * b[0] + b[1]

    return [associative_scan(compose, (x.sigmoid(), x), d, reverse=d == 1) for d in (0, 1)]


def _bits(x: Tensor) -> object:
    y = x * 1
    y.view(torch.int32).bitwise_and_(0x7FFF0000)
    y[1].view(torch.uint8)[3::4] |= 0x80
    return y, x.view(torch.float64).view(torch.int16), (x > 0).view(torch.uint8).view(torch.bool)


def _narrow_dtypes(x: Tensor) -> object:
    names = ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
    scaled = x.flatten()[:, None] * 2.0 ** torch.arange(-12, 5)
    floats = [scaled.to(getattr(torch, f"float8_{name}")) for name in names]
    wide = [(x.abs() * 2e4).to(dtype) for dtype in (torch.uint16, torch.uint32, torch.uint64)]
    return [y.view(torch.uint8) for y in floats], [y.float() for y in floats + wide]


def _complex_in_place(module: torch.nn.Module, x: Tensor) -> object:
    z = torch.complex(x, x.cos()) * 1j + module.w
    z.real[0] = 2
    z.imag.mul_(3)
    z.conj()[1] += 1 - 2j
    z.mH.tensor_split(2)[1].mul_(0.5j)
    torch.view_as_real(z)[2, :, 1].neg_()
    z.unfold(1, 2, 2).imag.add_(1)
    return z, z.sin(), z.float(), torch.view_as_real(z).as_strided((3,), (3,), 1)


def _spectra(x: Tensor) -> object:
    window = torch.hann_window(16)
    spectra = torch.stft(x, 16, 4, window=window, return_complex=True)
    signal = torch.istft(spectra * (1 + 0.5j), 16, 4, window=window)
    return signal, torch.fft.irfft(torch.fft.rfft(x) * 1j), torch.fft.fft(x, dim=0)


def _windows(x: Tensor) -> object:
    makers = (torch.bartlett_window, torch.blackman_window, torch.kaiser_window)
    windows = [make(n, periodic) for make in makers for n in (1, 6) for periodic in (False, True)]
    return x + 1, windows, torch.fft.fftfreq(5, 0.1), torch.fft.rfftfreq(6), torch.range(1, 4, 1.5)


def _declare_opaque(op: Any) -> None:
    """The exporter stops inside these ops, so each gets a twin with the shapes of an example."""

    def shapes(*args: object, **kwargs: object) -> object:
        def example(x: Tensor) -> Tensor:
            return values(*x.shape).abs() if x.is_floating_point() else torch.ones(x.shape).long()

        with unset_fake_temporarily():
            given, named = pytree.tree_map_only(Tensor, example, (args, kwargs))
            results = op(*given, **named)
        return pytree.tree_map(lambda y: torch.empty(y.shape, dtype=y.dtype), results)

    name, _, schema = str(op._schema).replace("aten::", "opaque::").partition("(")
    torch.library.define(name, f"({schema}")
    torch.library.impl(name, "cpu", op)
    torch.library.register_fake(name, shapes)


for _op in (
    aten.ctc_loss.IntList,
    aten.linalg_lstsq.default,
    aten.cov.default,
    aten.corrcoef.default,
):
    _declare_opaque(_op)


def _name_aten(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content.replace(b"torch.ops.opaque.", b"torch.ops.aten."))


def _ctc(x: Tensor) -> object:
    logs, targets = x.log_softmax(2), torch.tensor([[1, 2, 2, 3], [3, 1, 0, 0], [1, 1, 1, 1]])
    loss = partial(torch.ops.opaque.ctc_loss.IntList, logs)
    rows = partial(loss, targets, [7, 5, 6], [4, 2, 4])
    joined = loss(torch.tensor([1, 2, 3, 3, 1]), [7, 7, 4], [2, 3, 0], reduction=2)
    return rows(reduction=0), rows(zero_infinity=True), joined


def _estimates(x: Tensor) -> object:
    opaque, weights = torch.ops.opaque, x[0].abs()
    fits = [opaque.linalg_lstsq(x.T, x.T.sin(), driver=name) for name in ("gelsy", "gelsd", "gels")]
    return fits, opaque.cov(x, aweights=weights, correction=0), opaque.corrcoef(x)


def _matrices(x: Tensor) -> object:
    gram = x.mT @ x + torch.eye(4)
    factor = torch.linalg.cholesky(gram)
    rotation = torch.linalg.matrix_exp(gram.triu(1) - gram.tril(-1))
    return torch.linalg.solve(gram, x.mT), factor.det(), torch.linalg.pinv(x), rotation


def _resized(x: Tensor) -> object:
    image = (x.sigmoid() * 255).byte()
    ways = [(m, a) for m in ("bilinear", "bicubic") for a in (False, True)]
    return [
        F.interpolate(image, s, mode=m, antialias=a) for m, a in ways for s in ((5, 23), (13, 4))
    ]


def _gpu_attention(x: Tensor) -> object:
    """The ops have no kernel for the CPU, so an eager call follows their definitions."""
    query, bias = x[:, :, :3], x[:, :, :3, :5].contiguous()
    if torch.compiler.is_exporting():
        efficient = aten._scaled_dot_product_efficient_attention
        return (
            efficient(query, x, x, bias, False, scale=0.5)[0],
            efficient(query, x, x, None, False, is_causal=True)[0],
            aten._scaled_dot_product_cudnn_attention(query, x, x, bias, False)[0],
            aten._scaled_dot_product_flash_attention(query, x, x, is_causal=True)[0],
        )
    attend = partial(F.scaled_dot_product_attention, query, x, x)
    from_the_end = torch.ones(3, 5, dtype=torch.bool).tril(2)
    return attend(bias, scale=0.5), attend(is_causal=True), attend(bias), attend(from_the_end)


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    x = (values(3, 4),)
    yield Case("outs", _outs, x)
    yield Case("foreach", _foreach, x)
    yield Case("vmap", _vmap, x, [(values(6, 4),)], dynamic=ROWS)
    yield Case("associative_scan", _recurrence, x)
    yield Case("bits", _bits, x)
    yield Case("narrow_dtypes", _narrow_dtypes, x, tolerance=0)
    weight = torch.nn.Parameter(torch.view_as_complex(values(4, 2)))
    yield Case("complex_in_place", Function(_complex_in_place, w=weight), x, tolerance=1e-4)
    yield Case("spectra", _spectra, (values(2, 100),), [(values(5, 100),)], dynamic=ROWS)
    yield Case("windows", _windows, x)
    yield Case("ctc", _ctc, (values(7, 3, 4),), rewrite=_name_aten)
    more = [(values(5, 6, 4),)]
    yield Case("matrices", _matrices, (values(2, 6, 4),), more, dynamic=ROWS, tolerance=1e-4)
    yield Case("estimates", _estimates, x, rewrite=_name_aten)
    yield Case("runs", lambda a: a[0].sign().unique_consecutive(dim=-1) + 1, x)
    yield Case("byte_images", _resized, (values(2, 3, 9, 11),))
    yield Case("gpu_attention", _gpu_attention, (values(2, 2, 5, 8),))
