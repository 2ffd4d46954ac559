// How the time to compile a program and plan its first run grows with the size of its graph.
#include "benchmark/benchmark.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

constexpr int64_t kWidth = 16;

// One value has a user in every step.
Tensor Chain(Tensor x, int64_t nodes) {
  const Tensor first = x;
  for (int64_t i = 0; i < nodes; i += 4) x = reshape(sin(x) * 0.5 + first, x.shape());
  return x;
}

// Each layer gives every pass something to do.
Tensor Layers(Tensor x, int64_t nodes) {
  constexpr int64_t kNodes = 18;
  const auto weight = [] {
    return Tensor::FromVector(std::vector<float>(kWidth * kWidth, 0.01F), {kWidth, kWidth});
  };
  for (int64_t i = 0; i < nodes; i += kNodes) {
    const Tensor scores = matmul(linear(x, weight()) * 2, transpose(linear(x, weight()), 0, 1));
    const Tensor y = linear(matmul(softmax(scores / 4, -1), x), weight()) - 1;
    x = layer_norm(y * sigmoid(y) + x, {kWidth});
  }
  return x;
}

void CompileAndRun(benchmark::State& state, Tensor (*model)(Tensor, int64_t)) {
  const Tensor x = ones({4, kWidth});
  const Program program = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic,
                                              .names = {"x"},
                                              .dims = {{"x", {Dim::Dynamic(), Dim::Static()}}}},
                                             model, x, state.range(0)));
  for (auto iteration : state) {
    benchmark::DoNotOptimize(ValueOrThrow(ValueOrThrow(Compile(program)).Run({x})));
  }
  using Counter = benchmark::Counter;
  const auto nodes = static_cast<int64_t>(program.graph().size());
  state.counters["time_per_node"] =
      Counter(static_cast<double>(nodes), Counter::kIsIterationInvariantRate | Counter::kInvert);
  state.SetComplexityN(nodes);
}

void UpToAHundredThousand(benchmark::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)
      ->Range(1'000, 100'000)
      ->Unit(benchmark::kMillisecond)
      ->Complexity();
}

BENCHMARK_CAPTURE(CompileAndRun, chain, Chain)->Apply(UpToAHundredThousand);
BENCHMARK_CAPTURE(CompileAndRun, layers, Layers)->Apply(UpToAHundredThousand);

}  // namespace
}  // namespace isotrace
