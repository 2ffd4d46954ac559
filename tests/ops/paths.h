// Checks op functions in every way that they can run.
#ifndef ISOTRACE_TESTS_OPS_PATHS_H_
#define ISOTRACE_TESTS_OPS_PATHS_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {

using In = const List&;

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();

// From zeros and ones.
Tensor Bools(const std::vector<int64_t>& values);
// i64 0, 1, ... in row-major order.
Tensor Counting(const Shape& shape);

// Whether `f` gives `expected` on the reference kernels, on the fast eager ones, compiled, and as a
// symbolic trace that is printed and parsed. The tolerance is that of Near.
testing::AssertionResult Gives(const ListFunction& f, const List& inputs, const List& expected,
                               double tolerance = 1e-6);

// Whether a symbolic trace of `f` on the first inputs, once compiled, agrees with the reference
// kernels on each of the others.
testing::AssertionResult ServesSizes(const ListFunction& f, const std::vector<List>& inputs);

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_OPS_PATHS_H_
