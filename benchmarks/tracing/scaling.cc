// How the time and memory of tracing grow with the size of the graph.
#include <malloc.h>

#include "benchmark/benchmark.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

// Unary and binary ops, numbers, and an op with symbolic attributes.
Tensor Chain(Tensor x, int64_t nodes) {
  const Tensor first = x;
  for (int64_t i = 0; i < nodes; i += 4) x = reshape(sin(x) * 0.5 + first, x.shape());
  return x;
}

Tensor Example() { return ones({2, 3}); }

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// Includes destroying the program.
void TraceChain(benchmark::State& state, TraceMode mode) {
  const int64_t nodes = state.range(0);
  const Tensor example = Example();
  for (auto iteration : state) {
    benchmark::DoNotOptimize(ValueOrThrow(Trace({.mode = mode}, Chain, example, nodes)));
  }
  // Measured before the trace returns, so that the tracer's own tables count too.
  const double before = HeapBytes();
  ThrowIfError(Trace(
                   {.mode = mode},
                   [&](const Tensor& x) {
                     Chain(x, nodes);
                     state.counters["bytes_per_node"] =
                         (HeapBytes() - before) / static_cast<double>(nodes);
                   },
                   example)
                   .status());
  using Counter = benchmark::Counter;
  state.counters["time_per_node"] =
      Counter(static_cast<double>(nodes), Counter::kIsIterationInvariantRate | Counter::kInvert);
  state.SetComplexityN(nodes);
}

// A trace of 8 ops that takes one outer value and closes over another, after `range` outer nodes.
void InnerTrace(benchmark::State& state) {
  const auto outer = [&](const Tensor& x) {
    const Tensor last = Chain(x, state.range(0));
    for (auto iteration : state) {
      benchmark::DoNotOptimize(
          ValueOrThrow(Trace([&](const Tensor& y) { return Chain(y + x, 8); }, last)));
    }
  };
  ThrowIfError(Trace({.mode = TraceMode::kSymbolic}, outer, Example()).status());
  state.SetComplexityN(state.range(0));
}

void UpToAMillion(benchmark::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1'000, 1'000'000)->Complexity();
}

BENCHMARK_CAPTURE(TraceChain, real, TraceMode::kReal)->Apply(UpToAMillion);
BENCHMARK_CAPTURE(TraceChain, fake, TraceMode::kFake)->Apply(UpToAMillion);
BENCHMARK_CAPTURE(TraceChain, symbolic, TraceMode::kSymbolic)->Apply(UpToAMillion);
BENCHMARK(InnerTrace)->Apply(UpToAMillion);

}  // namespace
}  // namespace isotrace
