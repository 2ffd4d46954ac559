// Seeded tensors, and the comparison of fast results with the reference kernels'.
#ifndef ISOTRACE_TESTS_RUNTIME_COMPARE_H_
#define ISOTRACE_TESTS_RUNTIME_COMPARE_H_

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/support/onednn.h"
#include "isotrace/tracer/trace_options.h"

namespace isotrace {

using List = std::vector<Tensor>;
using ListFunction = std::function<List(const List&)>;

// f32 in (-2, 2), with random bits throughout the mantissa.
Tensor Random(const Shape& shape, std::mt19937& random);
Tensor Random(const Shape& shape);

// Each throws on failure. One instantiation of Trace keeps the tests quick to build.
Program TraceList(const ListFunction& function, const List& inputs,
                  const TraceOptions& options = {.mode = TraceMode::kFake});
Executable CompileList(const ListFunction& function, const List& inputs,
                       const CompileOptions& options = {});
List RunOrThrow(const Executable& executable, List inputs);

List OnReference(const ListFunction& function, const List& inputs);

// The types are equal, as are integers, NaNs and infinities. Other elements differ by no more than
// `tolerance` times the tensor's largest finite magnitude, or times 1 if that is larger.
testing::AssertionResult Agree(const List& actual, const List& expected, double tolerance = 2e-6);

// Whether eager and compiled results both agree with the reference kernels'.
testing::AssertionResult BothPathsAgree(const ListFunction& function, const List& inputs,
                                        double tolerance = 2e-6);

// The kernels of one run without their instruction sets, such as "simd:gemm simd:fused".
std::string KernelsOf(const Executable& executable, const List& inputs);

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_RUNTIME_COMPARE_H_
