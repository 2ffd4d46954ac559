// Fourier transforms. A signal has a last dimension of 1 if it is real, and of 2 if it is complex.
#include <numbers>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/tracer/ops/fourier.h"

namespace isotrace::onnx {
namespace {

// Cut, or padded with zeros.
Tensor Fitted(const Tensor& x, int64_t dim, const SymInt& size) {
  if (size.Is(x.size(dim))) return x;
  Shape amounts(2 * (x.dim() - dim), 0);
  amounts.back() = size - x.size(dim);
  return constant_pad_nd(x, amounts);
}

Tensor Transform(const Tensor& signal, int64_t dim, const std::optional<SymInt>& length,
                 bool inverse, bool onesided) {
  const Tensor pairs = Fitted(signal, signal.dim() - 1, 2);
  if (inverse && onesided) {
    const SymInt size = length.value_or(2 * (signal.size(dim) - 1));
    return unsqueeze(fft_c2r(Fitted(pairs, dim, size / 2 + 1), dim, FftScale::kBySize, size), -1);
  }
  const SymInt size = length.value_or(signal.size(dim));
  if (!inverse && signal.size(-1).Is(1))
    return fft_r2c(select(Fitted(signal, dim, size), -1, 0), dim, FftScale::kNone, onesided);
  const Tensor spectrum = fft_c2c(Fitted(pairs, dim, size), dim,
                                  inverse ? FftScale::kBySize : FftScale::kNone, !inverse);
  return onesided ? narrow(spectrum, dim, 0, size / 2 + 1) : spectrum;
}

Tensor Dft(const Call& c, const Tensor& x) {
  const bool inverse = c.flag("inverse"), onesided = c.flag("onesided");
  const std::optional<SymInt> length =
      c.has_input(1) ? std::optional(c.size(1, {1})) : std::nullopt;
  const Tensor given =
      c.has_input(2) ? c[2] : full({}, c.integer("axis", c.version() < 20 ? 1 : -2));
  const Tensor axis = where(given < 0, given + x.dim(), given);
  if (const std::optional<Dims> known = c.known().FindIntegers(axis))
    return Transform(x, WrapDim(known->at(0), x.dim() - 1), length, inverse, onesided);
  // AlongAxis lets one size change, so each part of the result comes by itself.
  const int64_t parts = x.size(-1).value();
  std::vector<Tensor> results;
  for (int64_t part = 0; part < (inverse && onesided ? 1 : 2); ++part) {
    const Tensor y = AlongAxis(c, x, axis, [&](const Tensor& view, int64_t dim) {
      const Tensor z = select(Transform(unflatten(view, 2, {view.size(2) / parts, parts}), dim,
                                        length, inverse, onesided),
                              -1, part);
      return repeat_interleave(z, parts, 2);
    });
    results.push_back(select(y, -1, 0));
  }
  return stack(results, -1);
}

// Frames up to this length are multiplied by the transform's matrix. Vocoders use such, and take
// atan(imaginary / real), which is NaN on the exact zeros that an FFT gives for a steady signal.
constexpr int64_t kMostDirect = 64;

Result ShortTimeTransform(const Call& c) {
  const Tensor signal = c[0].dim() == 2 ? unsqueeze(c[0], 2) : WithRank(c[0], 3);
  const SymInt step = c.size(1, {1}), length = c.has_input(2)   ? c[2].size(0)
                                               : c.has_input(3) ? c.size(3, {1})
                                                                : signal.size(1);
  const SymInt count = (signal.size(1) - length) / step + 1;
  Tensor frames = unflatten(
      index_select(signal, 1, flatten(unsqueeze(arange(count) * step, 1) + arange(length))), 1,
      {count, length});
  if (c.has_input(2)) frames *= unsqueeze(c[2], 1);
  const bool onesided = c.flag("onesided", true);
  if (!frames.size(3).Is(1) || !IsKnown(length <= kMostDirect))
    return Transform(frames, 2, {}, false, onesided);
  const Tensor angles =
      outer(arange(length, DType::kFloat64), arange(onesided ? length / 2 + 1 : length)) *
      (-2 * std::numbers::pi) / length;
  const Tensor basis = to(stack({cos(angles), sin(angles)}, 2), frames.dtype());
  return unflatten(matmul(select(frames, 3, 0), flatten(basis, 1)), 2, {basis.size(1), 2});
}

// Triangles whose corners are evenly spaced in mels, and rounded down to bins.
Result MelWeights(const Call& c) {
  const SymInt count = c.size(0, {}), length = c.size(1, {});
  const auto mels = [&](size_t input) { return log10(to(c[input], DType::kFloat64) / 700 + 1); };
  const Tensor hertz =
      (pow(10, arange(count + 2, DType::kFloat64) * (mels(4) - mels(3)) / (count + 2) + mels(3)) -
       1) *
      700;
  const Tensor corners = floor(hertz * (length + 1) / c[2]),
               bins = unsqueeze(arange(length / 2 + 1), 1);
  const Tensor low = narrow(corners, 0, 0, count), peak = narrow(corners, 0, 1, count),
               high = narrow(corners, 0, 2, count);
  const Tensor slope =
      where(bins < peak, (bins - low) / (peak - low), (high - bins) / (high - peak));
  return to(where(bins == peak, 1, where(bins > low && bins < high, slope, 0)),
            c.dtype("output_datatype", DType::kFloat32));
}

const Family kSignals = {
    // In f64, since the standard wants a coefficient that is 0 to be so within 1e-7.
    {"DFT",
     [](const Call& c) -> Result {
       return to(Dft(c, to(WithLeastRank(c[0], 2), DType::kFloat64)), c[0].dtype());
     }},
    {"MelWeightMatrix", MelWeights},
    {"STFT", ShortTimeTransform},
};

}  // namespace
}  // namespace isotrace::onnx
