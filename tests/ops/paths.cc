#include "isotrace/tests/ops/paths.h"

#include <string>
#include <utility>

namespace isotrace {

Tensor Bools(const std::vector<int64_t>& values) { return Ints(values) != 0; }

Tensor Counting(const Shape& shape) { return reshape(arange(NumElements(shape)), shape); }

testing::AssertionResult Gives(const ListFunction& f, const List& inputs, const List& expected,
                               double tolerance) {
  const Program traced = TraceList(f, inputs, {.mode = TraceMode::kSymbolic});
  const Program parsed = Verified(Program::Parse(traced.ToString(), traced.captures()));
  for (const auto& [path, results] : {std::pair{"reference", OnReference(f, inputs)},
                                      {"eager", f(inputs)},
                                      {"compiled", RunOrThrow(CompileList(f, inputs), inputs)},
                                      {"symbolic", parsed.Call(inputs)}}) {
    if (testing::AssertionResult near = Near(results, expected, tolerance); !near)
      return near << " (" << path << ")";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult ServesSizes(const ListFunction& f, const std::vector<List>& inputs) {
  const Executable executable =
      ValueOrThrow(Compile(TraceList(f, inputs[0], {.mode = TraceMode::kSymbolic})));
  for (const List& each : inputs) {
    const absl::StatusOr<List> results = executable.Run(each);
    testing::AssertionResult agree = results.ok() ? Agree(*results, OnReference(f, each))
                                                  : testing::AssertionFailure() << results.status();
    if (!agree) return agree << " for " << each[0].type();
  }
  return testing::AssertionSuccess();
}

}  // namespace isotrace
