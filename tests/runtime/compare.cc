#include "isotrace/tests/runtime/compare.h"

#include <algorithm>
#include <cmath>

#include "isotrace/tests/support/values.h"
#include "isotrace/tracer/reference_backend.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {

Tensor Random(const Shape& shape, std::mt19937& random) {
  return Tensor::FromVector(RandomFloats(NumElements(shape).value(), random, 2), shape);
}

Tensor Random(const Shape& shape) {
  static std::mt19937 random(1);
  return Random(shape, random);
}

Program TraceList(const ListFunction& function, const List& inputs, const TraceOptions& options) {
  return ValueOrThrow(Trace(options, function, inputs));
}

Executable CompileList(const ListFunction& function, const List& inputs,
                       const CompileOptions& options) {
  return ValueOrThrow(Compile(TraceList(function, inputs), options));
}

List RunOrThrow(const Executable& executable, List inputs) {
  return ValueOrThrow(executable.Run(std::move(inputs)));
}

List OnReference(const ListFunction& function, const List& inputs) {
  const BackendScope scope(ReferenceBackend());
  return function(inputs);
}

testing::AssertionResult Agree(const List& actual, const List& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the counts differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const Tensor& a = actual[i];
    const Tensor& b = expected[i];
    if (!a.type().Is(b.type())) {
      return testing::AssertionFailure() << "result " << i << " is " << a << ", not " << b;
    }
    const int64_t count = a.numel().value();
    double scale = 1;
    for (int64_t j = 0; j < count; ++j) {
      const double y = b.ElementAt(j).ToDouble();
      if (std::isfinite(y)) scale = std::max(scale, std::abs(y));
    }
    for (int64_t j = 0; j < count; ++j) {
      const Scalar x = a.ElementAt(j), y = b.ElementAt(j);
      if (IsWithin(x, y, tolerance * scale)) continue;
      return testing::AssertionFailure() << "element " << j << " of result " << i << ", "
                                         << a.type() << ", is " << x << ", not " << y;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult BothPathsAgree(const ListFunction& function, const List& inputs,
                                        double tolerance) {
  const List expected = OnReference(function, inputs);
  testing::AssertionResult eager = Agree(function(inputs), expected, tolerance);
  if (!eager) return eager << " (eager)";
  return Agree(RunOrThrow(CompileList(function, inputs), inputs), expected, tolerance)
         << " (compiled)";
}

std::string KernelsOf(const Executable& executable, const List& inputs) {
  std::string text;
  for (const StepProfile& step : ValueOrThrow(executable.Profile(inputs))) {
    text += text.empty() ? "" : " ";
    text += step.kernel.substr(0, step.kernel.find(':', step.kernel.find(':') + 1));
  }
  return text;
}

}  // namespace isotrace
