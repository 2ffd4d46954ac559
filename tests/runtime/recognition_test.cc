// Formulas that the compiler must recognise, and near misses that it must not.
#include <cmath>
#include <limits>
#include <numbers>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string KernelsAfterLinear(const std::function<Tensor(const Tensor&)>& activation) {
  const Tensor weight = Random({24, 24}) / 4;
  const ListFunction layer = [&](const List& in) -> List {
    return {activation(linear(in[0], weight))};
  };
  const List inputs = {Random({5, 24})};
  EXPECT_TRUE(BothPathsAgree(layer, inputs));
  return KernelsOf(CompileList(layer, inputs), inputs);
}

TEST(RecognitionTest, SpeltOutActivationsJoinTheProduct) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const std::function<Tensor(const Tensor&)> formulas[] = {
      [&](const Tensor& x) { return 0.5 * x * (1 + tanh(slope * (x + 0.044715 * pow(x, 3.0)))); },
      [&](const Tensor& x) { return x * (tanh(x * slope * (1 + 0.044715 * x * x)) + 1) / 2; },
      [](const Tensor& x) { return x * 0.5 * (1 + erf(x / std::numbers::sqrt2)); },
      [](const Tensor& x) { return sigmoid(x) * x; },
      [](const Tensor& x) { return x * clamp(x + 3, 0, 6) / 6; }};
  for (const auto& formula : formulas) EXPECT_EQ(KernelsAfterLinear(formula), "simd:gemm");
}

TEST(RecognitionTest, OtherConstantsAreNotThoseActivations) {
  const std::function<Tensor(const Tensor&)> formulas[] = {
      [](const Tensor& x) { return x * 0.5 * (1 + erf(x * 0.707)); },
      [](const Tensor& x) { return x * sigmoid(1.702 * x); },
      [](const Tensor& x) { return x * clamp(x + 3, 0, 5) / 6; }};
  for (const auto& formula : formulas)
    EXPECT_EQ(KernelsAfterLinear(formula), "simd:gemm simd:fused");
}

// The inputs are query, key, value, and a bool mask whose second row hides every key.
std::string KernelsOfAttention(const ListFunction& attend, int64_t queries = 20) {
  const Tensor mask = Random({queries, 150}) > -1 && unsqueeze(arange(queries), 1) != 1;
  const List inputs = {Random({2, 4, queries, 16}), Random({2, 4, 150, 16}),
                       Random({2, 4, 150, 16}), mask};
  kernels::ForEachTarget([&] { EXPECT_TRUE(BothPathsAgree(attend, inputs, 1e-5)); });
  return KernelsOf(CompileList(attend, inputs), inputs);
}

Tensor Scores(const List& in) { return matmul(in[0], transpose(in[1], -1, -2)); }

TEST(RecognitionTest, SpeltOutAttentionKeepsWhatItsHiddenRowsGive) {
  const std::function<Tensor(const List&)> forms[] = {
      [](const List& in) { return Scores(in) / 4; },
      [](const List& in) { return masked_fill(Scores(in) * 0.25, !in[3], -kInfinity); },
      [](const List& in) { return where(in[3], Scores(in) / 4, -1e9); },
      [](const List& in) { return where(in[3], 0.0, -kInfinity) + Scores({in[0] / 4, in[1]}); }};
  for (const auto& form : forms) {
    for (const int64_t queries : {2, 20}) {
      const std::string kernels = KernelsOfAttention(
          [&](const List& in) -> List { return {matmul(softmax(form(in), -1), in[2])}; }, queries);
      EXPECT_THAT(kernels, testing::EndsWith("simd:attention"));
      EXPECT_THAT(kernels, Not(HasSubstr("gemm")));
    }
  }
}

TEST(RecognitionTest, PyTorchsDecompositionOfAttentionIsClosedAgain) {
  const auto attend = [](const List& in) -> List {
    const auto product = [](const Tensor& a, const Tensor& b) {
      return unflatten(matmul(flatten(a, 0, 1), flatten(b, 0, 1)), 0, {2, 4});
    };
    const Tensor scores =
        product(in[0] * 0.5, transpose(in[1], 2, 3) * 0.5) + where(in[3], 0.0, -kInfinity);
    const Tensor weights = softmax(scores, -1);
    return {product(where(!any(!(scores == -kInfinity), -1, true), zeros_like(weights), weights),
                    in[2])};
  };
  EXPECT_EQ(KernelsOfAttention(attend), "simd:fused simd:copy simd:attention");
}

TEST(RecognitionTest, OnlyAMaskOfDistancesBecomesAVector) {
  using Positions = const Tensor&;
  const std::pair<bool, std::function<Tensor(Positions, Positions)>> masks[] = {
      {true, [](Positions i, Positions j) { return j <= i + 130; }},
      {true, [](Positions i, Positions j) { return i - j > 3; }},  // The first queries see nothing.
      {true, [](Positions i, Positions j) { return to(j - i, DType::kFloat32) / 64; }},
      {true, [](Positions i, Positions j) { return zeros({i.size(0), j.size(0)}); }},
      {true, [](Positions i, Positions j) { return ones({i.size(0), j.size(0)}, DType::kBool); }},
      {false, [](Positions i, Positions j) { return j + i < 99; }},
      {false, [](Positions i, Positions j) { return j <= 2 * i; }},
      {false, [](Positions i, Positions j) { return j <= i && j > 0; }},
      {false, [](Positions i, Positions j) { return to(j - i + j, DType::kFloat32) / 64; }}};
  for (const auto& [is_short, mask] : masks) {
    const auto attend = [&](const List& in) -> List {
      const Tensor terms = mask(unsqueeze(arange(in[0].size(-2)), 1), arange(in[1].size(-2)));
      return {scaled_dot_product_attention(in[0], in[1], in[2], terms)};
    };
    for (const int64_t queries : {2, 70}) KernelsOfAttention(attend, queries);
    const List inputs = {Random({5, 16}), Random({9, 16}), Random({9, 16})};
    const std::string text = CompileList(attend, inputs).ToString();
    EXPECT_EQ(text.find("distance_attention") != std::string::npos, is_short) << text;
  }
}

TEST(RecognitionTest, WeightsThatAreUsedAgainOrSummedOtherwiseStay) {
  const auto shown = [](const List& in) -> List {
    const Tensor weights = softmax(Scores(in), -1);
    return {matmul(weights, in[2]), weights};
  };
  const auto across = [](const List& in) -> List {
    return {matmul(softmax(Scores(in), -2), in[2])};
  };
  EXPECT_THAT(KernelsOfAttention(shown), Not(HasSubstr("attention")));
  EXPECT_THAT(KernelsOfAttention(across), Not(HasSubstr("attention")));
}

TEST(RecognitionTest, RepeatedHeadsAreNotCopied) {
  const auto attend = [](const List& in) -> List {
    const auto repeat = [](const Tensor& x) {
      return flatten(expand(unsqueeze(slice(x, 1, 0, 2), 2), {-1, -1, 2, -1, -1}), 1, 2);
    };
    const Tensor heads =
        scaled_dot_product_attention(in[0], repeat(in[1]), repeat(in[2]), {}, true);
    return {flatten(transpose(heads, 1, 2), 2)};
  };
  EXPECT_EQ(KernelsOfAttention(attend), "simd:attention");
}

TEST(RecognitionTest, AttentionDoesNotReadPastTheLastVisibleKey) {
  for (const int64_t queries : {1, 30}) {
    const Tensor filled = Random({3, 200, 16}), query = Random({3, queries, 16});
    const Tensor cache = cat({filled, full({3, 300, 16}, NAN)}, 1);
    const Tensor mask = arange(500) <= unsqueeze(arange(200 - queries, 200), 1);
    const auto attend = [](const List& in) -> List {
      return {scaled_dot_product_attention(in[0], in[1], in[1], in[2])};
    };
    EXPECT_TRUE(Agree(attend({query, cache, mask}),
                      OnReference(attend, {query, filled, slice(mask, 1, 0, 200)})));
  }
}

}  // namespace
}  // namespace isotrace
