#include "isotrace/tracer/ops/fourier.h"

#include <cmath>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/ops/nn/windows.h"

namespace isotrace {
namespace {

// Moves nothing if it need not.
Tensor Moved(const Tensor& x, int64_t from, int64_t to) {
  return WrapDim(from, x.dim()) == WrapDim(to, x.dim()) ? x : movedim(x, from, to);
}

Tensor Normalized(const Tensor& x, const SymInt& size, int64_t scale) {
  if (scale < 0 || scale > 2) Fail("the normalization must be 0, 1 or 2, not ", scale);
  if (scale == 0) return x;
  const double power = -0.5 * static_cast<double>(scale);
  return size.is_constant() ? x * std::pow(static_cast<double>(size.value()), power)
                            : x * pow(full({}, size, x.dtype()), power);
}

Tensor ComplexTransform(Tensor x, const Dims& dims, int64_t scale, bool forward) {
  for (const int64_t dim : dims) {
    const SymInt size = x.size(dim);
    x = Moved(Normalized(Apply(prim::dft, Moved(x, dim, -2), size, forward, false), size, scale),
              -2, dim);
  }
  return x;
}

// Counted from the front, and in their order.
Dims SignalDims(Dims dims, int64_t rank) {
  if (WrapDims(dims, rank).empty()) Fail("it needs a dimension to transform");
  for (int64_t& dim : dims) dim = WrapDim(dim, rank);
  return dims;
}

Tensor Pairs(const Tensor& x) {
  if (x.dim() == 0 || !Expect(x.size(-1) == 2)) Fail("the last dimension must hold pairs");
  return nn::Widen(x);
}

Tensor C2c(const Tensor& x, const Dims& dims, int64_t scale, bool forward) {
  const Tensor pairs = Pairs(x);
  return dims.empty() ? x
                      : to(ComplexTransform(pairs, SignalDims(dims, x.dim() - 1), scale, forward),
                           x.dtype());
}

Tensor R2c(const Tensor& x, const Dims& given, int64_t scale, bool onesided) {
  Dims dims = SignalDims(given, x.dim());
  if (!onesided) return C2c(stack({x, zeros_like(x)}, -1), dims, scale, true);
  const int64_t last = dims.back();
  dims.pop_back();
  const SymInt size = x.size(last);
  const Tensor half = Apply(prim::dft, Moved(nn::Widen(x), last, -1), size, true, true);
  return to(ComplexTransform(Moved(Normalized(half, size, scale), -2, last), dims, scale, true),
            x.dtype());
}

Tensor C2r(const Tensor& x, const Dims& given, int64_t scale, const SymInt& size) {
  const Tensor pairs = Pairs(x);
  Dims dims = SignalDims(given, x.dim() - 1);
  const int64_t last = dims.back();
  dims.pop_back();
  const Tensor half = ComplexTransform(narrow(pairs, last, 0, size / 2 + 1), dims, scale, false);
  const Tensor signal = Apply(prim::dft, Moved(half, last, -2), size, false, true);
  return to(Moved(Normalized(signal, size, scale), -1, last), x.dtype());
}

Tensor Centred(const Tensor& window, int64_t size) {
  if (window.dim() != 1 || !Expect(window.size(0) <= size))
    Fail("the window must be a vector of at most n_fft");
  const SymInt margin = size - window.size(0);
  return constant_pad_nd(window, {margin / 2, margin - margin / 2});
}

Tensor Stft(const Tensor& x, int64_t size, int64_t hop, const Tensor& window, int64_t scale,
            bool onesided) {
  if (x.dim() == 0) Fail("the signal needs a dimension");
  const Tensor frames = unfold(x, -1, size, hop) * Centred(window, size);
  if (!IsComplex(frames.dtype())) return transpose(R2c(frames, {-1}, scale, onesided), -2, -3);
  if (onesided) Fail("the spectrum of a complex signal cannot be onesided");
  return transpose(C2c(view_as_real(frames), {-1}, scale, true), -2, -3);
}

// The frames overlap and add, and so do the squares of the window that they are divided by.
Tensor Istft(const Tensor& spectra, int64_t size, int64_t hop, const Tensor& given, int64_t scale,
             bool onesided, int64_t start, const std::optional<SymInt>& length) {
  if (spectra.dim() < 3) Fail("the spectra must be [..., frequencies, frames] pairs");
  if (hop < 1 || hop > size || start < 0)
    Fail("it needs a hop from 1 to n_fft, and a start from 0 on");
  ExpectEqual(spectra.size(-3), onesided ? size / 2 + 1 : size,
              "the frequencies and those of n_fft");
  const Tensor rows = transpose(spectra, -2, -3), window = Centred(given, size);
  const Tensor frames =
      onesided ? C2r(rows, {-1}, scale, size) : view_as_complex(C2c(rows, {-1}, scale, false));
  const SymInt count = spectra.size(-2), whole = (count - 1) * hop + size;
  const nn::Windows windows = nn::Windows::Sliding(count, size, hop, 1, 0);
  const auto added = [&](const Tensor& x) {
    return slice(windows.Spread(x, -1, whole), -1, start, length ? start + *length : whole);
  };
  Tensor weights = added(expand(window * window, {count, size}));
  weights = internal::Checked(weights, abs(weights) >= 1e-11,
                              "the windows of istft leave a gap in the signal");
  const Tensor signal = added(frames * window) / weights;
  return length ? constant_pad_nd(signal, {0, *length - signal.size(-1)}) : signal;
}

ISOTRACE_EARLY const CompositeOp kIstft(
    "iso::istft(Tensor self, int n_fft, int hop_length, Tensor window, int normalization, bool "
    "onesided, int start, SymInt? length)",
    Istft);
ISOTRACE_EARLY const CompositeOp
    kC2c("fft_c2c(Tensor self, int[] dim, int normalization, bool forward)", C2c);
ISOTRACE_EARLY const CompositeOp
    kR2c("fft_r2c(Tensor self, int[] dim, int normalization, bool onesided)", R2c);
ISOTRACE_EARLY const CompositeOp
    kC2r("fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size)", C2r);
ISOTRACE_EARLY const CompositeOp kStft(
    "stft(Tensor self, int n_fft, int hop_length, Tensor window, int normalization, bool onesided)",
    Stft);

// A signal of any dtype, as pairs or as floats.
Operand AsPairs(const Operand& x) {
  return {view_as_real({to(x, ComplexDType(x.dtype())), x.source()}), x.source()};
}
Operand AsFloats(const Operand& x) {
  return {to(x, IsComplex(x.dtype()) ? x.dtype() : RealDType(ComplexDType(x.dtype()))), x.source()};
}

}  // namespace

Tensor fft(const Operand& x, const DimList& dims, FftScale scale) {
  return view_as_complex({fft_c2c(AsPairs(x), dims, scale, true), x.source()});
}
Tensor ifft(const Operand& x, const DimList& dims, FftScale scale) {
  return view_as_complex({fft_c2c(AsPairs(x), dims, scale, false), x.source()});
}
Tensor rfft(const Operand& x, const DimList& dims, FftScale scale) {
  return view_as_complex({fft_r2c(AsFloats(x), dims, scale), x.source()});
}
Tensor irfft(const Operand& x, const SymInt& last_size, const DimList& dims, FftScale scale) {
  return fft_c2r(AsPairs(x), dims, scale, last_size);
}

Tensor fft_c2c(const Operand& x, const DimList& dims, FftScale scale, bool forward) {
  return Apply(kC2c, x, dims, static_cast<int64_t>(scale), forward);
}

Tensor fft_r2c(const Operand& x, const DimList& dims, FftScale scale, bool onesided) {
  return Apply(kR2c, x, dims, static_cast<int64_t>(scale), onesided);
}

Tensor fft_c2r(const Operand& x, const DimList& dims, FftScale scale, const SymInt& last_size) {
  return Apply(kC2r, x, dims, static_cast<int64_t>(scale), last_size);
}

Tensor stft(const Operand& x, int64_t n_fft, int64_t hop_length, const Operand& window,
            FftScale scale, bool onesided) {
  return Apply(kStft, x, n_fft, hop_length, window, static_cast<int64_t>(scale), onesided);
}

Tensor istft(const Operand& spectra, int64_t n_fft, int64_t hop_length, const Operand& window,
             FftScale scale, bool onesided, int64_t start, const std::optional<SymInt>& length) {
  return Apply(kIstft, spectra, n_fft, hop_length, window, static_cast<int64_t>(scale), onesided,
               start, length);
}

}  // namespace isotrace
