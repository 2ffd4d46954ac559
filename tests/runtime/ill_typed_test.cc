// Programs that would have a kernel read memory as what it is not.
#include <string>

#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

absl::StatusOr<Program> Attention(const std::string& value, const std::string& mask,
                                  const std::string& fill = "-1.0") {
  return Program::Parse(absl::StrCat(
      "graph {\n input q: f32[1, 8]\n input k: f32[16, 8]\n input v: ", value, "\n input m: ", mask,
      "\n y = recognized_attention(q, k, v, m, scale=1.0, fill=", fill, ", safe=false)\n",
      " return (y)\n}\n"));
}

TEST(IllTypedTest, TheRuntimesOwnAttentionChecksItsOperands) {
  EXPECT_ERROR(Attention("f32[16]", "f32[16]"), "at least 2 dimensions");
  EXPECT_ERROR(Attention("f16[16, 4]", "f32[16]"), "dtypes differ");
  for (const char* mask : {"i64[16]", "f16[1, 16]", "u8[1, 16]", "f64[]"})
    EXPECT_ERROR(Attention("f32[16, 4]", mask), "dtypes differ");
  EXPECT_ERROR(Attention("f32[16, 4]", "f32[3, 16]"), "does not broadcast");
  EXPECT_ERROR(Attention("f32[16, 4]", "bool[2, 1, 16]"), "more dimensions");
  EXPECT_ERROR(Attention("f32[16, 4]", "bool[16]", "2.0"), "fill must be negative");

  const Program program = ValueOrThrow(Attention("f32[16, 4]", "bool[16]"));
  const List inputs = {Random({1, 8}), Random({16, 8}), Random({16, 4}), Random({16}) > 0};
  EXPECT_TRUE(Agree(RunOrThrow(ValueOrThrow(Compile(program)), inputs),
                    OnReference([&](const List& in) { return program.Call(in); }, inputs)));
}

TEST(IllTypedTest, ACapturesValueMustHaveItsType) {
  const Tensor weight = ones({64, 64});
  const List inputs = {ones({1, 64})};
  const Program program =
      TraceList([&](const List& in) -> List { return {linear(in[0], weight)}; }, inputs);
  const auto holding = [](const Tensor& value) {
    return [value](Graph& graph) { graph.SetPayload(graph.captures()[0], value); };
  };
  for (const Tensor& wrong :
       {ones({3}), ones({64, 32}), to(weight, DType::kBFloat16), Tensor(), Tensor::Number(1)}) {
    constexpr const char* kCause = "must be f32[64, 64], but is";
    EXPECT_ERROR(program.Edit(holding(wrong)), kCause);
    Graph graph = program.graph().Clone();
    holding(wrong)(graph);
    EXPECT_ERROR(Program::FromGraph(graph.Clone()), kCause);
    EXPECT_ERROR(Compile(Program(std::move(graph), program.argument_structure(),
                                 program.result_structure())),
                 kCause);
  }
  const Program doubled = ValueOrThrow(program.Edit(holding(weight * 2)));
  EXPECT_TRUE(Agree(RunOrThrow(ValueOrThrow(Compile(doubled)), inputs), {full({1, 64}, 128.0)}));
}

}  // namespace
}  // namespace isotrace
