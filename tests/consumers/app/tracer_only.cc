// Traces on shapes alone, with no kernel linked.
#include <string>

#include "absl/strings/match.h"
#include "expect.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

using namespace isotrace;

int main() {
  const auto model = [](const Tensor& x) { return softmax(sin(x), -1); };
  const Program program = ValueOrThrow(
      Trace({.mode = TraceMode::kSymbolic}, model, Tensor::Fake(DType::kFloat32, {4, 3})));
  const std::string text = program.ToString();
  Expect(absl::StrContains(text, "softmax(sin, -1"));
  Expect(absl::StrContains(text, "f32[s0, s1]"));
  Expect(ValueOrThrow(ParseGraph(text)).ToString() == text);

  const absl::Status computed = Trace(model, Tensor::FromVector<float>({1, 2})).status();
  Expect(absl::StrContains(computed.message(), "no back end is linked"));
}
