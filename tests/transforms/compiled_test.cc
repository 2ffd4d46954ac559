// Transforms around and inside compiled code.
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/examples/models/transformer.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/runtime/jit.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/reference_backend.h"

namespace isotrace {
namespace {

using T = const Tensor&;

// Sums of a few hundred f32 terms, in another order than the reference kernels'.
constexpr double kTolerance = 1e-4;

Values OnReference(const Example& e) {
  const BackendScope scope(ReferenceBackend());
  return e.Run();
}

Values Compiled(const Example& e) {
  const Executable executable =
      ValueOrThrow(Compile(Traced({.mode = TraceMode::kSymbolic}, e.f, e.inputs)));
  manual_seed(7);
  return ValueOrThrow(executable.Run(e.inputs));
}

class CompiledOp : public testing::TestWithParam<Case> {};

TEST_P(CompiledOp, DerivativesMatchTheReferenceKernels) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    Draw d(seed, seed);
    Example e = GetParam().make(d);
    for (Tensor& x : e.inputs) x = IsFloatingTensor(x) ? to(x, DType::kFloat32) : x;
    e.f = seed > 0 ? Pulled(e.f) : Pushed(e.f);
    EXPECT_TRUE(Near(Compiled(e), OnReference(e), kTolerance)) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(All, CompiledOp, testing::ValuesIn(AllCases()),
                         testing::PrintToStringParamName());

TEST(CompiledGrad, OneTransformerStepServesEverySize) {
  using examples::Transformer;
  const Transformer model =
      Transformer::Create({.vocabulary = 11, .max_length = 6, .blocks = 2, .heads = 2, .width = 8},
                          examples::InitialWeight);
  const auto loss = [](const Transformer& m, T tokens) {
    return cross_entropy(flatten(m(tokens), 0, 1), flatten(tokens));
  };
  const Function step = [&](const Values& x) {
    return Flatten(ValueAndGrad(loss)(model, x[0])).leaves;
  };
  const Program program =
      Traced({.mode = TraceMode::kSymbolic}, step, Values{randint(0, 11, {1, 1})});
  const Executable executable = ValueOrThrow(Compile(program));
  for (const Shape& shape : {Shape{1, 1}, Shape{3, 6}}) {
    const Example e = {{randint(0, 11, shape)}, step};
    EXPECT_TRUE(Near(ValueOrThrow(executable.Run(e.inputs)), OnReference(e), kTolerance));
  }
}

Tensor Cubes(T x) { return sum(x * x * x); }

TEST(Jit, ComposesOnEitherSideOfEachTransform) {
  const auto inside = Jit(Cubes);
  const auto around = Jit(Vmap(Grad(inside)));
  for (const int64_t size : {2, 3, 1}) {
    const Tensor x = Sample({size}), batch = Sample({size + 1, size});
    EXPECT_TRUE(Near(Grad(inside)(x), 3 * x * x));
    EXPECT_TRUE(Near(Hessian(inside)(x), eye(size) * 6 * x));
    EXPECT_TRUE(Near(Vmap(inside)(batch), sum(batch * batch * batch, 1)));
    EXPECT_TRUE(Near(around(batch), 3 * batch * batch));
  }
}

TEST(Jit, NeverReusesAValueThatItClosedOverInsideATransform) {
  Tensor closed_over;
  const auto inner = Jit([&](T y) { return sum(y * closed_over); });
  const auto f = [&](T x) {
    closed_over = x * x;
    return inner(x);
  };
  for (const uint32_t seed : {1, 2, 3}) {
    const Tensor x = Sample({3}, seed), batch = Sample({2, 3}, seed);
    EXPECT_TRUE(Near(Grad(f)(x), 3 * x * x));
    EXPECT_TRUE(Near(Vmap(f)(batch), sum(batch * batch * batch, 1)));
  }
}

}  // namespace
}  // namespace isotrace
