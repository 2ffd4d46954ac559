// The code of extending.md on kernels and providers.
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "gmock/gmock.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/provider.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::runtime {
namespace {

class LogSumKernel final : public kernels::Kernel {
 public:
  LogSumKernel(int64_t rows, int64_t length) : rows_(rows), length_(length) {}

  void Run(const kernels::RunContext& context) const override {
    const float* x = context.operand<float>(0);
    float* out = context.operand<float>(1);
    const int shares = context.threads.SharesFor(40.0 * rows_ * length_);
    context.threads.ParallelFor(shares, rows_, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t i = begin * length_; i < end * length_; ++i)
        out[i] = i % length_ == 0 ? x[i] : LogAddExp(out[i - 1], x[i]);
    });
  }

  std::string name() const override { return "simd:log_sum"; }

 private:
  static float LogAddExp(float a, float b) {
    return std::max(a, b) + std::log1p(std::exp(a == b ? 0 : -std::abs(a - b)));
  }

  int64_t rows_, length_;
};

bool SumsRows(const Node& call) {
  const Type& x = call.input(0)->type();
  return x.dtype() == DType::kFloat32 && x.rank() > 0 &&
         WrapDim(call.attr("dim").integer(), x.rank()) == x.rank() - 1;
}

Arrays LowerLogSum(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Arrays inputs = lowering.DenseInputs(call), results = lowering.DenseResults(call);
  const int64_t length = results[0].sizes().back(), rows = results[0].layout.numel() / length;
  lowering.plan().Emit(std::make_unique<LogSumKernel>(rows, length), inputs, results);
  return results;
}

ISOTRACE_EARLY const SimdRule kLogSum({"logcumsumexp", SumsRows, LowerLogSum});

TEST(Extending, AFastKernel) {
  const auto sums = [](const List& in) {
    return List{logcumsumexp(in[0], 1), logcumsumexp(in[0], 0)};
  };
  const List inputs = {Random({30, 40})};
  EXPECT_TRUE(BothPathsAgree(sums, inputs));
  EXPECT_THAT(KernelsOf(CompileList(sums, inputs), inputs),
              testing::StartsWith("simd:log_sum simd:fused"));
}

}  // namespace
}  // namespace isotrace::runtime

namespace {

using namespace isotrace;

class Negator final : public KernelProvider {
 public:
  std::string name() const override { return "negator"; }

  bool Takes(const Node& call) const override {
    return call.Calls(prim::neg) && call.input(0)->type().dtype() == DType::kFloat32;
  }

  std::optional<Kernel> Prepare(const Node& call, const kernels::Threads&) const override {
    return Kernel{[count = call.type().numel().value()](const kernels::RunContext& context) {
      const float* x = context.operand<float>(0);
      std::transform(x, x + count, context.operand<float>(1), std::negate());
    }};
  }
};

TEST(Extending, AProvider) {
  const ListFunction negate = [](const List& in) { return List{exp(-in[0])}; };
  const List inputs = {Random({5})};
  const Program program = TraceList(negate, inputs);
  absl::StatusOr<Executable> model = Compile(program, {.providers = {std::make_shared<Negator>()}});
  EXPECT_TRUE(Agree(RunOrThrow(*model, inputs), OnReference(negate, inputs)));
  EXPECT_EQ(KernelsOf(*model, inputs), "negator:neg simd:fused");
}

TEST(Extending, AnOrderOfProviders) {
  const List inputs = {Random({8, 8})};
  const Program program =
      TraceList([](const List& in) { return List{matmul(in[0], in[0])}; }, inputs);
  absl::StatusOr<Executable> model = Compile(program, {.kernels = {"onednn", "simd", "reference"}});
  EXPECT_THAT(KernelsOf(*model, inputs), testing::StartsWith("onednn:"));
}

}  // namespace
