// Pointwise ops at their edges. Values that are not evident are PyTorch's, or the C library's.
#include <cmath>
#include <utility>

#include "isotrace/tests/ops/paths.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

TEST(Pointwise, RoundsTiesToEvenAndLeavesLargeValuesAlone) {
  const Tensor x = Floats({0.5, 1.5, -2.5, 0.49999997, -1.7, 8388609, -kInf, kNan});
  EXPECT_TRUE(Gives([](In in) { return List{round(in[0]), trunc(in[0]), frac(in[0])}; }, {x},
                    {Floats({0, 2, -2, 0, -2, 8388609, -kInf, kNan}),
                     Floats({0, 1, -2, 0, -1, 8388609, -kInf, kNan}),
                     Floats({0.5, 0.5, -0.5, 0.49999997, -1.7F + 1, 0, kNan, kNan})},
                    0));
  EXPECT_TRUE(Gives(
      [](In in) { return List{round(in[0], 1), round(in[0], -2), round(in[1]), trunc(in[1])}; },
      {Floats({1.26, 250}), Ints({kGreatest})},
      {Floats({1.3, 250}), Floats({0, 200}), Ints({kGreatest}), Ints({kGreatest})}));
  EXPECT_TRUE(std::signbit(round(Floats({-0.25})).item<float>()));
}

TEST(Pointwise, DivisionRoundsDownOrTowardZero) {
  const auto all = [](In in) {
    return List{div(in[0], in[1], "floor"), div(in[0], in[1], "trunc"), in[0] % in[1],
                fmod(in[0], in[1])};
  };
  const List operands = {Ints({-5, 5, -5, 6, 0}), Ints({2, -2, -2, -3, -3})};
  const List results = {Ints({-3, -3, 2, -2, 0}), Ints({-2, -2, 2, -2, 0}), Ints({1, -1, -1, 0, 0}),
                        Ints({-1, 1, -1, 0, 0})};
  for (const DType dtype : {DType::kInt8, DType::kInt64, DType::kBFloat16, DType::kFloat32}) {
    const auto convert = [&](const Tensor& x) { return to(x, dtype); };
    EXPECT_TRUE(Gives(all, TreeMap(convert, operands), TreeMap(convert, results), 0))
        << DTypeName(dtype);
  }
  EXPECT_EQ(fmod(Ints({kLeast}), 10).item<int64_t>(), -8);
  EXPECT_EQ(fmod(Floats({-1e-10}), 1).item<float>(), -1e-10F);
  EXPECT_TRUE(Near(fmod(Floats({-3, 3, kInf}), Floats({kInf, 0, 1})), Floats({-3, kNan, kNan})));
  EXPECT_FAILS(fmod(Ints({1}), 0), "division of 1 by zero");
  EXPECT_FAILS(div(Ints({1}), 1, "up"), "'floor' or 'trunc'");
}

TEST(Pointwise, ElementaryFunctionsKeepTheirRelativePrecision) {
  using Ours = Tensor (*)(const Operand&);
  using Exact = double (*)(double);
  const Tensor x = Floats(
      {0, 1e-20, -1e-6, 0.3, -0.99999, 1, 1.00001, -1.5, 40, -89, 1e20, -3e38, kInf, -kInf, kNan});
  for (const auto& [ours, exact] : {std::pair<Ours, Exact>{tan, std::tan},
                                    {asin, std::asin},
                                    {acos, std::acos},
                                    {atan, std::atan},
                                    {sinh, std::sinh},
                                    {cosh, std::cosh},
                                    {asinh, std::asinh},
                                    {acosh, std::acosh},
                                    {atanh, std::atanh},
                                    {exp2, std::exp2},
                                    {log2, std::log2},
                                    {log10, std::log10}}) {
    std::vector<float> expected = x.ToVector<float>();
    for (float& value : expected) value = static_cast<float>(exact(value));
    const Tensor size = abs(Floats(expected)), scale = where(isfinite(size) && size > 0, size, 1);
    EXPECT_TRUE(Gives([&](In in) { return List{ours(in[0]) / in[1]}; }, {x, scale},
                      {Floats(expected) / scale}, 3e-7))
        << ours(x);
  }
  EXPECT_TRUE(Near(log2(pow(2, arange(63))), arange(63, DType::kFloat32), 0));
}

TEST(Pointwise, FunctionsOfTwoAvoidOverflowAndKnowTheirLimits) {
  const auto all = [](In in) {
    return List{hypot(in[0], in[1]), logaddexp(in[0], in[1]), xlogy(in[0], in[1])};
  };
  EXPECT_TRUE(
      Gives(all, {Floats({3e30, 0, -kInf, kInf, 0}), Floats({4e30, 0, -kInf, kNan, kNan})},
            {Floats({5e30, 0, kInf, kInf, kNan}), Floats({4e30, 0.6931472, -kInf, kNan, kNan}),
             Floats({2.1139154e32, 0, kNan, kNan, kNan})}));
  EXPECT_TRUE(
      Gives([](In in) { return List{atan2(in[0], -1), sinc(in[0]), logit(in[0], 0.25)}; },
            {Floats({0, 0.5})},
            {Floats({3.1415927, 2.6779451}), Floats({1, 0.6366198}), Floats({-1.0986123, 0})}));
}

TEST(Pointwise, SpecialValues) {
  const auto all = [](In in) {
    return List{
        isfinite(in[0]), nan_to_num(in[0], 7, {}, -9),     fmax(in[0], 2),
        fmin(2, in[0]),  isclose(in[0], in[0] * 1.000001), isclose(in[0], in[0], 0, 0, true)};
  };
  EXPECT_TRUE(Gives(all, {Floats({1, kNan, kInf, -kInf})},
                    {Bools({1, 0, 0, 0}), Floats({1, 7, std::numeric_limits<float>::max(), -9}),
                     Floats({2, 2, kInf, 2}), Floats({1, 2, 2, -kInf}), Bools({1, 0, 1, 1}),
                     Bools({1, 1, 1, 1})}));
  EXPECT_TRUE(Gives([](In in) { return List{signbit(in[0]), copysign(-2, in[0])}; },
                    {Floats({0, -0.0, -kInf, 3})}, {Bools({0, 1, 1, 0}), Floats({2, -2, -2, 2})}));
  EXPECT_EQ(nan_to_num(full({}, kInf, DType::kFloat16)).item<float>(), 65504);
  EXPECT_TRUE(Near(isfinite(Ints({kGreatest})), Bools({1})));
}

TEST(Pointwise, ANanHasASign) {
  const auto all = [](In in) {
    const Tensor &x = in[0], one = ones_like(x);
    return List{signbit(x),
                copysign(one, x),
                signbit(copysign(x, -x)),
                signbit(flip(flip(x, 0), 0)),
                copysign(one, -kNan),
                copysign(one, kNan)};
  };
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const int64_t copies : {1, 25}) {
      const Tensor x = to(repeat(Floats({-kNan, kNan, -0.0}), {copies}), dtype);
      const Tensor negative = repeat(Bools({1, 0, 1}), {copies}), one = ones_like(x);
      EXPECT_TRUE(
          Gives(all, {x}, {negative, where(negative, -one, one), !negative, negative, -one, one}))
          << dtype;
    }
  }
  EXPECT_TRUE(Gives([](In in) { return List{signbit(in[0]), signbit(in[1])}; },
                    {Ints({kLeast, 0, 1}), Bools({0, 1})}, {Bools({1, 0, 0}), Bools({0, 0})}));
}

TEST(Pointwise, ScaledFormsKeepTheOperandsDtype) {
  const Tensor small = to(Ints({100, -3}), DType::kInt8);
  EXPECT_TRUE(Gives(
      [](In in) {
        return List{add(in[0], 1, 2), sub(in[0], in[0], 3), addcmul(in[0], in[0], 2, -1)};
      },
      {small}, {to(Ints({102, -1}), DType::kInt8), to(Ints({56, 6}), DType::kInt8), -small}));
  EXPECT_TRUE(
      Gives([](In in) { return List{addcdiv(in[0], 3, in[0], 2), lerp(in[0], 1e9, in[1])}; },
            {Floats({2, 0.1}), Floats({1, 0})}, {Floats({5, 60.1}), Floats({1e9, 0.1})}));
  EXPECT_FAILS(add(small, small, 0.5), "integers need an integer factor");
  EXPECT_TRUE(Near(square(Bools({1})), Ints({1})));
}

TEST(Pointwise, AFactorMayBeBeyondTheRangeOfHalfPrecision) {
  const auto half = [](float value) { return full({20}, value, DType::kFloat16); };
  EXPECT_TRUE(Gives([](In in) { return List{in[0] * 131072, in[1] / 131072}; },
                    {half(0.25), half(32768)}, {half(32768), half(0.25)}));
}

TEST(Pointwise, Bits) {
  const auto logic = [](In in) {
    return List{~in[0], in[0] & in[1], in[0] | in[1], in[0] ^ in[1], logical_xor(in[0], in[1])};
  };
  EXPECT_TRUE(Gives(logic, {Ints({12, -1}), Ints({10, 0})},
                    {Ints({-13, 0}), Ints({8, 0}), Ints({14, -1}), Ints({6, -1}), Bools({0, 1})},
                    0));
  EXPECT_TRUE(Gives(
      logic, {Bools({1, 1, 0}), Bools({1, 0, 0})},
      {Bools({0, 0, 1}), Bools({1, 0, 0}), Bools({1, 1, 0}), Bools({0, 1, 0}), Bools({0, 1, 0})}));
  EXPECT_EQ((~to(Ints({5}), DType::kUInt8)).item<int>(), 250);
  const Tensor counts = Ints({1, 63, 64, -1});
  EXPECT_EQ(bitwise_left_shift(-5, counts).ToVector<int64_t>(),
            (std::vector<int64_t>{-10, kLeast, 0, 0}));
  EXPECT_EQ(bitwise_right_shift(-5, counts).ToVector<int64_t>(),
            (std::vector<int64_t>{-3, -1, -1, -1}));
  EXPECT_EQ(bitwise_right_shift(kGreatest, counts).ToVector<int64_t>(),
            (std::vector<int64_t>{kGreatest / 2, 0, 0, 0}));
  EXPECT_FAILS(Floats({1}) & 1, "integers or bools");
  EXPECT_FAILS(bitwise_left_shift(Floats({1}), 1), "it needs integers");
}

// Finite differences at random points never meet these.
TEST(Pointwise, DerivativesAtZeros) {
  const auto at = [](const std::vector<float>& x, const std::function<Tensor(const Tensor&)>& f) {
    return Grad([&](const Tensor& given) { return sum(f(given)); })(Floats(x));
  };
  using T = const Tensor&;
  EXPECT_TRUE(
      Near(at({0}, [](T x) { return asinh(x) + sinh(x) + fmod(x, 2) + atanh(x); }), Floats({4})));
  EXPECT_TRUE(Near(at({0}, [](T x) { return sinc(x) + hypot(x, 1) + round(x) + atan2(x, x); }),
                   Floats({0})));
  EXPECT_TRUE(Near(at({0, 0}, [](T x) { return linalg_vector_norm(x) + isotrace::std(x); }),
                   Floats({0, 0})));
  EXPECT_TRUE(Near(at({2, 0, 3}, [](T x) { return prod(x); }), Floats({0, 6, 0})));
  EXPECT_TRUE(Near(at({2, 0, 3, 0}, [](T x) { return cumprod(x, 0); }), Floats({1, 8, 0, 0})));
  EXPECT_TRUE(Near(
      at({2, 0, 3, 0, 0},
         [](T x) { return scatter_reduce(full({2}, 5.0), 0, Ints({0, 0, 0, 1, 1}), x, "prod"); }),
      Floats({0, 30, 0, 0, 0})));
  EXPECT_TRUE(Near(at({4, 4}, [](T x) { return max(x, 0).first; }), Floats({1, 0})));
}

}  // namespace
}  // namespace isotrace
