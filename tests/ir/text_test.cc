// The text form: printing, parsing and the parser's errors.
#include <random>

#include "absl/strings/str_replace.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tests/support/status.h"

namespace isotrace {
namespace {

constexpr std::string_view kEverything = R"(graph {
  symbol batch in [1, 64]
  symbol u0 in [-inf, inf]
  input x: f32[batch, s1]
  input n: number[s2]
  input index: i64[]
  capture w: f32[4, 4]
  guard s1 == 4
  guard u0 >= 0
  y = matmul(x, w) : f32[batch, 4] @ "layer \"0\"/dense"
  sym_size = sym_size(x, 0) : number[batch]
  mul = mul(y, 2*sym_size + n // 3) : f32[batch, 4]
  item = item(index) : number[u0]
  full = full([item], -inf, dtype=f16) : f16[u0]
  slice = slice(mul, 1, none, -1, 1) : f32[batch, 3]
  gt = gt(index, 1e-05) : bool[]
  cond = cond(gt, graph {
    input a: f32[s0, 3]
    cat = cat([a, a], 0) : f32[2*s0, 3]
    return (cat, a)
  }, graph {
    input a: f32[s0, 3]
    sym_size = sym_size(a, 0) : number[s0]
    full = full([2*sym_size, 3], true, dtype=f32) : f32[2*s0, 3]
    return (full, a)
  }, [slice]) : (f32[2*batch, 3], f32[batch, 3])
  getitem = getitem(cond, 1) : f32[batch, 3]
  return (getitem, full, item + 1)
}
)";

std::string Reprinted(std::string_view text) { return ValueOrThrow(ParseGraph(text)).ToString(); }

TEST(Text, ParsesBackToTheSameText) { EXPECT_EQ(Reprinted(kEverything), kEverything); }

TEST(Text, SurvivesACopy) {
  EXPECT_EQ(ValueOrThrow(ParseGraph(kEverything)).Clone().ToString(), kEverything);
}

TEST(Text, MeansTheSameHoweverItIsLaidOut) {
  for (const std::string& text : {
           absl::StrReplaceAll(kEverything, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(kEverything, {{"\n", "  # a note\n\n"}, {"  ", "\t"}}),
           absl::StrReplaceAll(kEverything, {{"  ", "\xC2\xA0"}}),
           absl::StrCat("\xEF\xBB\xBF", kEverything.substr(0, kEverything.size() - 1)),
       }) {
    EXPECT_EQ(Reprinted(text), kEverything);
  }
}

TEST(Text, WrittenByHandMayLeaveOutTypesGuardsAndSizeNodes) {
  EXPECT_EQ(Reprinted("graph { input a: f32[n] input b: f32[m] c = add(a, b) d = expand(c, "
                      "size=[2, n],) return d }"),
            R"(graph {
  input a: f32[n]
  input b: f32[m]
  guard m == n
  c = add(a, b) : f32[n]
  sym_size = sym_size(a, 0) : number[n]
  d = expand(c, [2, sym_size]) : f32[2, n]
  return (d)
}
)");
}

TEST(Text, HasATableWithItsSubgraphs) {
  const std::string table = ValueOrThrow(ParseGraph(kEverything)).ToTable();
  for (const char* part :
       {"get_attr       w ", "([item], -inf) ", "{dtype: f16}",
        "(gt, cond.true_fn, cond.false_fn, [slice])", "\ncond.false_fn:\nopcode"}) {
    EXPECT_NE(table.find(part), std::string::npos) << part << " is not in\n" << table;
  }
}

TEST(Text, OneLongCellDoesNotWidenTheTable) {
  std::string results;
  for (int i = 0; i < 1000; ++i) results += "x, ";
  const std::string table =
      ValueOrThrow(ParseGraph("graph { input x: f32[] return (" + results + ") }")).ToTable();
  EXPECT_LT(table.size(), results.size() + 300);
}

TEST(Text, ErrorsGiveTheLineAndColumn) {
  const auto parse = [](std::string_view line) {
    return ParseGraph(absl::StrCat("graph {\n  input x: f32[n, 3]\n  ", line, "\n  return (x)\n}"));
  };
  EXPECT_ERROR(parse("y = nope(x)"), "line 3, column 7", "no op named nope");
  EXPECT_ERROR(parse("y = sin(z)"), "line 3, column 11", "z is not defined");
  EXPECT_ERROR(parse("y = sin(x) : f32[n, 4]"), "line 3", "gives f32[n, 3], not f32[n, 4]");
  EXPECT_ERROR(parse("y = sum(x)"), "'dim' is missing");
  EXPECT_ERROR(parse("y = sin(x, x)"), "no place in sin(Tensor self)");
  EXPECT_ERROR(parse("y = sum(x, [n], false)"), "'dim' has the wrong type");
  EXPECT_ERROR(parse("y = reshape(x, [x])"), "not a size");
  EXPECT_ERROR(parse("y = reshape(x, [n // 0])"), "column 21", "divided by zero");
  EXPECT_ERROR(parse("y = getitem(x, 0)"), "no tuple");
  EXPECT_ERROR(parse("x = sin(x)"), "defined twice");
  EXPECT_ERROR(parse("input y: f8[2]"), "expected a dtype");
  EXPECT_ERROR(parse("input y: f32[2*k]"), "gives the size k");
  EXPECT_ERROR(parse("input y: f32[99999999999999999999]"), "overflows");
  EXPECT_ERROR(parse("y = sin(x) @ \"open"), "closing quote");
  EXPECT_ERROR(parse("guard " + std::string(5000, '(')), "too many levels in a size expression");
  EXPECT_ERROR(parse("input größe: f32[2]"), "column 11", "outside ASCII");
  EXPECT_ERROR(ParseGraph(""), "line 1, column 1", "the end of the text");
  EXPECT_ERROR(ParseGraph(std::string("\xFF\xFEg\0", 4)), "UTF-16");
}

TEST(Text, KeepsTheSignOfANaN) {
  EXPECT_EQ(Reprinted("graph { return (nan, -nan) }"), "graph {\n  return (nan, -nan)\n}\n");
}

TEST(Text, DamagedIsRefusedOrStillAGraph) {
  for (size_t length = 0; length + 2 < kEverything.size(); ++length) {
    ASSERT_FALSE(ParseGraph(kEverything.substr(0, length)).ok()) << length;
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text(kEverything);
    text[random() % text.size()] = text[random() % text.size()];
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    if (graph.ok()) {
      ASSERT_EQ(Reprinted(graph->ToString()), graph->ToString());
    } else {
      ASSERT_TRUE(IsError(graph.status(), {"line "})) << text;
    }
  }
}

}  // namespace
}  // namespace isotrace
