// The code of extending.md on kernels and providers.
#include <algorithm>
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

class RecurrenceKernel final : public kernels::Kernel {
 public:
  RecurrenceKernel(int64_t rows, int64_t length) : rows_(rows), length_(length) {}

  void Run(const kernels::RunContext& context) const override {
    const float *factors = context.operand<float>(0), *terms = context.operand<float>(1);
    float* out = context.operand<float>(2);
    const int shares = context.threads.SharesFor(4.0 * rows_ * length_);
    context.threads.ParallelFor(shares, rows_, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t i = begin * length_; i < end * length_; ++i)
        out[i] = i % length_ == 0 ? terms[i] : factors[i] * out[i - 1] + terms[i];
    });
  }

  std::string name() const override { return "simd:recurrence"; }

 private:
  int64_t rows_, length_;
};

Arrays LowerRecurrence(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const int64_t rank = call.type().rank();
  if (WrapDim(call.attr("dim").integer(), rank) != rank - 1) return {};  // It declines.
  const Arrays inputs = lowering.DenseInputs(call), results = lowering.DenseResults(call);
  const int64_t length = results[0].sizes().back(), rows = results[0].layout.numel() / length;
  lowering.plan().Emit(std::make_unique<RecurrenceKernel>(rows, length), inputs, results);
  return results;
}

ISOTRACE_EARLY const SimdRule kRecurrence({"linear_recurrence", TakesF32, LowerRecurrence});

TEST(Extending, AFastKernel) {
  const auto products = [](const List& in) { return List{cumprod(in[0], 1), cumprod(in[0], 0)}; };
  const List inputs = {Random({30, 40})};
  EXPECT_TRUE(BothPathsAgree(products, inputs));
  EXPECT_THAT(KernelsOf(CompileList(products, inputs), inputs),
              testing::AllOf(testing::HasSubstr("simd:recurrence"),
                             testing::HasSubstr("reference:linear_recurrence")));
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
