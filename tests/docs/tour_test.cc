// The code of the pages that a newcomer reads first: README.md, tour.md and from-pytorch.md.
#include <iostream>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/docs/example.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"
#include "isotrace/tracer/transforms.h"

namespace {

using namespace isotrace;

TEST_F(Example, Readme) {
  const Tensor weight = randn({10, 64});
  const auto model = [&](const Tensor& x) { return softmax(linear(x, weight), -1); };

  Program program = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, model, randn({4, 64})));
  std::cout << program.ToTable();

  Executable fast = ValueOrThrow(Compile(program));
  Tensor y = ValueOrThrow(fast.Run({randn({500, 64})}))[0];  // Any batch size.
  EXPECT_TRUE(absl::StrContains(Printed(), "call_function  softmax"));
  EXPECT_TRUE(Near(sum(y, 1), ones({500}), 1e-5));
}

struct Neuron {
  Tensor weight, bias;
};
ISOTRACE_STRUCT(Neuron, weight, bias);

Tensor Predict(const Neuron& neuron, const Tensor& x) {
  return sigmoid(linear(x, neuron.weight, neuron.bias));
}

TEST_F(Example, Tour) {
  const Tensor x = Tensor::FromVector<float>({0, 0, 0, 1, 1, 0, 1, 1}, {4, 2});
  const Tensor y = amax(x, 1, /*keepdim=*/true);
  std::cout << transpose(y, 0, 1) << "\n" << sum(x * 2 + 1, 0) << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));

  Neuron neuron = {zeros({1, 2}), zeros({1})};
  const Program fixed = ValueOrThrow(Trace({.names = {"neuron", "x"}}, Predict, neuron, x));
  std::cout << fixed;
  EXPECT_TRUE(Shows("tour.md", Printed()));

  const TraceOptions any_batch = {.mode = TraceMode::kFake,
                                  .names = {"neuron", "x"},
                                  .dims = {{"x", {Dim::Named("batch"), Dim::Static()}}}};
  const Program program = ValueOrThrow(Trace(any_batch, Predict, neuron, x));
  std::cout << program.Invoke(neuron, ones({2, 2})) << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));

  const Executable fast = ValueOrThrow(Compile(program));
  const Tensor many = ValueOrThrow(fast.Run({neuron.weight, neuron.bias, rand({1000, 2})}))[0];
  std::cout << many.type() << "\n";
  std::cout << fast.Run({neuron.weight, neuron.bias, ones({4, 3})}).status().message() << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));

  const auto loss = Jit([](const Neuron& neuron, const Tensor& x, const Tensor& y) {
    return binary_cross_entropy(Predict(neuron, x), y);
  });
  std::cout << loss(neuron, x, y) << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));

  const auto step = Jit([&](const Neuron& neuron, const Tensor& x, const Tensor& y) {
    const Neuron gradient = Grad(loss)(neuron, x, y);
    return TreeMap([](const Tensor& p, const Tensor& g) { return p - 2 * g; }, neuron, gradient);
  });
  for (int i = 0; i < 100; ++i) neuron = step(neuron, x, y);
  std::cout << round(flatten(Predict(neuron, x))) << "\ntraces: " << step.statistics().traces
            << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));

  const auto trained = [&](const Tensor& x) { return flatten(Predict(neuron, x)) > 0.5; };
  const Program whole = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, trained, x));
  ThrowIfError(Save("or.isotrace", whole));

  const Executable served = ValueOrThrow(Compile(ValueOrThrow(Load("or.isotrace"))));
  std::cout << ValueOrThrow(served.Run({slice(x, 0, 0, 2)}))[0] << "\n";
  EXPECT_TRUE(Shows("tour.md", Printed()));
}

TEST_F(Example, FromPyTorch) {
  const Tensor x = Floats({1, 2}, {1, 2}), w = Floats({1, 0, 0, 1, -1, -1, 1, 1}, {4, 2});
  const auto f = [](const Tensor& x, const Tensor& w) {
    return sum(slice(relu(linear(x, w)), 1, 1), -1);
  };
  const Program gm = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, f, x, w));
  const Tensor y = gm.Invoke(x, w);
  EXPECT_TRUE(Near(y, Floats({5})));
}

}  // namespace
