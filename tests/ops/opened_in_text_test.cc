// A graph in text form may name an op whose result has a size that depends on data.
#include <string>

#include "isotrace/tests/ops/paths.h"

namespace isotrace {
namespace {

absl::StatusOr<Program> Parsed(const std::string& body) {
  return Program::Parse("graph { input x: i64[n]  m = gt(x, 0)  " + body + " }");
}

// Replayed, and compiled from the text that it prints.
testing::AssertionResult TextGives(const std::string& body, const List& expected) {
  const List inputs = {Ints({2, 0, 2, 2, 1})};
  const Program program = Verified(Parsed(body));
  if (testing::AssertionResult near = Near(program.Call(inputs), expected); !near) return near;
  const Program again = Verified(Program::Parse(program.ToString()));
  return Near(RunOrThrow(ValueOrThrow(Compile(again)), inputs), expected);
}

TEST(OpenedInText, EachSuchOpGivesItsResult) {
  EXPECT_TRUE(TextGives("y = nonzero(m)  return (y)", {Ints({0, 2, 3, 4}, {4, 1})}));
  EXPECT_TRUE(TextGives("y = masked_select(x, mask=m)  return (y)", {Ints({2, 2, 2, 1})}));
  EXPECT_TRUE(TextGives("y = bincount(x, none, 0)  z = bincount(x, minlength=n)  return (y, z)",
                        {Ints({1, 1, 3}), Ints({1, 1, 3, 0, 0})}));
  EXPECT_TRUE(TextGives("y = repeat_interleave(x, x)  return (y)", {Ints({2, 2, 2, 2, 2, 2, 1})}));
  const std::string parts =
      "a = getitem(u, 0)  b = getitem(u, index=1)  c = getitem(u, 2)  return (a, b, c)";
  EXPECT_TRUE(TextGives("u = unique(x)  " + parts,
                        {Ints({0, 1, 2}), Ints({2, 0, 2, 2, 1}), Ints({1, 1, 3})}));
  EXPECT_TRUE(TextGives("u = unique_consecutive(x)  " + parts,
                        {Ints({2, 0, 2, 1}), Ints({0, 1, 2, 2, 3}), Ints({1, 1, 2, 1})}));
  EXPECT_TRUE(
      TextGives("rows = reshape(x, [n, 1])  w = full([1, 1, 1], 3, dtype=i64)  ends = full([1], 3, "
                "dtype=i64)  y = grouped_mm(rows, w, ends)  return (y)",
                {Ints({6, 0, 6, 0, 0}, {5, 1})}));
}

TEST(OpenedInText, AWrittenTypeNamesTheSize) {
  EXPECT_TRUE(
      TextGives("y = nonzero(m) : i64[k, 1]  u = unique(x) : (i64[d], i64[n], i64[d])  z = "
                "arange(k + 10*d, dtype=i64)  return (z)",
                {arange(34)}));
  EXPECT_ERROR(Parsed("y = nonzero(m) : i64[n, 1]  return (y)"), "gives i64[u0, 1], not i64[n, 1]");
  const Program scoped = Verified(Parsed(R"(y = nonzero(m) @ "picks"  return (y))"));
  EXPECT_EQ(scoped.graph().Find("item")->scope(), "picks");
  EXPECT_EQ(scoped.graph().Find("m")->scope(), "");
}

TEST(OpenedInText, MistakesAreNamed) {
  EXPECT_ERROR(Parsed("y = masked_select(x, x)  return (y)"), "line 1", "the mask must be bool");
  EXPECT_ERROR(Parsed("u = unique(x)  return (u)"), "several results; take one with getitem(u, 0)");
  EXPECT_ERROR(Parsed("u = unique(x)  y = getitem(u, 3)  return (y)"), "no tuple with a result 3");
  EXPECT_ERROR(Parsed("u = unique(x)  u = neg(x)  return (u)"), "u is defined twice");
}

}  // namespace
}  // namespace isotrace
