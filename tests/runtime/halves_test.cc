// Programs that compute in bf16 or f16 throughout.
#include <cmath>

#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr, testing::Not;

constexpr DType kF32 = DType::kFloat32;

class HalvesTest : public testing::TestWithParam<DType> {
 protected:
  static Tensor Half(const Tensor& x) { return to(x, GetParam()); }
  // Of the numbers from 1 to 2.
  static double Spacing() { return GetParam() == DType::kBFloat16 ? 0x1p-7 : 0x1p-10; }
};

TEST_P(HalvesTest, ALayerFusesAsItsF32FormDoesAndRoundsOnce) {
  const List weights = {Half(Random({64, 64}) / 8), Half(Random({64})), Half(Random({50, 64}))};
  const auto layer_with = [](const List& w) {
    return [w](const List& in) -> List {
      const Tensor x = layer_norm(embedding(w[2], in[0]), {64}, w[1], w[1]);
      const Tensor heads = transpose(reshape(gelu(linear(x, w[0], w[1])), {1, 9, 2, 32}), 1, 2);
      const Tensor seen = scaled_dot_product_attention(heads, heads, heads);
      return {linear(reshape(transpose(seen, 1, 2), {9, 64}), w[0], w[1]) + x};
    };
  };
  const auto wide = layer_with({to(weights[0], kF32), to(weights[1], kF32), to(weights[2], kF32)});
  const List ids = {arange(9) * 5};
  // With oneDNN, a processor that multiplies bf16 would also round the operands of products.
  const Executable narrow =
      CompileList(layer_with(weights), ids, {.kernels = {"simd", "reference"}});
  EXPECT_TRUE(
      Agree({to(RunOrThrow(narrow, ids)[0], kF32)}, OnReference(wide, ids), Spacing() / 2 + 1e-5));
  const std::string gemm = GetParam() == DType::kBFloat16 ? "simd:gemm_bf16" : "simd:gemm_f16";
  EXPECT_THAT(KernelsOf(narrow, ids),
              testing::EndsWith(gemm + " simd:attention " + gemm + " simd:fused"));
}

TEST(Bf16Test, AProgramThatMultipliesOnlyBf16ComputesInItUnasked) {
  SKIP_WITHOUT_ONEDNN();
  const Tensor weight = to(Random({64, 64}), DType::kBFloat16);
  const Tensor bias = select(weight, 0, 0);
  const auto layer = [&](const List& in) -> List {
    return {linear(in[0], weight), linear(-in[0], weight, bias)};
  };
  const List x = {to(Random({9, 64}), DType::kBFloat16)};
  const Executable executable = CompileList(layer, x);
  EXPECT_TRUE(Agree(RunOrThrow(executable, x), OnReference(layer, x), 0x1p-7));
  EXPECT_EQ(KernelsOf(executable, x),
            KernelsOf(CompileList(layer, x, {.compute = CompileOptions::Compute::kBFloat16}), x));
}

TEST_P(HalvesTest, ARoundingThatTheProgramAsksForStays) {
  const auto round_trip = [](const List& in) -> List {
    return {to(Half(in[0]), kF32), to(transpose(Half(in[0] * 2), 0, 1), kF32), in[0] - Half(in[0]),
            to(Half(softmax(in[0], -1)), kF32) * 0 + Half(in[0] * 4) * 2};
  };
  EXPECT_TRUE(BothPathsAgree(round_trip, {Random({7, 40})}, 0));
}

TEST_P(HalvesTest, ComparisonsAndStepsSeeRoundedValues) {
  const auto compare = [](const List& in) -> List {
    const Tensor x = in[0] * 3;
    return {x == in[1], floor(x), to(x, DType::kInt32), argmax(x, 1)};
  };
  const Tensor x = Half(Random({20, 50}) * 100);
  EXPECT_TRUE(BothPathsAgree(compare, {x, x * 3}, 0));
}

TEST_P(HalvesTest, EveryCallRoundsWithoutTheOptimisation) {
  const auto chain = [](const List& in) -> List { return {in[0] + 1000 - 1000}; };
  const List x = {Half(Random({100}))};
  EXPECT_TRUE(Agree(RunOrThrow(CompileList(chain, x, {.disabled = {"keep_f32"}}), x),
                    OnReference(chain, x), 0));
  EXPECT_TRUE(Agree(RunOrThrow(CompileList(chain, x), x), x, Spacing()));
}

TEST_P(HalvesTest, ACacheIsStoredNarrowAndWidenedBeforeItsHeadsAreRepeated) {
  const auto step = [](const List& in) -> List {
    const Tensor cache = index_copy(in[0], 2, in[2], in[1] * 2);
    const Tensor keys = reshape(expand(unsqueeze(cache, 2), {1, 2, 3, 16, 8}), {1, 6, 16, 8});
    return {scaled_dot_product_attention(in[3], keys, keys), cache};
  };
  const List in = {Half(Random({1, 2, 16, 8})), Half(Random({1, 2, 1, 8})), arange(1) + 3,
                   Half(Random({1, 6, 1, 8}))};
  const Executable executable = CompileList(step, in);
  EXPECT_TRUE(Agree(RunOrThrow(executable, in), OnReference(step, in), Spacing()));
  EXPECT_THAT(executable.ToString(), Not(HasSubstr("f32[1, 6, 16, 8]")));
  EXPECT_THAT(executable.ToString(), HasSubstr("f32[1, 2, 3, 16, 8]"));
}

INSTANTIATE_TEST_SUITE_P(Both, HalvesTest, testing::Values(DType::kBFloat16, DType::kFloat16));

}  // namespace
}  // namespace isotrace
