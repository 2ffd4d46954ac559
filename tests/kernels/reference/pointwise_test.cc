#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/kernels/reference/random.h"
#include "tests/kernels/reference/array.h"

namespace isotrace::reference {
namespace {

using enum DType;

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

TEST(Registry, EveryPrimitiveHasAKernelUnlessItIsStructural) {
  for (const Op* op : Op::All()) {
    EXPECT_EQ(FindKernel(*op) != nullptr, !op->traits().structural) << op->name();
  }
}

TEST(Pointwise, RealFunctions) {
  const std::vector<std::pair<const Op*, std::string>> at_a_half = {
      {&prim::neg, "-0.5"},       {&prim::abs, "0.5"},          {&prim::sign, "1"},
      {&prim::floor, "0"},        {&prim::ceil, "1"},           {&prim::detach, "0.5"},
      {&prim::exp, "1.64872"},    {&prim::expm1, "0.648721"},   {&prim::log, "-0.693147"},
      {&prim::log1p, "0.405465"}, {&prim::sqrt, "0.707107"},    {&prim::rsqrt, "1.41421"},
      {&prim::sin, "0.479426"},   {&prim::cos, "0.877583"},     {&prim::tanh, "0.462117"},
      {&prim::erf, "0.5205"},     {&prim::sigmoid, "0.622459"},
  };
  for (const auto& [op, value] : at_a_half) {
    EXPECT_EQ(Show(*op, {F32({0.5})}), "f32[1] " + value) << op->name();
  }
  EXPECT_EQ(Show(prim::sigmoid, {F32({-1000, 1000})}), "f32[2] 0 1");
  EXPECT_EQ(Show(prim::sqrt, {I64({9, -1})}), "f32[2] 3 nan");
}

TEST(Pointwise, WorksInEveryDType) {
  for (const DType dtype :
       {kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Array a = Of(dtype, {7, 4}), b = Of(dtype, {2, 3});
    const auto text = [&](const char* values) { return absl::StrCat(dtype, "[2] ", values); };
    EXPECT_EQ(Show(prim::add, {a, b}), text("9 7"));
    EXPECT_EQ(Show(prim::sub, {a, b}), text("5 1"));
    EXPECT_EQ(Show(prim::mul, {a, b}), text("14 12"));
    EXPECT_EQ(Show(prim::pow, {a, b}), text("49 64"));
  }
  const Array p = Of(kBool, {0, 0, 1, 1}), q = Of(kBool, {0, 1, 0, 1});
  EXPECT_EQ(Show(prim::add, {p, q}), "bool[4] 0 1 1 1");
  EXPECT_EQ(Show(prim::mul, {p, q}), "bool[4] 0 0 0 1");
}

TEST(Pointwise, Broadcasts) {
  EXPECT_EQ(Show(prim::add, {F32({10, 20}, {2, 1}), I64({1, 2, 3})}),
            "f32[2, 3] 11 12 13 21 22 23");
  EXPECT_EQ(Show(prim::where, {Of(kBool, {1, 0}, {2, 1}), F32({1, 2}), Number(-kInf)}),
            "f32[2, 2] 1 2 -inf -inf");
  EXPECT_EQ(Show(prim::add, {F32({}, {0, 2}), F32({1, 2})}), "f32[0, 2]");
}

TEST(Pointwise, ConvertsToTheComputeDTypeFirst) {
  EXPECT_EQ(Show(prim::eq, {F32({0.1}), Number(0.1)}), "bool[1] 1");
  EXPECT_EQ(Show(prim::eq, {F32({16777216}), I64({16777217})}), "bool[1] 1");
  EXPECT_EQ(Show(prim::lt, {Of(kUInt8, {200}), Of(kInt8, {-1})}), "bool[1] 0");
  EXPECT_EQ(Show(prim::div, {I64({1}), I64({2})}), "f32[1] 0.5");
  EXPECT_EQ(Show(prim::logical_and, {F32({0.5, kNaN, 0}), Number(256)}), "bool[3] 1 1 0");
  EXPECT_EQ(Show(prim::logical_or, {F32({0.5, 0}), Number(false)}), "bool[2] 1 0");
  EXPECT_EQ(Show(prim::logical_not, {F32({0.5, 0})}), "bool[2] 0 1");
}

TEST(Pointwise, Casts) {
  EXPECT_EQ(Of(kInt32, {-1.9, 1.9}).Text(), "i32[2] -1 1");
  EXPECT_EQ(Of(kUInt8, {-1, 257}).Text(), "u8[2] 255 1");
  EXPECT_EQ(Of(kInt64, {kNaN}).Text(), absl::StrCat("i64[1] ", kLeast));
  // Ties go to the even neighbour.
  EXPECT_EQ(Of(kFloat16, {2049, 2051, 65520, 0x1p-24, kNaN}).Text(),
            "f16[5] 2048 2052 inf 5.96046e-08 nan");
  EXPECT_EQ(Of(kBFloat16, {257, 259, -kInf, kNaN}).Text(), "bf16[4] 256 260 -inf nan");
  EXPECT_EQ(Of(kFloat16, {1}).bytes, (std::vector<char>{0x00, 0x3c}));
  EXPECT_EQ(Of(kBFloat16, {2}).bytes, (std::vector<char>{0x00, 0x40}));
}

TEST(Pointwise, IntegersWrapAround) {
  EXPECT_EQ(Show(prim::add, {Of(kInt8, {127}), Number(1)}), "i8[1] -128");
  EXPECT_EQ(Show(prim::neg, {Of(kUInt8, {1})}), "u8[1] 255");
  EXPECT_EQ(Show(prim::add, {I64({9007199254740992}), Number(1)}), "i64[1] 9007199254740993");
  const Array least = I64({kLeast});
  EXPECT_EQ(Show(prim::abs, {least}), least.Text());
  EXPECT_EQ(Show(prim::mul, {least, Number(-1)}), least.Text());
  EXPECT_EQ(Show(prim::floor_divide, {least, Number(-1)}), least.Text());
  EXPECT_EQ(Show(prim::remainder, {least, Number(-1)}), "i64[1] 0");
  EXPECT_EQ(Show(prim::pow, {I64({2, 2, -1, -1, 0}), I64({64, -1, -3, -2, 0})}),
            "i64[5] 0 0 -1 1 1");
}

TEST(Pointwise, DividesAsPythonDoes) {
  for (const DType dtype : {kInt32, kFloat32}) {
    const Array a = Of(dtype, {-5, 5, -5, 5, 6}), b = Of(dtype, {2, -2, -2, 2, -3});
    EXPECT_EQ(Show(prim::floor_divide, {a, b}), absl::StrCat(dtype, "[5] -3 -3 2 2 -2"));
    EXPECT_EQ(Show(prim::remainder, {a, b}), absl::StrCat(dtype, "[5] 1 -1 -1 1 0"));
  }
  EXPECT_EQ(Show(prim::floor_divide, {Of(kFloat64, {1}), Number(0.1)}), "f64[1] 9");
  EXPECT_EQ(Show(prim::floor_divide, {F32({1, 0}), Number(0)}), "f32[2] inf nan");
  EXPECT_EQ(Show(prim::floor_divide, {I64({7}), Number(0)}), "integer division of 7 by zero");
  EXPECT_EQ(Show(prim::remainder, {I64({7}), Number(0)}), "integer division of 7 by zero");
}

TEST(Pointwise, NaN) {
  const Array a = F32({kNaN, 1, 1, 2, 3}), b = F32({0, kNaN, 2, 2, 2});
  EXPECT_EQ(Show(prim::maximum, {a, b}), "f32[5] nan nan 2 2 3");
  EXPECT_EQ(Show(prim::minimum, {a, b}), "f32[5] nan nan 1 2 2");
  EXPECT_EQ(Show(prim::eq, {a, b}), "bool[5] 0 0 0 1 0");
  EXPECT_EQ(Show(prim::ne, {a, b}), "bool[5] 1 1 1 0 1");
  EXPECT_EQ(Show(prim::lt, {a, b}), "bool[5] 0 0 1 0 0");
  EXPECT_EQ(Show(prim::le, {a, b}), "bool[5] 0 0 1 1 0");
  EXPECT_EQ(Show(prim::gt, {a, b}), "bool[5] 0 0 0 0 1");
  EXPECT_EQ(Show(prim::ge, {a, b}), "bool[5] 0 0 0 1 1");
}

TEST(Random, IsSplitMix64) {
  // The generator's first two outputs from a state of 0.
  EXPECT_EQ(RandomBits(0, 0), 0xe220a8397b1dcdaf);
  EXPECT_EQ(RandomBits(0, 1), 0x6e789e6aa1b965f4);
}

TEST(Random, AnElementDependsOnItsKeyAndPositionAlone) {
  const auto both = Compute(prim::uniform, {I64({3, 4})}, {Dims{2, 3}, kFloat32}).Values();
  const auto second = Compute(prim::uniform, {I64({4}, {})}, {Dims{4}, kFloat32}).Values();
  EXPECT_EQ(std::vector(both.begin() + 6, both.begin() + 10), second);
  EXPECT_EQ(std::set(both.begin(), both.end()).size(), 12);
  EXPECT_EQ(Show(prim::uniform, {I64({3, 4})}, {Dims{0}, kFloat32}), "f32[2, 0]");
}

TEST(Random, FillsTheUnitIntervalEvenlyAndNeverGivesOne) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    std::vector<int> counts(8);
    for (const double u : Compute(prim::uniform, {Number(1)}, {Dims{80000}, dtype}).Values()) {
      ASSERT_TRUE(u >= 0 && u < 1) << u;
      ++counts[static_cast<int>(u * 8)];
    }
    // Four standard deviations.
    for (const int count : counts) EXPECT_NEAR(count, 10000, 375);
  }
}

TEST(Random, FoldedKeysAreDistinct) {
  const auto keys = Compute(prim::fold_in, {I64({0, 1, 2}, {3, 1}), I64({0, 1, 2})}).Values();
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 9);
  EXPECT_EQ(Show(prim::fold_in, {I64({5}), Number(6)}), absl::StrCat("i64[1] ", FoldIn(5, 6)));
}

}  // namespace
}  // namespace isotrace::reference
