#include "isotrace/tracer/ops/fourier.h"

#include <numbers>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// The cosines and sines of 2 pi * row * column / size, already scaled. They are f64.
struct Waves {
  Waves(const SymInt& rows, const SymInt& columns, const SymInt& size, int64_t scale) {
    if (scale < 0 || scale > 2) Fail("the normalization must be 0, 1 or 2, not ", scale);
    if (!Expect(size >= 1)) Fail("it needs a signal of at least one element");
    // Reducing integers first keeps the angles exact.
    const Tensor steps = unsqueeze(arange(rows), 1) * arange(columns) % size;
    const Tensor count = full({}, size, DType::kFloat64);
    const Tensor angle = steps * (2 * std::numbers::pi / count);
    const Tensor factor = pow(count, -0.5 * static_cast<double>(scale));
    cosine = cos(angle) * factor;
    sine = sin(angle) * factor;
  }

  Tensor cosine, sine;
};

// Multiplies dimension `dim` by `matrix`, which is [size, parts, new size, new parts]. A complex
// number has two parts and a real one has one, and `x` has them last.
Tensor Transform(const Tensor& x, int64_t dim, const Tensor& matrix) {
  const Tensor flat = to(flatten(flatten(matrix, 2), 0, 1), x.dtype());
  const Tensor product = matmul(flatten(movedim(x, dim, -2), -2), flat);
  return movedim(unflatten(product, -1, nn::LastSizes(matrix, 2)), -2, dim);
}

Tensor ComplexTransform(Tensor x, const Dims& dims, int64_t scale, bool forward) {
  for (const int64_t dim : dims) {
    const Waves waves(x.size(dim), x.size(dim), x.size(dim), scale);
    const Tensor sine = forward ? -waves.sine : waves.sine;
    x = Transform(x, dim,
                  stack({stack({waves.cosine, sine}, -1), stack({-sine, waves.cosine}, -1)}, 1));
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
  const SymInt size = x.size(dims.back());
  const Waves waves(size, onesided ? size / 2 + 1 : size, size, scale);
  const Tensor matrix = unsqueeze(stack({waves.cosine, -waves.sine}, -1), 1);
  const Tensor spectrum = Transform(unsqueeze(nn::Widen(x), -1), dims.back(), matrix);
  dims.pop_back();
  return to(ComplexTransform(spectrum, dims, scale, true), x.dtype());
}

Tensor C2r(const Tensor& x, const Dims& given, int64_t scale, const SymInt& size) {
  const Tensor pairs = Pairs(x);
  Dims dims = SignalDims(given, x.dim() - 1);
  const int64_t last = dims.back();
  dims.pop_back();
  const SymInt half = size / 2 + 1;
  const Waves waves(half, size, size, scale);
  // Each frequency also stands for its mirror image, unless it is its own.
  const Tensor copies = where(arange(half) * 2 % size == 0, 1, 2);
  const Tensor matrix =
      unsqueeze(stack({waves.cosine, -waves.sine}, 1), -1) * nn::Trailed(copies, 3);
  const Tensor spectrum = ComplexTransform(narrow(pairs, last, 0, half), dims, scale, false);
  return to(squeeze(Transform(spectrum, last, matrix), -1), x.dtype());
}

Tensor Stft(const Tensor& x, int64_t size, int64_t hop, const Tensor& window, int64_t scale,
            bool onesided) {
  if (x.dim() == 0 || window.dim() != 1 || !Expect(window.size(0) <= size))
    Fail("it needs a signal, and a window that is a vector of at most n_fft");
  const SymInt margin = size - window.size(0);
  const Tensor frames =
      unfold(x, -1, size, hop) * constant_pad_nd(window, {margin / 2, margin - margin / 2});
  return transpose(R2c(frames, {-1}, scale, onesided), -2, -3);
}

ISOTRACE_EARLY const CompositeOp
    kC2c("fft_c2c(Tensor self, int[] dim, int normalization, bool forward)", C2c);
ISOTRACE_EARLY const CompositeOp
    kR2c("fft_r2c(Tensor self, int[] dim, int normalization, bool onesided)", R2c);
ISOTRACE_EARLY const CompositeOp
    kC2r("fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size)", C2r);
ISOTRACE_EARLY const CompositeOp kStft(
    "stft(Tensor self, int n_fft, int hop_length, Tensor window, int normalization, bool onesided)",
    Stft);

}  // namespace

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

}  // namespace isotrace
