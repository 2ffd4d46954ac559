// What the tests of the layers share. Their expected values come from running PyTorch 2.14.
#ifndef ISOTRACE_TESTS_TRACER_NN_CHECKS_H_
#define ISOTRACE_TESTS_TRACER_NN_CHECKS_H_

#include <limits>
#include <vector>

#include "isotrace/tests/support/tensors.h"

namespace isotrace {

inline constexpr float kInf = std::numeric_limits<float>::infinity(),
                       kNan = std::numeric_limits<float>::quiet_NaN();

// Irregular values that are easy to make in PyTorch too: sin(1.7 * arange(n) + n).
inline Tensor Wave(const Shape& shape) {
  const SymInt count = NumElements(shape);
  return reshape(sin(arange(count) * 1.7 + count), shape);
}

// To the six digits that the expected values have, with room for rounding in f32.
inline testing::AssertionResult Matches(const Tensor& actual, const Tensor& expected) {
  return Near(actual, expected, 2e-5);
}
inline testing::AssertionResult MatchAll(const std::vector<Tensor>& actual,
                                         const std::vector<Tensor>& expected) {
  return Near(actual, expected, 2e-5);
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_TRACER_NN_CHECKS_H_
