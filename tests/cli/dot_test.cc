#include "isotrace/cli/dot.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tests/cli/harness.h"
#include "isotrace/tests/formats/exported.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kBranches[] = R"(graph {
  input x: f32[n, 4]
  input flag: bool[]
  flat = reshape(x, [4*n])
  sum = sum(flat, [0], false)
  both = cond(flag, graph { input a: f32[]  b = sin(a)  c = mul(b, 2.5)  return (c, a) },
                    graph { input a: f32[]  return (a, a) }, [sum])
  second = getitem(both, 1)
  first = getitem(both, 0)
  return (second, first)
})";

std::string Dot(Words options = {}) {
  options.insert(options.begin(),
                 {"show", WriteFile("branches.txt", kBranches), "--format", "dot"});
  return Isotrace(options);
}

TEST(Dot, ShowsShapesAndTheArgumentsThatMatter) {
  EXPECT_THAT(Dot(),
              AllOf(HasSubstr(">f32[n, 4]<"), HasSubstr(">flat = reshape<"), HasSubstr("=[4*n]<"),
                    HasSubstr("<b>sum</b>"), HasSubstr(">dim=[0]<"), HasSubstr(">other=2.5<"),
                    Not(HasSubstr("keepdim")), Not(HasSubstr("sym_size"))));
}

TEST(Dot, SubgraphsAreLabelledClusters) {
  EXPECT_THAT(Dot(), AllOf(ContainsRegex("label=<cond: true_fn>[^}]*b = sin"),
                           HasSubstr("label=<cond: false_fn>"), Not(HasSubstr("fused"))));
}

TEST(Dot, AnEdgeFromATupleHasItsIndex) {
  EXPECT_THAT(Dot(), AllOf(HasSubstr("-> out0 [style=solid, label=1]"), Not(HasSubstr("getitem"))));
}

TEST(Dot, FusedCallsAreClustersInSubgraphsToo) {
  EXPECT_THAT(Dot({"--compiled"}), ContainsRegex("true_fn>[^}]*label=<fused>[^}]*sin[^}]*mul"));
}

TEST(Dot, FusedCallsRepeatNoType) {
  EXPECT_THAT(Dot(), Not(HasSubstr("sin</b></td></tr></table>")));
  EXPECT_THAT(Dot({"--compiled"}), HasSubstr("sin</b></td></tr></table>"));
}

TEST(Dot, ANodeGoesInOneCluster) {
  const Graph graph = ValueOrThrow(
      ParseGraph("graph { input x: f32[2]  a = neg(x)  b = sin(a)  c = cos(a)  return (b, c) }"));
  const Node* shared = graph.Find("a");
  const std::string dot =
      cli::ToDot(graph, {"b", "c"}, {{shared, graph.Find("b")}, {shared, graph.Find("c")}});
  EXPECT_THAT(dot, ContainsRegex("fused0[^}]*a = neg[^}]*b = sin[^}]*}[^}]*fused1[^}]*c = cos"));
  EXPECT_EQ(dot.find("a = neg"), dot.rfind("a = neg"));
}

}  // namespace
}  // namespace isotrace::exported
