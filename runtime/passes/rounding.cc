#include "isotrace/runtime/passes/rounding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/types/span.h"
#include "isotrace/ir/base/mapped_pages.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::runtime {
namespace {

using Weights = absl::Span<const float>;

// The bits of an f32 that a bf16 lacks.
constexpr uint32_t kDropped = 0xffff;

float ToBf16(float x, uint32_t bias) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + bias) & ~kDropped);
}

float Inverse(float scale) { return std::isnormal(scale) ? 1 / scale : 0; }

// Adding 1.5 * 2^23 leaves no bits for a fraction. Unlike nearbyint, it is vectorised everywhere.
float Nearest(float x, float low, float high) {
  constexpr float kWhole = 12582912;
  const float above = x > low ? x : low;
  return ((above < high ? above : high) + kWhole) - kWhole;
}

// The weight of the greatest magnitude, or NaN if there is one.
float Extreme(Weights weights) {
  int32_t greatest = 0;
  for (const float x : weights) greatest = std::max(greatest, std::bit_cast<int32_t>(std::abs(x)));
  const auto magnitude = std::bit_cast<float>(greatest);
  return std::ranges::count(weights, magnitude) > 0 ? magnitude : -magnitude;
}

// The sign of the scale puts the extreme weight on the longer side of -8 to 7. Steps near its
// eighth are tried, and the integers that fit best give the scale by least squares. Large weights
// count for more, since a model suffers most when those are clipped.
float FourBitScale(Weights weights, float extreme) {
  constexpr size_t kTries = 16;
  std::array<float, kTries> inverses, products = {}, squares = {};
  for (size_t i = 0; i < kTries; ++i) inverses[i] = -(6.8F + 0.15F * static_cast<float>(i));
  const float unit = Inverse(extreme);
  for (const float weight : weights) {
    const float x = weight * unit, importance = std::abs(x) + 0.25F;
    for (size_t i = 0; i < kTries; ++i) {
      const float integer = Nearest(x * inverses[i], -8, 7);
      products[i] += importance * integer * x;
      squares[i] += importance * integer * integer;
    }
  }
  float best = 0, scale = 0;
  for (size_t i = 0; i < kTries; ++i) {
    // The squared error is less by this.
    const float explained = squares[i] > 0 ? products[i] * products[i] / squares[i] : 0;
    if (explained <= best) continue;
    best = explained;
    scale = products[i] / squares[i];
  }
  return ToBf16(scale * extreme, kDropped / 2);
}

// Gives the scale.
float RoundGroup(Weights weights, int bits, int8_t* out) {
  const float extreme = Extreme(weights);
  if (!std::isfinite(extreme)) return extreme;
  if (bits == 8) {
    // Rounded up, so that nothing is clipped.
    const float scale = ToBf16(std::abs(extreme) / 127, kDropped), inverse = Inverse(scale);
    for (const float x : weights) *out++ = static_cast<int8_t>(Nearest(x * inverse, -127, 127));
    return scale;
  }
  const float scale = FourBitScale(weights, extreme), inverse = Inverse(scale);
  const auto half = [&](size_t i) {
    return static_cast<int>(Nearest(weights[i] * inverse, -8, 7));
  };
  for (size_t i = 0; i < weights.size(); i += 2)
    *out++ = static_cast<int8_t>(half(i + 1) * 16 + (half(i) & 15));
  return scale;
}

}  // namespace

std::optional<RoundedRows> RoundRows(const Tensor& matrix, int64_t group, int bits) {
  // So much is widened at a time.
  constexpr int64_t kChunk = 1 << 18;
  const int64_t rows = matrix.size(0).value(), columns = matrix.size(1).value();
  RoundedRows rounded = {Tensor::Uninitialized(Type(DType::kInt8, {rows, columns * bits / 8})),
                         Tensor::Uninitialized(Type(DType::kBFloat16, {rows, columns / group}))};
  auto* values = static_cast<int8_t*>(rounded.values.mutable_data());
  auto* scales = static_cast<uint16_t*>(rounded.scale.mutable_data());
  const int64_t step = std::max<int64_t>(1, kChunk / columns);
  for (int64_t row = 0; row < rows; row += step) {
    ThrowIfStopped();
    const int64_t count = std::min(step, rows - row);
    const Tensor chunk = to(narrow(matrix, 0, row, count), DType::kFloat32);
    const auto* weights = static_cast<const float*>(chunk.data());
    for (int64_t i = 0; i < count * columns; i += group, values += group * bits / 8) {
      const float scale = RoundGroup({weights + i, static_cast<size_t>(group)}, bits, values);
      if (!std::isfinite(scale)) return std::nullopt;
      *scales++ = std::bit_cast<uint32_t>(scale) >> 16;
    }
  }
  internal::ReleaseMappedPages(matrix.data(), ByteCount(matrix.type()));
  return rounded;
}

}  // namespace isotrace::runtime
