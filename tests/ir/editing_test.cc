// Editing, the verifier and passes, on //ir alone.
#include "isotrace/ir/inline.h"
#include "isotrace/ir/parser.h"
#include "isotrace/ir/passes.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/verifier.h"
#include "isotrace/tests/support/status.h"

namespace isotrace {
namespace {

Graph Parsed(std::string_view body) {
  return ValueOrThrow(ParseGraph(absl::StrCat("graph {", body, "}")));
}

void ExpectGraph(const Graph& graph, std::string_view body) {
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  EXPECT_EQ(graph.ToString(), Parsed(body).ToString());
}

TEST(Editing, KeepsUsersRight) {
  Graph graph = Parsed("input x: f32[n] y = sin(x) z = mul(y, y) return (z, y)");
  Node *x = graph.Find("x"), *y = graph.Find("y"), *z = graph.Find("z");
  EXPECT_EQ(y->users(), Nodes({z, z, graph.output()}));
  Node* wrapper = nullptr;
  {
    const Graph::InsertBefore insert(graph, z);
    wrapper = graph.AddCall(prim::add, {y, graph.Literal(1)});
  }
  graph.ReplaceAllUses(y, wrapper);
  ExpectGraph(graph,
              "input x: f32[n] y = sin(x) add = add(y, 1) z = mul(add, add) return (z, add)");
  graph.SetInput(wrapper, 0, x);
  graph.Erase(y);
  ExpectGraph(graph, "input x: f32[n] add = add(x, 1) z = mul(add, add) return (z, add)");
  EXPECT_EQ(x->users(), Nodes({wrapper}));
}

TEST(Editing, PutsASizeNodeAheadOfAnEarlierUse) {
  Graph graph = Parsed("input x: f32[n] y = sin(x) z = expand(y, [2, n]) return z");
  const Graph::InsertBefore insert(graph, graph.Find("y"));
  graph.AddCall(prim::arange, {}, {graph.Find("x")->type().size(0), DType::kInt64});
  ExpectGraph(
      graph,
      "input x: f32[n] arange = arange(n, dtype=i64) y = sin(x) z = expand(y, [2, n]) return z");
  EXPECT_EQ(graph.Find("sym_size")->users().size(), 2);
}

TEST(Editing, AllowsErasingWhileIterating) {
  Graph graph = Parsed("input x: f32[2] a = sin(x) b = cos(x) c = exp(x) return x");
  std::string visited;
  for (Node& node : graph) {
    visited += node.name() + " ";
    if (node.name() != "a") continue;
    graph.Erase(&node);
    graph.Erase(graph.Find("b"));
  }
  EXPECT_EQ(visited, "x a c output ");
}

TEST(Editing, RefusesBadEditsAndChangesNothing) {
  Graph graph = Parsed("input x: f32[2, 3] y = sum(x, [0], false) return y"),
        other = Parsed("input x: f32[2] return x");
  const std::string before = graph.ToString();
  Node *x = graph.Find("x"), *y = graph.Find("y");
  EXPECT_FAILS(graph.Erase(y), "output still uses it");
  EXPECT_FAILS(graph.ReplaceAllUses(y, x), "f32[2, 3] cannot replace y: f32[3]");
  EXPECT_FAILS(graph.AddCall(prim::matmul, {x, x}), "matmul(f32[2, 3], f32[2, 3])", "inner sizes");
  EXPECT_FAILS(graph.AddCall(prim::sin, {other.Find("x")}), "not a value of this graph");
  EXPECT_FAILS(graph.AddCall(prim::sin, {nullptr}), "not a value of this graph");
  EXPECT_FAILS(graph.AddCall(prim::sum, {x}), "do not fit sum(");
  EXPECT_FAILS(graph.AddCall(prim::arange, {}, {SymInt(Symbol("k")), DType::kInt64}),
               "gives the size k");
  EXPECT_FAILS(Graph::InsertBefore(graph, x), "before a call");
  EXPECT_EQ(graph.ToString(), before);
}

TEST(Editing, MakesNamesUniqueIdentifiers) {
  Graph graph;
  std::string names;
  for (const char* name : {"x", "x", "x_1", "layer.0/w", "7", "", "true", "x_01"}) {
    names += graph.AddPlaceholder(name, Type(DType::kBool, {}))->name() + " ";
  }
  EXPECT_EQ(names, "x x_1 x_2 layer_0_w _7 _ true_1 x_01 ");
}

TEST(Editing, InlinesAGraphWithItsGuards) {
  Graph graph = Parsed("input x: f32[n, 2] return x");
  const Graph body = Parsed("input a: f32[r, c] guard r >= 3 flat = reshape(a, [r*c]) return flat");
  graph.SetOutputs(Inline(graph, body, {graph.Find("x")}));
  ExpectGraph(graph, "input x: f32[n, 2] guard n >= 3 reshape = reshape(x, [2*n]) return reshape");
}

TEST(Verifier, FindsWhatEditsBroke) {
  const auto broken = [](const auto& edit) {
    Graph graph = Parsed(
        "input x: f32[n] input w: f32[m] a = sin(x) b = cos(a) s = sum(b, [0], false) return s");
    edit(graph);
    return Verify(graph);
  };
  EXPECT_TRUE(IsError(broken([](Graph& g) { g.SetInput(g.Find("a"), 0, g.Find("b")); }),
                      {"node a", "does not come before"}));
  EXPECT_TRUE(IsError(broken([](Graph& g) { g.SetAttr(g.Find("s"), 1, true); }),
                      {"node s", "its op gives f32[1]"}));
  EXPECT_TRUE(IsError(broken([](Graph& g) {
                        g.AddTypedCall(prim::add, {g.Find("x"), g.Find("w")}, {},
                                       {g.Find("x")->type()});
                      }),
                      {"node add", "no guard ensures that m == n"}));
  EXPECT_TRUE(IsError(Verify(Graph()), {"no output"}));
}

TEST(Passes, RemoveDeadCodeButNotEffectsOrSizesFromData) {
  Graph graph = Parsed(
      "input x: i64[] capture w: f32[2] a = sin(w) b = cos(a) k = next_key() n = item(x) return x");
  EXPECT_TRUE(EliminateDeadCode(graph));
  ExpectGraph(graph, "input x: i64[] k = next_key() n = item(x) return x");
  EXPECT_FALSE(EliminateDeadCode(graph));
}

TEST(Passes, MergeEqualCalls) {
  Graph graph =
      Parsed("input x: f32[2] a = sin(x) b = sin(x) c = mul(a, x) d = mul(x, b) return (c, d)");
  EXPECT_TRUE(EliminateCommonSubexpressions(graph));
  ExpectGraph(graph, "input x: f32[2] a = sin(x) c = mul(a, x) return (c, c)");
}

TEST(Passes, DoNotMergeCallsThatOnlyLookAlike) {
  Graph graph = Parsed(R"(input x: i64[2] input y: i64[2]
      a = sub(x, y) b = sub(y, x) c = mul(x, 2) d = mul(x, 2.0) e = div(x, 0.0) f = div(x, -0.0)
      g = next_key() h = next_key() i = sum(x, [0], true) j = sum(x, [0], false) return (a, b, c, d, e, f, g, h, i, j))");
  EXPECT_FALSE(EliminateCommonSubexpressions(graph));
}

// Turns one neg(neg(x)) into x.
bool CancelNegations(Graph& graph) {
  for (Node& node : graph) {
    if (!node.Calls(prim::neg) || !node.input(0)->Calls(prim::neg)) continue;
    graph.ReplaceAllUses(&node, node.input(0)->input(0));
    graph.Erase(&node);
    return true;
  }
  return false;
}

TEST(Pipeline, RunsUsersPassesToAFixedPointInSubgraphsToo) {
  const auto with_branch = [](std::string_view branch) {
    return absl::StrCat("input p: bool[] input x: f32[2] r = cond(p, graph { input x: f32[2] ",
                        branch,
                        " }, graph { input x: f32[2] return x }, [x]) y = getitem(r, 0) return y");
  };
  Graph graph = Parsed(with_branch("a = neg(x) b = neg(a) c = neg(b) d = neg(c) return d"));
  std::string log;
  PassPipeline pipeline;
  pipeline.Add("cancel", CancelNegations).Add("dce", EliminateDeadCode).RepeatUpTo(5);
  pipeline.OnChange([&](std::string_view pass, const Graph&) { absl::StrAppend(&log, pass, " "); });
  EXPECT_TRUE(ValueOrThrow(pipeline.Run(graph)));
  ExpectGraph(graph, with_branch("return x"));
  EXPECT_EQ(log, "cancel dce cancel dce ");
  EXPECT_FALSE(ValueOrThrow(pipeline.Run(graph)));
}

TEST(Pipeline, NamesThePassThatFails) {
  Graph graph = Parsed("input x: f32[2] s = sum(x, [0], false) return s");
  EXPECT_ERROR(PassPipeline().Add("restless", [](Graph&) { return true; }).RepeatUpTo(3).Run(graph),
               "after 3 rounds");
  const auto breaks = [](Graph& g) { return g.SetAttr(g.Find("s"), 1, true), true; };
  EXPECT_ERROR(PassPipeline().Add("breaks", breaks).Run(graph), "pass breaks: node s");
}

TEST(Registry, RefusesBadSchemasAndTakenNames) {
  EXPECT_FAILS(Op("add(Tensor self)", nullptr), "exists already");
  EXPECT_FAILS(Op("twice", nullptr), "not of the form");
  EXPECT_FAILS(Op("twice(tensor x)", nullptr), "'tensor x'");
  EXPECT_EQ(Op::Find("twice"), nullptr);
  EXPECT_EQ(&Op::Named("add"), &prim::add);
}

TEST(Editing, WrapsAnInputThatGivesASize) {
  Graph graph = Parsed("input x: f32[n] z = reshape(x, [n, 1]) return z");
  Node* x = graph.Find("x");
  const Graph::InsertBefore insert(graph, graph.Find("z"));
  graph.ReplaceAllUses(x, graph.AddCall(prim::neg, {x}));
  ExpectGraph(
      graph,
      "input x: f32[n] sym_size = sym_size(x, 0) neg = neg(x) z = reshape(neg, [n, 1]) return z");
}

TEST(Editing, KeepsNamesWithTwoNumbersUnique) {
  Graph graph;
  std::string names;
  for (const char* name : {"x_1", "x_1_2", "x_1_2"})
    names += graph.AddPlaceholder(name, Type(DType::kFloat32, {}))->name() + " ";
  EXPECT_EQ(names, "x_1 x_1_2 x_1_1 ");
}

}  // namespace
}  // namespace isotrace
