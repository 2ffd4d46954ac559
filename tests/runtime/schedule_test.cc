#include "isotrace/runtime/schedule/schedule.h"

#include <string>

#include "gtest/gtest.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"

namespace isotrace::runtime {
namespace {

// The groups of `calls`, which may use the inputs below, after a line break.
std::string Groups(const std::string& calls, Fusions fusions = {}) {
  const Graph graph = ValueOrThrow(ParseGraph(R"(graph {
    input x: f32[n, 8]
    input y: f32[n, 8]
    input w: f32[8, 8]
    input b: f32[8]
    input i: i64[n, 8])" + calls + "\n}"));
  std::vector<const Node*> nodes;
  for (const Node& node : graph) {
    if (node.is_call() && node.type().is_tensor()) nodes.push_back(&node);
  }
  const auto placer = [](const Node& call) {
    if (call.op().is_pointwise() || call.op().traits().reduction) return Placement::kLoop;
    return call.op().name() == "matmul" ? Placement::kProduct : Placement::kSingle;
  };
  std::string text = "\n";
  for (const Group& group : Schedule(graph.sizes(), nodes, placer, fusions)) {
    if (group.kind != Group::Kind::kView) text += ToString(group) + "\n";
  }
  return text;
}

constexpr const char* kSoftmax = R"(
    top = amax(x, [-1], true)
    shifted = sub(x, top)
    e = exp(shifted)
    total = sum(e, [1], true)
    scale = div(1, total)
    p = mul(e, scale)
    return (p))";

constexpr const char* kLayer = R"(
    m = matmul(x, w)
    biased = add(m, b)
    active = maximum(biased, 0)
    out = add(y, active)
    return (out))";

TEST(ScheduleTest, RowReductionsStayInTheLoop) {
  EXPECT_EQ(Groups(kSoftmax), "\nfused: top shifted e total scale p -> p\n");
}

TEST(ScheduleTest, BranchesThatMeetShareALoopWithSeveralResults) {
  EXPECT_EQ(Groups(R"(
    p = mul(x, 2)
    q = gt(y, b)
    r = where(q, p, y)
    return (p, r))"),
            "\nfused: p q r -> p r\n");
}

TEST(ScheduleTest, ALoopUsesTheSumsOfOneChoiceOfDimensions) {
  EXPECT_EQ(Groups(R"(
    p = mul(x, y)
    s = sum(p, [0], true)
    q = div(p, s)
    t = sum(q, [1], true)
    r = div(q, t)
    return (r))"),
            "\nfused: p s q t -> q t\nfused: r -> r\n");
}

TEST(ScheduleTest, ASumJoinsItsOperandsLoopFromAnywhere) {
  EXPECT_EQ(Groups(R"(
    p = mul(x, y)
    m = matmul(p, w)
    s = sum(p, [0], false)
    return (m, s))"),
            "\nfused: p s -> p s\nproduct: m -> m\n");
}

TEST(ScheduleTest, WhatIsBroadcastIsNotComputedForEveryElement) {
  EXPECT_EQ(Groups(R"(
    e = exp(b)
    p = mul(x, e)
    return (p))"),
            "\nfused: e -> e\nfused: p -> p\n");
}

TEST(ScheduleTest, NeverFusesAroundAnotherKernel) {
  EXPECT_EQ(Groups(R"(
    e = exp(x)
    v = permute(e, [0, 1])
    c = cumsum(v, 0)
    p = mul(e, c)
    return (p))"),
            "\nfused: e -> e\nsingle: c -> c\nfused: p -> p\n");
}

TEST(ScheduleTest, AViewThatIsUsedLaterDoesNotEndALoop) {
  EXPECT_EQ(Groups(R"(
    e = exp(x)
    t = permute(e, [1, 0])
    p = mul(e, y)
    m = matmul(t, p)
    return (m))"),
            "\nfused: e p -> e p\nproduct: m -> m\n");
}

TEST(ScheduleTest, CallsOfAnyDTypesShareALoop) {
  EXPECT_EQ(Groups(R"(
    j = add(i, 1)
    p = mul(x, j)
    return (p))"),
            "\nfused: j p -> p\n");
}

TEST(ScheduleTest, AProductTakesBiasActivationAndResidual) {
  EXPECT_EQ(Groups(kLayer), "\nproduct: m biased active out -> out\n");
}

TEST(ScheduleTest, AnEpilogueStopsAtAValueThatIsUsedAgain) {
  EXPECT_EQ(Groups(R"(
    m = matmul(x, w)
    biased = add(b, m)
    active = maximum(biased, 0)
    return (active, biased))"),
            "\nproduct: m biased -> biased\nfused: active -> active\n");
}

TEST(ScheduleTest, AnEpilogueTakesAScaleAndAClampAfterTheResidual) {
  EXPECT_EQ(Groups(R"(
    m = matmul(x, w)
    scaled = mul(b, m)
    biased = add(scaled, b)
    added = add(biased, y)
    low = maximum(added, 0)
    out = minimum(low, 6)
    return (out))"),
            "\nproduct: m scaled biased added low out -> out\n");
}

TEST(ScheduleTest, AnEpilogueKeepsItsOrder) {
  EXPECT_EQ(Groups(R"(
    m = matmul(x, w)
    active = maximum(m, 0)
    biased = add(active, b)
    k = matmul(x, w)
    early = minimum(k, 1)
    added = add(early, y)
    late = maximum(added, 0)
    l = matmul(y, w)
    shifted = add(l, b)
    other = mul(shifted, b)
    return (biased, late, other))"),
            R"(
product: m active -> active
fused: biased -> biased
product: k early added -> added
fused: late -> late
product: l shifted -> shifted
fused: other -> other
)");
}

TEST(ScheduleTest, EachFusionCanBeTurnedOff) {
  EXPECT_EQ(Groups(kLayer, {.epilogues = false}),
            "\nproduct: m -> m\nfused: biased active out -> out\n");
  EXPECT_EQ(std::ranges::count(Groups(kSoftmax, {.loops = false}), ':'), 6);
}

}  // namespace
}  // namespace isotrace::runtime
