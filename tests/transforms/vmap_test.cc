// Vmap as users meet it.
#include <set>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;

Tensor Product(T a, T b) { return a * b; }

size_t DistinctValues(T x) {
  const std::vector<float> values = x.ToVector<float>();
  return std::set(values.begin(), values.end()).size();
}

TEST(Vmap, Nests) {
  const auto outer = Vmap(Vmap(Product, {.in = {kShared, 0}}), {.in = {0, kShared}});
  EXPECT_TRUE(Near(outer(Floats({1, 2}), Floats({3, 4, 5})), Floats({3, 4, 5, 6, 8, 10}, {2, 3})));
  const Tensor a = Floats({1, 2});
  const auto closing = [&](T x) { return Vmap([&](T y) { return x - y; })(a); };
  EXPECT_TRUE(Near(Vmap(closing)(a), Floats({0, -1, 1, 0}, {2, 2})));
}

TEST(Vmap, PlacesEachResult) {
  const Tensor x = Sample({2, 3}), shared = Sample({4});
  const auto f = [&](T row, double scale) { return std::vector{row * scale, shared, shared}; };
  EXPECT_TRUE(Near(Vmap(f, {.out = {-1, 0, kShared}})(x, 2.0),
                   {transpose(x, 0, 1) * 2, expand(shared, {2, 4}), shared}));
}

TEST(Vmap, PromotesAsOneExampleWould) {
  const Tensor wide = to(Floats({2, 3}), DType::kFloat64);
  EXPECT_TRUE(Near(Vmap(Product)(wide, ones({2, 1})), Floats({2, 3}, {2, 1})));
  EXPECT_TRUE(Near(Vmap(Product, {.in = {0, kShared}})(ones({2}), select(wide, 0, 0)),
                   full({2}, 2.0, DType::kFloat64)));
}

TEST(Vmap, TakesAnEmptyBatch) {
  const auto f = [](T x, T w) {
    return Cond(sum(x) > 0, [&] { return sum(conv1d(x, w)); }, [&] { return amax(x); });
  };
  EXPECT_TRUE(Near(Vmap(f)(zeros({0, 1, 4}), zeros({0, 1, 1, 2})), zeros({0})));
}

TEST(Vmap, EachExampleDrawsItsOwnNumbersByDefault) {
  const auto noise = [](T /*x*/) { return rand({2}); };
  const auto in_a_loop = [](T x) {
    return Scan([](T c, T) { return std::pair(c, rand({})); }, x, zeros({2})).second;
  };
  EXPECT_EQ(DistinctValues(Vmap(noise)(zeros({3}))), 6);
  EXPECT_EQ(DistinctValues(Vmap(in_a_loop)(zeros({3}))), 6);
  EXPECT_EQ(DistinctValues(Vmap(Vmap(noise))(zeros({3, 3}))), 18);
  EXPECT_EQ(DistinctValues(Vmap(Vmap(noise, {.randomness = Randomness::kSame}))(zeros({3, 4}))), 6);
}

TEST(Vmap, PerSampleGradientsUseEachExamplesDropoutMask) {
  const auto f = [](T x) {
    const Tensor y = dropout(x);
    return std::pair(sum(y), y);
  };
  const auto [value, gradient] = Vmap(ValueAndGrad(f))(ones({2, 32}));
  EXPECT_TRUE(Near(gradient, value.second));
  EXPECT_FALSE(Near(select(gradient, 0, 0), select(gradient, 0, 1)));
}

TEST(Vmap, TracesToBatchedOpsAlone) {
  const auto f = [](T w, T x) { return sum(softmax(relu(linear(x, w)), 0) * x); };
  EXPECT_EQ(OpNames(Traced({}, Vmap(f, {.in = {kShared, 0}}), Sample({3, 3}), Sample({5, 3}))),
            "linear relu softmax mul sum");
}

TEST(Vmap, AWhileWithASharedPredicateNeedsNoSelection) {
  const auto f = [](T x) {
    using State = std::pair<Tensor, Tensor>;
    const auto step = [&](const State& s) { return State(s.first + 1, s.second * x); };
    return While([](const State& s) { return s.first < 3; }, step, State(zeros({}), ones({})));
  };
  const auto mapped = Vmap(f, {.out = {kShared, 0}});
  EXPECT_TRUE(Near(Flatten(mapped(Floats({2, 3}))).leaves, {full({}, 3.0), Floats({8, 27})}));
}

TEST(Vmap, ErrorsNameTheCause) {
  const Tensor x = Sample({2, 3});
  const auto identity = [](T v) { return v; };
  EXPECT_FAILS(Vmap(Product)(x, Sample({4, 3})), "batch sizes differ: 2, and 4");
  EXPECT_FAILS(Vmap(Product)(x, Sample({2, 4})), "mul(f32[3], f32[4])", "vmap_test.cc");
  EXPECT_FAILS(Vmap(Product, {.in = {0, 0, 0}})(x, x), "3 axes are given for 2 arguments");
  EXPECT_FAILS(Vmap(identity, {.in = {2}})(x), "f32[2, 3] has no axis 2");
  EXPECT_FAILS(Vmap(identity, {.out = {-3}})(x), "has no axis -3");
  EXPECT_FAILS(Vmap(identity, {.in = {kShared}})(x), "at least one tensor");
  EXPECT_FAILS(Vmap(identity, {.out = {kShared}})(x), "depends on the example");
  EXPECT_FAILS(Vmap([](T v) { return masked_select(v, v > 0); })(x), "size cannot depend");
  EXPECT_FAILS(Vmap([](T v) { return v * sum(v).item<float>(); })(x), "inside Vmap", "Cond");

  Tensor leaked;
  Vmap([&](T v) { return leaked = sin(v); })(x);
  EXPECT_FAILS(leaked + 1, "made by sin at", "escaped from a Vmap");
  EXPECT_FAILS(Vmap(identity)(leaked), "escaped from a Vmap");
  EXPECT_FALSE(AnyModeActive());
}

}  // namespace
}  // namespace isotrace
