#include "isotrace/tracer/run_control_flow.h"

#include <algorithm>
#include <cstring>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::internal {
namespace {

std::vector<Tensor> RunBody(const Attr& body, absl::Span<const Tensor> arguments) {
  return Interpreter(*body.graph()).Run(arguments);
}

bool IsTrue(const Tensor& predicate) { return predicate.ElementAt(0).integer().Is(1); }

size_t Bytes(const Tensor& tensor) { return tensor.numel().value() * ByteSize(tensor.dtype()); }

Tensors RunCond(const OpCall& call) {
  const std::vector<Tensor> results = RunBody(call.attrs[IsTrue(call.inputs[0]) ? 0 : 1],
                                              absl::MakeConstSpan(call.inputs).subspan(1));
  return {results.begin(), results.end()};
}

Tensors RunWhile(const OpCall& call, size_t carries) {
  Tensors values = call.inputs;
  while (IsTrue(RunBody(call.attrs[0], values)[0])) {
    std::ranges::move(RunBody(call.attrs[1], values), values.begin());
  }
  values.resize(carries);
  return values;
}

Tensor Row(const Tensor& tensor, int64_t index) {
  Tensor row = Tensor::Uninitialized(
      {tensor.dtype(), Shape(tensor.shape().begin() + 1, tensor.shape().end())});
  std::memcpy(row.mutable_data(), static_cast<const char*>(tensor.data()) + index * Bytes(row),
              Bytes(row));
  return row;
}

Tensors RunScan(const OpCall& call, const Types& types) {
  const size_t carries = call.attrs[1].integer(), scanned = call.attrs[2].integer();
  const int64_t length = call.inputs[carries].size(0).value();
  Tensors values = call.inputs, results(carries);
  for (size_t i = carries; i < types.size(); ++i)
    results.push_back(Tensor::Uninitialized(types[i]));
  for (int64_t step = 0; step < length; ++step) {
    const int64_t index = call.attrs[3].boolean() ? length - 1 - step : step;
    for (size_t i = carries; i < carries + scanned; ++i) values[i] = Row(call.inputs[i], index);
    const std::vector<Tensor> next = RunBody(call.attrs[0], values);
    std::copy_n(next.begin(), carries, values.begin());
    for (size_t i = carries; i < next.size(); ++i) {
      const size_t bytes = Bytes(next[i]);
      std::memcpy(static_cast<char*>(results[i].mutable_data()) + index * bytes, next[i].data(),
                  bytes);
    }
  }
  std::copy_n(values.begin(), carries, results.begin());
  return results;
}

}  // namespace

Tensors RunControlFlow(const OpCall& call, const Types& types) {
  if (call.op == prim::cond) return RunCond(call);
  return call.op == prim::while_loop ? RunWhile(call, types.size()) : RunScan(call, types);
}

}  // namespace isotrace::internal
