#include "isotrace/ir/range.h"

#include <algorithm>

namespace isotrace {
namespace {

constexpr int64_t kInfinity = Range::kInfinity;

bool IsInfinite(int64_t bound) { return bound >= kInfinity || bound <= -kInfinity; }

int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? -kInfinity : kInfinity;
  return std::max(sum, -kInfinity);
}

int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? -kInfinity : kInfinity;
  return std::max(product, -kInfinity);
}

std::string BoundToString(int64_t bound) {
  if (IsInfinite(bound)) return bound < 0 ? "-inf" : "inf";
  return std::to_string(bound);
}

}  // namespace

std::string Range::ToString() const {
  return "[" + BoundToString(min) + ", " + BoundToString(max) + "]";
}

namespace internal {

Range Intersect(Range a, Range b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

Range AddRanges(Range a, Range b) {
  return {std::min(a.min, b.min) <= -kInfinity ? -kInfinity : SaturatingAdd(a.min, b.min),
          std::max(a.max, b.max) >= kInfinity ? kInfinity : SaturatingAdd(a.max, b.max)};
}

Range MultiplyRanges(Range a, Range b) {
  const auto [min, max] =
      std::minmax({SaturatingMultiply(a.min, b.min), SaturatingMultiply(a.min, b.max),
                   SaturatingMultiply(a.max, b.min), SaturatingMultiply(a.max, b.max)});
  return {min, max};
}

Range FloorDivRanges(Range a, Range b) {
  if (b.min < 0 || b.max < 1) return Range::All();
  const int64_t least_divisor = std::max<int64_t>(b.min, 1);  // Dividing by 0 is an error.
  return {
      a.min <= -kInfinity ? -kInfinity : FloorQuotient(a.min, a.min < 0 ? least_divisor : b.max),
      a.max >= kInfinity ? kInfinity : FloorQuotient(a.max, a.max < 0 ? b.max : least_divisor)};
}

Range ModRanges(Range a, Range b) {
  if (b.min < 0 || b.max < 1) return Range::All();
  const int64_t max = b.max >= kInfinity ? kInfinity : b.max - 1;
  return {0, a.min >= 0 ? std::min(a.max, max) : max};
}

}  // namespace internal
}  // namespace isotrace
