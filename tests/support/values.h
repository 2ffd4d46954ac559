// Random values that use every bit, and a comparison that loses none.
#ifndef ISOTRACE_TESTS_SUPPORT_VALUES_H_
#define ISOTRACE_TESTS_SUPPORT_VALUES_H_

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "isotrace/ir/type.h"

namespace isotrace {

// In [-1, 1), with random bits throughout the mantissa, so that a kernel that narrows them shows.
// The standard's distributions differ between libraries.
inline double RandomReal(std::mt19937& random) {
  const uint64_t high = random();
  return static_cast<double>(static_cast<int64_t>(high << 32 | random()) >> 11) * 0x1p-52;
}

// In (-bound, bound).
inline std::vector<float> RandomFloats(int64_t count, std::mt19937& random, float bound = 1) {
  std::vector<float> values(count);
  const float most = std::nextafter(bound, 0.0F);
  for (float& value : values) value = static_cast<float>(RandomReal(random) * most);
  return values;
}

// Integers must be equal, and are compared as integers. Reals may differ by `allowed`, and NaN
// matches NaN.
inline bool IsWithin(const Scalar& actual, const Scalar& expected, double allowed) {
  if (!IsFloating(expected.dtype())) return actual.integer().Is(expected.integer());
  const double a = actual.ToDouble(), b = expected.ToDouble();
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         (std::isfinite(b) && std::abs(a - b) <= allowed);
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_VALUES_H_
