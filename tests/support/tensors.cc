#include "isotrace/tests/support/tensors.h"

#include <cmath>
#include <random>

#include "isotrace/ir/verifier.h"
#include "isotrace/tests/support/values.h"

namespace isotrace {

std::string ModeName(TraceMode mode) {
  return mode == TraceMode::kReal ? "real" : mode == TraceMode::kFake ? "fake" : "symbolic";
}

Tensor Sample(const Shape& shape, uint32_t seed) {
  std::mt19937 random(seed);
  return Floats(RandomFloats(NumElements(shape).value(), random), shape);
}

Tensor Floats(const std::vector<float>& values) { return Tensor::FromVector(values); }
Tensor Floats(const std::vector<float>& values, const Shape& shape) {
  return Tensor::FromVector(values, shape);
}
Tensor Ints(const std::vector<int64_t>& values) { return Tensor::FromVector(values); }
Tensor Ints(const std::vector<int64_t>& values, const Shape& shape) {
  return Tensor::FromVector(values, shape);
}

testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (!actual.type().Is(expected.type()) || !actual.has_data() || !expected.has_data()) {
    return testing::AssertionFailure() << actual << " is not " << expected;
  }
  for (int64_t i = 0; i < expected.numel().value(); ++i) {
    const Scalar a = actual.ElementAt(i), b = expected.ElementAt(i);
    if (!IsWithin(a, b, tolerance * (1 + std::abs(b.ToDouble())))) {
      return testing::AssertionFailure()
             << "element " << i << " is " << a << ", not " << b << ", in " << actual;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Near(const std::vector<Tensor>& actual,
                              const std::vector<Tensor>& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " tensors are not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto result = Near(actual[i], expected[i], tolerance); !result)
      return result << " (tensor " << i << ")";
  }
  return testing::AssertionSuccess();
}

std::string OpNames(const Graph& graph) {
  std::string names;
  for (const Node& node : graph) {
    if (node.is_call()) names += (names.empty() ? "" : " ") + node.op().name();
  }
  return names;
}

Program Verified(absl::StatusOr<Program> program) {
  ThrowIfError(program.status());
  if (const absl::Status status = Verify(program->graph()); !status.ok())
    Fail(status.message(), "\n", *program);
  return *std::move(program);
}

}  // namespace isotrace
