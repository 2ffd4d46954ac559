// Making and comparing tensors and programs in tests. Nothing here needs a back end.
#ifndef ISOTRACE_TESTS_SUPPORT_TENSORS_H_
#define ISOTRACE_TESTS_SUPPORT_TENSORS_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {

inline constexpr std::array<TraceMode, 3> kTraceModes = {TraceMode::kReal, TraceMode::kFake,
                                                         TraceMode::kSymbolic};
std::string ModeName(TraceMode mode);

// Seeded f32 values in (-1, 1).
Tensor Sample(const Shape& shape, uint32_t seed = 0);
Tensor Floats(const std::vector<float>& values);
Tensor Floats(const std::vector<float>& values, const Shape& shape);
Tensor Ints(const std::vector<int64_t>& values);
Tensor Ints(const std::vector<int64_t>& values, const Shape& shape);

// Equal types and integers, and reals within tolerance * (1 + |expected|). NaN matches NaN.
testing::AssertionResult Near(const Tensor& actual, const Tensor& expected,
                              double tolerance = 1e-6);
testing::AssertionResult Near(const std::vector<Tensor>& actual,
                              const std::vector<Tensor>& expected, double tolerance = 1e-6);

// The ops of the calls in order, with spaces between them.
std::string OpNames(const Graph& graph);
inline std::string OpNames(const Program& program) { return OpNames(program.graph()); }

// Each throws on an error, or on a graph that does not verify.
Program Verified(absl::StatusOr<Program> program);

template <typename F, typename... Arguments>
Program Traced(const TraceOptions& options, F&& function, const Arguments&... arguments) {
  return Verified(Trace(options, std::forward<F>(function), arguments...));
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_TENSORS_H_
