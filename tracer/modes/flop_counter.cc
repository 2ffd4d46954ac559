#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/modes.h"

namespace isotrace {
namespace {

// The operations of one primitive call.
SymInt Flops(const OpCall& call, const Type& result) {
  const Op& op = call.op;
  if (op.is_pointwise()) return op == prim::detach || op == prim::to ? 0 : result.numel();
  if (op == prim::matmul) return 2 * result.numel() * call.inputs[0].size(-1);
  // Each element of the forward result meets one output channel's weights.
  const auto convolution = [](const Shape& forward, const Shape& weight) {
    return 2 * NumElements(forward) * NumElements({weight.begin() + 1, weight.end()});
  };
  if (op == prim::convolution) return convolution(result.shape(), call.inputs[1].shape());
  if (op == prim::convolution_backward_input)
    return convolution(call.inputs[0].shape(), call.inputs[1].shape());
  if (op == prim::convolution_backward_weight)
    return convolution(call.inputs[0].shape(), result.shape());
  if (op == prim::avg_pool || op == prim::max_pool || op == prim::max_pool_select) {
    return result.numel() * NumElements(call.attr("kernel_size").shape());
  }
  if (op == prim::avg_pool_backward || op == prim::max_pool_backward) {
    return call.inputs[0].numel() * NumElements(call.attr("kernel_size").shape());
  }
  if (op == prim::index_add || op == prim::scatter_add) return call.inputs[2].numel();
  const bool reduces =
      op.traits().reduction || op == prim::argmax || op == prim::argmin || op == prim::cumsum;
  return reduces ? call.inputs[0].numel() : 0;
}

// Adds up the primitives that reach it, on types alone.
class Tally final : public DispatchMode {
 public:
  bool IsLevel() const override { return true; }

  Tensors Handle(const OpCall& call) override {
    const Types types = call.Infer();
    if (!types.empty()) flops += Flops(call, types[0]);
    for (const Attr& attr : call.attrs) {
      if (attr.is_graph()) AddBody(call, *attr.graph());
    }
    Tensors results;
    for (const Type& type : types) results.push_back(FakeOf(type));
    return results;
  }

  SymInt flops;
  SymInt first_passes;  // The part of `flops` that is one run of each outermost subgraph.

 private:
  void AddBody(const OpCall& call, const Graph& body) {
    Tensors arguments(call.inputs.begin() + (call.op == prim::cond ? 1 : 0), call.inputs.end());
    SymInt runs = 1;
    if (call.op == prim::scan) {
      const int64_t first = call.attr("carries").integer();
      runs = arguments[first].size(0);
      for (int64_t i = first; i < first + call.attr("scanned").integer(); ++i) {
        const Shape& shape = call.inputs[i].shape();
        arguments[i] = Tensor::Fake(arguments[i].dtype(), {shape.begin() + 1, shape.end()});
      }
    }
    Tally inner;
    const Isolation isolation(Isolation::Keep::kNothing, &inner);
    // A body whose guards fail at these sizes cannot run, and so costs nothing.
    const absl::Status status = Catch([&] { Interpreter(body).Run(arguments); });
    if (!absl::IsFailedPrecondition(status) && !absl::IsInvalidArgument(status))
      ThrowIfError(status);
    flops += inner.flops * runs;
    first_passes += inner.flops;
  }
};

}  // namespace

Tensors FlopCounter::Handle(const OpCall& call) {
  Tensors results = Dispatch(call);

  // Counting happens in a scratch environment, so that it leaves no guard or symbol behind.
  ShapeEnv scratch;
  scratch.set_enclosing(ShapeEnv::Current());
  const ShapeEnv::Scope scope(&scratch);
  Tally tally;
  {
    const Isolation isolation(Isolation::Keep::kNothing, &tally);
    Tensors fakes;
    for (const Tensor& input : call.inputs) fakes.push_back(FakeOf(input.type()));
    Dispatch(call.With(std::move(fakes)));
  }
  SymInt bytes;
  for (const Tensors* tensors : {&call.inputs, static_cast<const Tensors*>(&results)}) {
    for (const Tensor& tensor : *tensors) {
      if (tensor.type().is_tensor()) bytes += tensor.numel() * ByteSize(tensor.dtype());
    }
  }
  const auto on_examples = [&](const SymInt& count) {
    return scratch.ExampleOf(count)
        .Substitute([&](const Symbol& /*no_example*/) {
          complete_ = false;
          return SymInt(0);
        })
        .value();
  };
  Cost& cost = by_op_[call.name()];
  ++cost.calls;
  // This mode met the ops of a control-flow op's bodies once already, while they were traced.
  cost.flops +=
      on_examples(call.op.traits().structural ? tally.flops - tally.first_passes : tally.flops);
  cost.bytes += on_examples(bytes);
  return results;
}

FlopCounter::Cost FlopCounter::total() const {
  Cost sum;
  for (const auto& [op, cost] : by_op_)
    sum = {sum.calls + cost.calls, sum.flops + cost.flops, sum.bytes + cost.bytes};
  return sum;
}

}  // namespace isotrace
