// What the compiler does with constant weights: folding, merging, narrow formats and convolutions.
#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr;

// The kernels that `function` compiles to, once its results have agreed with the reference's.
std::string CheckedKernels(const ListFunction& function, const List& inputs,
                           const CompileOptions& options = {}, double tolerance = 1e-5) {
  const Executable executable = CompileList(function, inputs, options);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(function, inputs), tolerance))
      << executable.ToString();
  return KernelsOf(executable, inputs);
}

TEST(WeightsTest, BiasBatchNormResidualAndClampAllJoinTheConvolution) {
  const Tensor first = Random({32, 32, 3, 3}) / 8, second = Random({32, 1, 3, 3});
  const Tensor bias = Random({32}), mean = Random({32, 1, 1}), spread = abs(mean) + 1;
  const auto block = [&](const List& in) -> List {
    const Tensor x = relu((conv2d(in[0], first, bias, 2, 1) - mean) / spread * 3 + mean);
    const Tensor y = clamp(conv2d(x, first, bias, 1, 1) * spread + x, 0, 6);
    const Tensor z = conv2d(constant_pad_nd(y, {0, 1, 0, 1}), second, {}, 2, 0, 1, 32);
    const double hidden = -std::numeric_limits<double>::infinity();
    return {max_pool2d(constant_pad_nd(hardswish(z), {1, 2, 0, 1}, hidden), 3, 2)};
  };
  kernels::ForEachTarget([&] {
    EXPECT_EQ(CheckedKernels(block, {Random({1, 32, 32, 32})}, {.threads = 2}),
              "simd:copy simd:convolution simd:winograd simd:depthwise simd:pooling simd:copy");
  });
}

TEST(WeightsTest, AFilterThatIsStoredChannelsLastIsPackedToo) {
  const Tensor stored = Random({32, 3, 3, 32}) / 8;
  const auto convolve = [&](const List& in) -> List {
    const Tensor filter = permute(stored, {0, 3, 1, 2});
    return {conv_transpose2d(conv2d(in[0], filter, {}, 1, 1), filter, {}, 2)};
  };
  EXPECT_THAT(CheckedKernels(convolve, {Random({1, 32, 16, 16})}),
              testing::Not(HasSubstr("onednn")));
}

TEST(WeightsTest, ALoopPacksAViewOfItsWeights) {
  const Tensor stored = Random({2, 256, 256}) / 16;
  const auto recur = [&](const List& in) -> List {
    const Tensor weight = transpose(select(stored, 0, 1), 0, 1);
    const auto step = [&](const Tensor& state, const Tensor& row) {
      return std::pair(tanh(matmul(state, weight) + row), state);
    };
    return {Scan(step, in[0], in[1]).first};
  };
  EXPECT_THAT(CheckedKernels(recur, {Random({1, 256}), Random({3, 1, 256})}),
              testing::Not(HasSubstr("onednn")));
}

TEST(WeightsTest, ABorderOfAnotherValueOrForOneDnnIsMade) {
  const Tensor dense = Random({8, 8, 3, 3}), grouped = Random({8, 4, 3, 3});
  const auto convolve = [&](const List& in) -> List {
    const Tensor ones = constant_pad_nd(constant_pad_nd(in[0], {1, 0}, 1), {0, 0, 0, 2});
    return {conv2d(ones, dense), avg_pool2d(constant_pad_nd(in[0], {2, 0, 1, 1}), 2),
            clamp(conv2d(constant_pad_nd(in[0], {0, 1}), grouped, {}, 1, 0, 1, 2), -1, 1)};
  };
  EXPECT_THAT(CheckedKernels(convolve, {Random({2, 8, 5, 5})}),
              HasSubstr(kHasOneDnn ? "onednn" : "simd"));
}

TEST(WeightsTest, WeightsAndBordersServeAStageAfterTheirOwn) {
  const Tensor half = to(Random({64, 64}) / 8, DType::kBFloat16), filter = Random({4, 4, 3, 3});
  // Too large together to be folded.
  const List parts = {Random({64, 2100}), Random({64, 2100})};
  const auto staged = [&](const List& in) -> List {
    const Tensor weight = to(half, DType::kFloat32), joined = cat(parts, 1);
    const Tensor x = linear(in[0], weight), padded = constant_pad_nd(relu(in[1]), {1, 0, 2, 1});
    const Tensor y = x / item(in[2]);
    return {matmul(linear(y, weight), joined), conv2d(padded, filter)};
  };
  const std::string kernels =
      CheckedKernels(staged, {Random({2, 64}), Random({1, 4, 5, 5}), full({}, 3)});
  EXPECT_THAT(kernels, testing::Not(HasSubstr("reference")));
  EXPECT_THAT(kernels, testing::ContainsRegex("gemm_bf16.*gemm_bf16"));
}

TEST(WeightsTest, ScalesAreNotCombinedIntoZero) {
  const Tensor weight = abs(Random({20, 20})) + 1;
  const auto layer = [&](const List& in) -> List {
    return {matmul(in[0], weight) * 1e-30 * 1e-30};
  };
  EXPECT_TRUE(BothPathsAgree(layer, {full({2, 20}, std::numeric_limits<double>::infinity())}));
}

TEST(WeightsTest, AnInfiniteScaleIsNotDistributedOverTheBias) {
  const Tensor weight = Random({20, 20}), bias = Random({20});
  const auto layer = [&](const List& in) -> List {
    return {linear(in[0], weight, bias) * std::numeric_limits<double>::infinity()};
  };
  EXPECT_EQ(CheckedKernels(layer, {Random({5, 20})}), "simd:gemm simd:fused");
}

TEST(WeightsTest, ProjectionsOfOneInputAreOneProductWithOneCopyOfEachWeight) {
  const List weights = {Random({40, 32}) / 4, Random({20, 32}) / 4, Random({20, 32}) / 4};
  const Tensor bias = Random({20});
  const auto project = [&](const List& in) -> List {
    const Tensor q = linear(in[0], weights[0]) * 0.25;
    const Tensor gate = silu(linear(in[0], weights[1], bias));
    return {sin(q), gate * linear(in[0], weights[2])};
  };
  const List inputs = {Random({2, 5, 32})};
  EXPECT_EQ(CheckedKernels(project, inputs), "simd:gemm simd:fused simd:fused");
  const Executable executable = CompileList(project, inputs);
  RunOrThrow(executable, inputs);
  EXPECT_EQ(executable.statistics().packed_weight_bytes, 80 * 32 * sizeof(float));
  EXPECT_THAT(CheckedKernels(project, inputs, {.disabled = {"pack_weights"}}), HasSubstr("copy"));
}

TEST(WeightsTest, SixteenBitWeightsStayInTheirWidthAndTiedOnesArePackedOnce) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16}) {
    const Tensor table = to(Random({128, 64}) / 8, dtype);
    const auto model = [&](const List& in) -> List {
      const Tensor x = embedding(to(table, DType::kFloat32), in[0]);
      const Tensor y = slice(tanh(linear(x, to(table, DType::kFloat32))), -1, 0, 64);
      return {linear(y, to(table, DType::kFloat32))};
    };
    kernels::ForEachTarget([&] {
      for (const int rows : {1, 3, 20}) {
        const List inputs = {arange(rows)};
        EXPECT_THAT(CheckedKernels(model, inputs), HasSubstr(absl::StrCat("gemm_", dtype)));
        const Executable executable = CompileList(model, inputs);
        RunOrThrow(executable, inputs);
        EXPECT_EQ(executable.statistics().packed_weight_bytes, 128 * 64 * 2);
      }
    });
    const auto whole = [&](const List& in) -> List { return {linear(in[0], table)}; };
    EXPECT_THAT(CheckedKernels(whole, {to(Random({4, 64}), dtype)}, {}, 1e-2), HasSubstr("gemm_"));
  }
}

// Whole numbers up to 127 times a power of two lose nothing, if each group has a 127.
Tensor ExactInInt8(int64_t rows, int64_t columns) {
  std::mt19937 random(rows);
  std::vector<float> values(rows * columns);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int integer = i % columns % 32 == 0 ? 127 : static_cast<int>(random() % 255) - 127;
    values[i] = std::ldexp(static_cast<float>(integer),
                           -8 - static_cast<int>((i / columns + i % columns / 32) % 4));
  }
  return Tensor::FromVector(values, {rows, columns});
}

TEST(WeightsTest, Int8IsExactForWeightsThatItCanHold) {
  for (const auto& [n, k] : {std::pair{32, 33}, {150, 70}, {70, 1100}}) {
    const Tensor gate = ExactInInt8(n, k), up = ExactInInt8(n + 1, k), bias = Random({n});
    const auto layer = [&](const List& in) -> List {
      return {relu(linear(in[0], gate, bias)) + in[1], tanh(linear(in[0], up) / 8)};
    };
    kernels::ForEachTarget([&] {
      for (const int m : {1, 2, 3, 4, 140}) {
        EXPECT_THAT(CheckedKernels(layer, {Random({m, k}), Random({m, n})},
                                   {.threads = 1 + m % 3, .int8_weights = true}),
                    testing::StartsWith("simd:gemm_i8"));
      }
    });
  }
}

TEST(WeightsTest, Int8TakesAboutAByteAWeightAndErrsByHalfAStep) {
  const Tensor weight = Random({128, 256}) / 3;
  const ListFunction layer = [&](const List& in) -> List { return {linear(in[0], weight)}; };
  const List identity = {eye(256)};
  const Executable executable = CompileList(layer, identity, {.int8_weights = true});
  // A step is the largest weight, 2/3, over 127, and rounding the scale adds up to 1/128 of it.
  EXPECT_TRUE(Agree(RunOrThrow(executable, identity), layer(identity), 2.0 / 3 / 127 / 2 * 1.01));
  EXPECT_FALSE(Agree(RunOrThrow(executable, identity), layer(identity), 1e-4));
  EXPECT_EQ(executable.statistics().packed_weight_bytes, 128 * 256 * 34 / 32);
  EXPECT_THAT(Compile(executable.program(), {.int8_weights = true, .disabled = {"pack_weights"}})
                  .status()
                  .message(),
              HasSubstr("int8_weights needs pack_weights"));
}

TEST(WeightsTest, Int8LeavesNarrowMatricesExactHoweverTheyAreMerged) {
  const List inputs = {Random({3, 64})};
  const auto exact_ones = [&](const std::vector<int64_t>& widths) {
    List weights;
    for (const int64_t width : widths) weights.push_back(Random({width, 64}) / 3);
    const ListFunction project = [&](const List& in) {
      List results;
      for (const Tensor& weight : weights) results.push_back(-linear(in[0], weight));
      return results;
    };
    const List actual = RunOrThrow(CompileList(project, inputs, {.int8_weights = true}), inputs);
    const List expected = OnReference(project, inputs);
    std::vector<bool> exact;
    for (size_t i = 0; i < widths.size(); ++i) exact.push_back(Agree({actual[i]}, {expected[i]}));
    return exact;
  };
  EXPECT_THAT(exact_ones({8, 8, 8, 8}), testing::Each(true));
  EXPECT_THAT(exact_ones({1, 64}), testing::ElementsAre(true, false));
  EXPECT_THAT(exact_ones({32, 31, 40, 2}), testing::ElementsAre(false, true, false, true));
}

TEST(WeightsTest, AnExpandedConstantIsNeverMadeWhole) {
  const Tensor column = Random({8, 1});
  const auto wide = [&](int64_t columns) -> ListFunction {
    return [&, columns](const List& in) -> List {
      const Tensor weight = permute(expand(reshape(column, {1, 8}), {columns, 8}), {1, 0});
      return {matmul(in[0], weight) * 2 * 3};
    };
  };
  const List inputs = {Random({1, 8})};
  // Too large to be folded.
  const ListFunction layer = wide(1 << 16);
  const Executable executable = CompileList(layer, inputs);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(layer, inputs)));
  EXPECT_EQ(executable.statistics().packed_weight_bytes, 0);
  EXPECT_NO_THROW(CompileList(wide(int64_t{1} << 34), inputs));
}

TEST(WeightsTest, ManyViewsOfOneConstantArePackedOnlyUpToASmallMultipleOfIt) {
  constexpr int64_t kSide = 1024, kViews = 16;
  const Tensor table = Random({kSide + kViews, kSide}) / 32;
  const auto layers = [&](const List& in) -> List {
    List results;
    for (int64_t i = 0; i < kViews; ++i)
      results.push_back(matmul(in[0], slice(table, 0, i, i + kSide)));
    return results;
  };
  const List inputs = {Random({1, kSide})};
  const Executable executable = CompileList(layers, inputs);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(layers, inputs), 1e-5));
  // Four times the table, and 16 MiB.
  EXPECT_EQ(executable.statistics().packed_weight_bytes, 8 * kSide * kSide * sizeof(float));
}

}  // namespace
}  // namespace isotrace
