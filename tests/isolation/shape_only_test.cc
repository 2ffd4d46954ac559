// Fake and symbolic traces. This program links no kernel.
#include "isotrace/tests/isolation/nesting.h"

namespace isotrace {
namespace {

const auto kShapeOnly = testing::Values(TraceMode::kFake, TraceMode::kSymbolic);
INSTANTIATE_TEST_SUITE_P(ShapeOnly, Nesting, testing::Combine(kShapeOnly, kShapeOnly, kShapeOnly),
                         NestingName);

TEST(WithoutKernels, ComputingNamesTheTargetToAdd) {
  EXPECT_FAILS(sin(Sample({2})), "no back end", "//runtime", "//tracer:reference_backend");
  EXPECT_ERROR(Trace([](const Tensor& x) { return sin(x); }, Sample({2})), "no back end");
}

TEST(WithoutKernels, ARealTraceOfAnInterceptedSymbolicCallLeavesSixRows) {
  std::string inner;
  Intercept<FunctionMode> mode(
      "expand", [&](const OpCall& call) { inner = Verified(TraceCall(call)).ToString(); });
  const ModeScope scope(mode);
  const auto function = [](const Tensor& a, const Tensor& b) {
    return expand(b, {1, a.size(0), b.size(-1)});
  };
  const Program outer = Traced({.mode = TraceMode::kSymbolic, .names = {"a", "b"}}, function,
                               Sample({3, 4}), Sample({4}));
  EXPECT_EQ(outer.ToTable(),
            "opcode         name        target    args                            kwargs\n"
            "-------------  ----------  --------  ------------------------------  ------\n"
            "placeholder    a           a         ()                              {}\n"
            "placeholder    b           b         ()                              {}\n"
            "call_function  sym_size    sym_size  (a, 0)                          {}\n"
            "call_function  sym_size_1  sym_size  (b, 0)                          {}\n"
            "call_function  expand      expand    (b, [1, sym_size, sym_size_1])  {}\n"
            "output         output      output    (expand,)                       {}\n");
  EXPECT_EQ(inner, R"(graph {
  input self: f32[s0]
  input size: number[s1]
  input size_1: number[s0]
  sym_size = sym_size(self, 0) : number[s0]
  expand = expand(self, [1, size, sym_size]) : f32[1, s1, s0]
  return (expand)
}
)");
}

}  // namespace
}  // namespace isotrace
