#include "isotrace/tracer/dispatch/run_control_flow.h"

#include <algorithm>
#include <cstring>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::internal {
namespace {

std::vector<Tensor> TakeArguments(Tensors& values, size_t carries) {
  std::vector<Tensor> arguments(values.begin(), values.end());
  std::fill_n(values.begin(), carries, Tensor());
  return arguments;
}

bool IsTrue(const Tensor& predicate) { return predicate.ElementAt(0).integer().Is(1); }

Tensors RunCond(const OpCall& call, SubgraphRunner run) {
  const std::vector<Tensor> results =
      run(call.attr(IsTrue(call.inputs[0]) ? "true_fn" : "false_fn"),
          {call.inputs.begin() + 1, call.inputs.end()});
  return {results.begin(), results.end()};
}

Tensors RunWhile(const OpCall& call, size_t carries, SubgraphRunner run) {
  Tensors values = call.inputs;
  while (IsTrue(run(call.attr("cond_fn"), {values.begin(), values.end()})[0])) {
    ThrowIfStopped();
    std::ranges::move(run(call.attr("body_fn"), TakeArguments(values, carries)), values.begin());
  }
  values.resize(carries);
  return values;
}

Tensor Row(const Tensor& tensor, int64_t index) {
  Tensor row = Tensor::Uninitialized(
      {tensor.dtype(), Shape(tensor.shape().begin() + 1, tensor.shape().end())});
  const size_t bytes = ByteCount(row.type());
  std::memcpy(row.mutable_data(), static_cast<const char*>(tensor.data()) + index * bytes, bytes);
  return row;
}

Tensors RunScan(const OpCall& call, const Types& types, SubgraphRunner run) {
  const size_t carries = call.attr("carries").integer(), scanned = call.attr("scanned").integer();
  const int64_t length = call.inputs[carries].size(0).value();
  Tensors values = call.inputs, results(carries);
  for (size_t i = carries; i < types.size(); ++i)
    results.push_back(Tensor::Uninitialized(types[i]));
  for (int64_t step = 0; step < length; ++step) {
    ThrowIfStopped();
    const int64_t index = call.attr("reverse").boolean() ? length - 1 - step : step;
    for (size_t i = carries; i < carries + scanned; ++i) values[i] = Row(call.inputs[i], index);
    const std::vector<Tensor> next = run(call.attr("body_fn"), TakeArguments(values, carries));
    std::copy_n(next.begin(), carries, values.begin());
    for (size_t i = carries; i < next.size(); ++i) {
      const size_t bytes = ByteCount(next[i].type());
      std::memcpy(static_cast<char*>(results[i].mutable_data()) + index * bytes, next[i].data(),
                  bytes);
    }
  }
  std::copy_n(values.begin(), carries, results.begin());
  return results;
}

}  // namespace

Tensors RunControlFlow(const OpCall& call, const Types& types, SubgraphRunner run) {
  if (call.op == prim::cond) return RunCond(call, run);
  return call.op == prim::while_loop ? RunWhile(call, types.size(), run)
                                     : RunScan(call, types, run);
}

Tensors RunControlFlow(const OpCall& call, const Types& types) {
  return RunControlFlow(call, types,
                        [&](const Attr& subgraph, const std::vector<Tensor>& arguments) {
                          return Interpreter(*subgraph.graph()).Run(arguments);
                        });
}

}  // namespace isotrace::internal
