// Complex numbers, float8 and the wide unsigned integers.
#include <cmath>

#include "gtest/gtest.h"
#include "isotrace/tests/ops/paths.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using enum DType;

Tensor Complexes(const std::vector<float>& parts) {
  return view_as_complex(Floats(parts, {std::ssize(parts) / 2, 2}));
}

TEST(ComplexTest, Arithmetic) {
  const auto f = [](In x) -> List {
    return {view_as_real(x[0] * x[1]),
            view_as_real(x[0] / x[1]),
            view_as_real(sqrt(x[0])),
            abs(x[0]),
            view_as_real(sum(conj(x[0]) * x[1]) + 1),
            x[0] == x[1]};
  };
  EXPECT_TRUE(
      Gives(f, {Complexes({3, 4, -4, 0}), Complexes({0, 2, -4, 0})},
            {Floats({-8, 6, 16, 0}, {2, 2}), Floats({2, -1.5, 1, 0}, {2, 2}),
             Floats({2, 1, 0, 2}, {2, 2}), Floats({5, 4}), Floats({25, 6}), Bools({0, 1})}));
}

TEST(ComplexTest, AQuotientOverflowsNoSoonerThanItsResult) {
  EXPECT_TRUE(Gives([](In x) { return List{view_as_real(x[0] / x[0])}; },
                    {Complexes({1e30, -2e30})}, {Floats({1, 0}, {1, 2})}));
}

TEST(ComplexTest, PromotionIsATens) {
  const Tensor z = Complexes({1, 2}), wide = to(z, kComplex128);
  EXPECT_EQ((z * to(Floats({1}), kFloat64)).dtype(), kComplex128);
  EXPECT_EQ((Floats({1}) * select(wide, 0, 0)).dtype(), kComplex64);
  EXPECT_EQ((z * 2.5).dtype(), kComplex64);
  EXPECT_FAILS(z < z, "complex");
}

TEST(ComplexTest, ATraceKeepsTheCallsWhole) {
  EXPECT_EQ(OpNames(Traced({}, [](Tensor z) { return exp(z * z); }, Complexes({1, 2}))), "mul exp");
}

// As in PyTorch, its parts are the derivatives in the real and the imaginary part.
TEST(ComplexTest, TheGradientOfASquaredLengthIsTwiceTheNumber) {
  const auto f = [](In x) {
    return List{view_as_real(Grad([](Tensor z) { return sum(real(z * conj(z))); })(x[0]))};
  };
  EXPECT_TRUE(Gives(f, {Complexes({3, -4})}, {Floats({6, -8}, {1, 2})}));
}

TEST(Float8Test, RoundsToNearestAndATieToEven) {
  const Tensor x = Floats({1.0625, 1.1875, -0x1p-9, 0x1p-10, 448, kNan});
  const auto f = [](In in) -> List {
    const Tensor narrow = to(in[0], kFloat8E4M3FN);
    return {to(narrow, kFloat32), to(bitcast(narrow, kUInt8), kInt64)};
  };
  EXPECT_TRUE(Gives(
      f, {x}, {Floats({1, 1.25, -0x1p-9, 0, 448, kNan}), Ints({56, 58, 129, 0, 126, 127})}, 0));
}

TEST(Float8Test, EveryValueSurvivesWidening) {
  for (const DType dtype :
       {kFloat8E4M3FN, kFloat8E5M2, kFloat8E4M3FNUZ, kFloat8E5M2FNUZ, kFloat8E8M0FNU}) {
    const Tensor bytes = to(arange(256), kUInt8);
    const auto f = [=](In x) {
      const Tensor wide = to(bitcast(x[0], dtype), kFloat64);
      return List{where(isnan(wide), x[0], bitcast(to(wide, dtype), kUInt8)), sum(isnan(wide))};
    };
    const int64_t nans = dtype == kFloat8E4M3FN ? 2 : dtype == kFloat8E5M2 ? 6 : 1;
    EXPECT_TRUE(Gives(f, {bytes}, {bytes, full({}, nans)})) << dtype;
  }
}

TEST(UnsignedTest, WrapsAndOrdersAsUnsigned) {
  for (const auto& [dtype, greatest] :
       {std::pair(kUInt16, 65535.0F), {kUInt32, 0x1p32F}, {kUInt64, 0x1p64F}}) {
    const auto f = [=](In x) -> List {
      const Tensor u = to(x[0], dtype);
      return {to(u, kFloat32), u > to(x[0] * 0 + 3, dtype), argmax(u), to(u + u * u, kInt64)};
    };
    EXPECT_TRUE(Gives(f, {Ints({2, -1, 7})},
                      {Floats({2, greatest, 7}), Bools({0, 1, 1}), full({}, 1), Ints({6, 0, 56})}))
        << dtype;
  }
}

TEST(BitsTest, BitcastAndItsUses) {
  const auto f = [](In x) -> List {
    const auto [mantissa, exponent] = frexp(x[0]);
    return {to(bitcast(x[0], kInt16), kInt64), mantissa, ldexp(mantissa, exponent),
            nextafter(x[0], 0) - x[0]};
  };
  EXPECT_TRUE(Gives(f, {Floats({1, -6})},
                    {Ints({0, 0x3f80, 0, -0x3f40}, {2, 2}), Floats({0.5, -0.75}), Floats({1, -6}),
                     Floats({-0x1p-24, 0x1p-21})},
                    0));
  EXPECT_TRUE(Gives([](In x) { return List{gcd(x[0], x[1]), lcm(x[0], x[1])}; },
                    {Ints({12, -35, 0}), Ints({18, 14, 5})}, {Ints({6, 7, 5}), Ints({36, 70, 0})}));
}

}  // namespace
}  // namespace isotrace
