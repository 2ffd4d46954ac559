#include "isotrace/ir/sym_int.h"

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "isotrace/ir/shape_env.h"
#include "isotrace/tests/support/status.h"

namespace isotrace {
namespace {

class Sizes : public testing::Test {
 protected:
  const SymInt a = Symbol("a"), b = Symbol("b"), c = Symbol("c", {1, 8});
};

TEST_F(Sizes, HaveOneCanonicalForm) {
  EXPECT_TRUE(((a + b) * (a - b)).Is(a * a - b * b));
  EXPECT_EQ((3 + b * 2 + a * b - b).ToString(), "a*b + b + 3");
  EXPECT_EQ((a * b * 12 / (b * 4)).ToString(), "3*a");
  EXPECT_EQ(((a + 1) * b / (a + 1)).ToString(), "b");
  EXPECT_EQ(((4 * a + 2 * b + 7) / 4).ToString(), "a + (b + 1) // 2 + 1");
  EXPECT_EQ((a / 2 / 3).ToString(), "a // 6");
  EXPECT_EQ(((6 * a + b) % 3).ToString(), "b % 3");
  EXPECT_EQ((a % 8 % 4).ToString(), "a % 4");
  EXPECT_EQ((-(a / 2)).ToString(), "-(a // 2)");
  EXPECT_TRUE(sym_min(a, b).Is(sym_min(b, a)));
}

TEST_F(Sizes, UseRanges) {
  EXPECT_EQ((c / 9).ToString(), "0");
  EXPECT_EQ((c % 9).ToString(), "c");
  EXPECT_EQ(sym_min(a, a + b).ToString(), "a");
  EXPECT_EQ(sym_max(c, 8).ToString(), "8");
  EXPECT_EQ(sym_min(sym_min(a, b), b).ToString(), "min(b, a)");
  EXPECT_EQ((c * 2 + 1).range(), Range({3, 17}));
  for (const SymBool& truth :
       {a >= 0, a / 2 <= a, a % c < c, 2 * a != 2 * b + 1, a / 4 * 4 + a % 4 == a}) {
    EXPECT_EQ(truth.ToString(), "true");
  }
}

TEST_F(Sizes, PrintConditionsPlainly) {
  EXPECT_EQ((a > 3).ToString(), "a >= 4");
  EXPECT_EQ((!(a > 3)).ToString(), "a <= 3");
  EXPECT_EQ((2 * b == 2 * a).ToString(), "a == b");
  EXPECT_EQ((a / 4 * 4 == a).ToString(), "a % 4 == 0");
  EXPECT_EQ((sym_min(a, 512) == a).ToString(), "a <= 512");
}

TEST_F(Sizes, RoundDownAndRefuseBadArithmetic) {
  EXPECT_EQ((SymInt(-5) / 2).value(), -3);
  EXPECT_EQ((SymInt(5) % -2).value(), -1);
  EXPECT_FAILS(a / 0, "divided by zero");
  EXPECT_FAILS(SymInt(int64_t{1} << 40) * (int64_t{1} << 40), "overflows");
  EXPECT_FAILS(Symbol("n", {3, 2}), "empty");
  EXPECT_FAILS(static_cast<void>(static_cast<bool>(a > 3)), "cannot branch on a >= 4");
}

TEST(ShapeEnv, GuardsWhatItDecidesAndOnlyThat) {
  ShapeEnv env;
  const ShapeEnv::Scope scope(&env);
  const Symbol x = env.NewSymbol("s"), y = env.NewSymbol("s");
  const SymInt n = x, m = y, data = env.NewSymbol("u");
  env.SetExample(x, 4);
  env.SetExample(y, 4);
  EXPECT_FALSE(IsKnown(n == m));
  EXPECT_TRUE(n > 3);
  EXPECT_TRUE(n > 1);
  EXPECT_TRUE(n == m);
  EXPECT_TRUE(2 * m > 7);
  EXPECT_FALSE(Expect(n == 5));
  EXPECT_FAILS(static_cast<void>(static_cast<bool>(data > 3)), "depends on data", "Cond");
  Check(data > 3);
  EXPECT_TRUE(data > 2);
  std::string guards;
  for (const SymBool& guard : env.guards()) guards += guard.ToString() + "; ";
  EXPECT_EQ(guards, "s0 >= 4; s0 == s1; s0 != 5; u0 >= 4; ");
}

// An expression built twice: by the simplifier, and as a plain function of the symbols' values.
using Point = std::array<int64_t, 3>;
struct Twin {
  SymInt symbolic;
  std::function<std::optional<int64_t>(const Point&)> plain;  // Nothing after a division by zero.
};

class Property : public testing::Test {
 protected:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Twin Expression(int depth) {
    if (depth == 0 || Below(6) == 0) {
      const int64_t choice = Below(5), constant = Below(13) - 4;
      if (choice < 3) return {symbols_[choice], [=](const Point& point) { return point[choice]; }};
      return {constant, [=](const Point&) { return constant; }};
    }
    const Twin left = Expression(depth - 1), right = Expression(Below(2) == 0 ? 0 : depth - 1);
    const int64_t op = Below(7);
    if (op >= 5 && right.symbolic.Is(0)) return left;
    const SymInt &x = left.symbolic, &y = right.symbolic;
    return {
        op == 0   ? x + y
        : op == 1 ? x - y
        : op == 2 ? x * y
        : op == 3 ? sym_min(x, y)
        : op == 4 ? sym_max(x, y)
        : op == 5 ? x / y
                  : x % y,
        [=](const Point& point) -> std::optional<int64_t> {
          const std::optional<int64_t> p = left.plain(point), q = right.plain(point);
          if (!p || !q || (op >= 5 && *q == 0)) return std::nullopt;
          if (op < 5)
            return std::array{*p + *q, *p - *q, *p * *q, std::min(*p, *q), std::max(*p, *q)}[op];
          const auto quotient =
              static_cast<int64_t>(std::floor(static_cast<double>(*p) / static_cast<double>(*q)));
          return op == 5 ? quotient : *p - quotient * *q;
        }};
  }

  Point RandomPoint() { return {Below(7), 1 + Below(8), Below(11) - 5}; }

  template <typename T>
  T At(const T& expression, const Point& point) const {
    return expression.Substitute([&](const Symbol& symbol) {
      return SymInt(point[std::ranges::find(symbols_, symbol) - symbols_.begin()]);
    });
  }

  static SymBool Relate(int64_t op, const SymInt& x, const SymInt& y) {
    return op == 0   ? x == y
           : op == 1 ? x != y
           : op == 2 ? x < y
           : op == 3 ? x <= y
           : op == 4 ? x > y
                     : x >= y;
  }

  std::mt19937 random_{1};
  const std::array<Symbol, 3> symbols_ = {Symbol("a"), Symbol("b", {1, 8}),
                                          Symbol("c", Range::All())};
};

TEST_F(Property, TheSimplifierAgreesWithIntegerEvaluation) {
  int checked = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Twin x = Expression(4), y = Expression(2);
    const int64_t op = Below(6);
    const SymBool condition = Relate(op, x.symbolic, y.symbolic);
    for (int sample = 0; sample < 8; ++sample) {
      const Point point = RandomPoint();
      const std::optional<int64_t> p = x.plain(point), q = y.plain(point);
      if (!p || !q) continue;
      ++checked;
      ASSERT_EQ(At(x.symbolic, point).value(), *p) << x.symbolic;
      ASSERT_TRUE(x.symbolic.range().Contains(*p)) << x.symbolic;
      const bool truth = Relate(op, *p, *q);
      ASSERT_EQ(static_cast<bool>(At(condition, point)), truth)
          << x.symbolic << " against " << y.symbolic;
      ASSERT_EQ(static_cast<bool>(At(!condition, point)), !truth) << condition.ToString();
    }
  }
  EXPECT_GT(checked, 15000);
}

TEST_F(Property, WhatGuardsImplyIsTrueWhereTheyHold) {
  int implied = 0;
  for (int trial = 0; trial < 3200; ++trial) {
    const Point point = RandomPoint();
    ShapeEnv env;
    for (int step = 0; step < 8; ++step) {
      const Twin x = Expression(2), y = Expression(1);
      if (!x.plain(point) || !y.plain(point)) continue;
      const SymBool condition = Relate(Below(6), x.symbolic, y.symbolic);
      const bool truth = At(condition, point);
      ASSERT_EQ(At(env.Simplify(x.symbolic), point).value(), x.plain(point)) << x.symbolic;
      const std::optional<bool> known = env.Known(condition);
      ASSERT_EQ(known.value_or(truth), truth) << condition.ToString();
      implied += known && !condition.is_constant();
      env.Assume(truth ? condition : !condition);
      ASSERT_EQ(env.Known(condition), truth) << condition.ToString();
    }
  }
  EXPECT_GT(implied, 500);
}

}  // namespace
}  // namespace isotrace
