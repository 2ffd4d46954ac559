// A toy accelerator as a kernel provider: it runs its part of a model, inside the compiled plan.
//
//   backend [MODEL.pt2]
//
// It has kernels for six primitives. For any other op it asks, through an isolated trace, whether
// the op turns into only those: `linear` and `silu` do, and `softmax` does not.
#include "isotrace/tracer/backend.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/runtime/provider.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/trace.h"

namespace {

using namespace isotrace;
using kernels::RunContext;

bool HasKernel(const Node& call) {
  const auto is_f32 = [](const Node* node) {
    return node->type().is_tensor() && node->type().dtype() == DType::kFloat32;
  };
  // An operand may only repeat along the leading dimensions.
  const auto repeats = [&](const Node* operand) {
    const Shape& shape = call.type().shape();
    return SameShape(operand->type().shape(), {shape.end() - operand->type().rank(), shape.end()});
  };
  if (!is_f32(&call) || !std::ranges::all_of(call.inputs(), is_f32)) return false;
  if (call.Calls(prim::matmul)) return call.input(1)->type().rank() == 2;
  if (call.Calls(prim::permute)) return call.attr("dims").dims() == Dims{1, 0};
  if (call.Calls(prim::add) || call.Calls(prim::mul))
    return std::ranges::all_of(call.inputs(), repeats);
  return call.Calls(prim::sigmoid) || call.Calls(prim::tanh);
}

int64_t CountOf(const Node& node) { return node.type().numel().value(); }

// Gives element `i` of a call's result, from its first and last operands.
using Element = std::function<float(const float* a, const float* b, int64_t i)>;

Element ElementOf(const Node& call) {
  const int64_t first = CountOf(*call.input(0)), last = CountOf(*call.inputs().back());
  if (call.Calls(prim::add))
    return [=](auto* a, auto* b, int64_t i) { return a[i % first] + b[i % last]; };
  if (call.Calls(prim::mul))
    return [=](auto* a, auto* b, int64_t i) { return a[i % first] * b[i % last]; };
  if (call.Calls(prim::tanh)) return [](auto* a, auto*, int64_t i) { return std::tanh(a[i]); };
  if (call.Calls(prim::sigmoid))
    return [](auto* a, auto*, int64_t i) { return 1 / (1 + std::exp(-a[i])); };
  const int64_t depth = call.input(0)->type().size(-1).value(),
                width = call.type().size(-1).value();
  if (call.Calls(prim::permute))
    return [=](auto* a, auto*, int64_t i) { return a[i % width * depth + i / width]; };
  return [=](auto* a, auto* b, int64_t i) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += a[i / width * depth + k] * b[k * width + i % width];
    return sum;
  };
}

// A partition's primitives, whose results lie one after another in the plan's scratch memory.
class Routine {
 public:
  explicit Routine(Program primitives) : program_(std::move(primitives)) {
    for (const Node& node : program_.graph()) {
      if (!node.is_call()) continue;
      steps_.emplace_back(&node, ElementOf(node));
      offsets_[&node] = std::exchange(floats_, floats_ + CountOf(node));
    }
  }

  size_t scratch_bytes() const { return floats_ * sizeof(float); }

  void operator()(const RunContext& context) const {
    for (const auto& [call, element] : steps_) {
      const float *a = Locate(call->input(0), context), *b = Locate(call->inputs().back(), context);
      float* out = Locate(call, context);
      context.threads.ParallelFor(context.threads.count(), CountOf(*call),
                                  [&](int64_t i, int64_t end, int /*share*/) {
                                    for (; i < end; ++i) out[i] = element(a, b, i);
                                  });
    }
    size_t operand = program_.graph().placeholders().size();
    for (const Node* result : program_.graph().output()->inputs()) {
      std::copy_n(Locate(result, context), CountOf(*result), context.operand<float>(operand++));
    }
  }

 private:
  float* Locate(const Node* node, const RunContext& context) const {
    if (node->is_call()) return reinterpret_cast<float*>(context.scratch) + offsets_.at(node);
    const std::vector<Node*>& inputs = program_.graph().placeholders();
    return context.operand<float>(std::ranges::find(inputs, node) - inputs.begin());
  }

  Program program_;
  std::vector<std::pair<const Node*, Element>> steps_;
  std::map<const Node*, int64_t> offsets_;
  int64_t floats_ = 0;
};

class Accelerator final : public KernelProvider {
 public:
  std::string name() const override { return "accelerator"; }
  bool TakesPartitions() const override { return true; }

  // IsSupported traces the call in isolation, and opens what HasKernel refuses.
  bool Takes(const Node& call) const override {
    OpCall fake{call.op(), {}, call.attrs()};
    for (const Node* input : call.inputs()) fake.inputs.push_back(FakeOf(input->type()));
    return IsSupported(fake, HasKernel);
  }

  std::optional<Kernel> Prepare(const Node& partition,
                                const kernels::Threads& /*threads*/) const override {
    const Program body = ValueOrThrow(Program::FromGraph(partition.attr("body").graph()->Clone()));
    const Program primitives = ValueOrThrow(Decompose(body, Decompositions::All()));
    // At these sizes an op may turn into others than it did with symbolic ones.
    for (const Node& node : primitives.graph()) {
      if (node.kind() == Node::Kind::kCapture || (node.is_call() && !HasKernel(node)))
        return std::nullopt;
    }
    const Routine routine(primitives);
    return Kernel{routine, routine.scratch_bytes()};
  }
};

Program SmallModel() {
  const Tensor w1 = randn({8, 4}), b1 = randn({8}), w2 = randn({2, 8});
  const auto model = [&](const Tensor& x) {
    return linear(softmax(silu(linear(x, w1, b1)), -1), w2);
  };
  return ValueOrThrow(
      Trace({.dims = {{"arg0", {Dim::Named("batch"), Dim::Static()}}}}, model, randn({2, 4})));
}

// Random floats and integers of 1, with each symbolic size as near to 4 as it may be.
std::vector<Tensor> InputsFor(const Program& program) {
  const auto size = [](const Symbol& symbol) -> SymInt {
    return std::clamp<int64_t>(4, symbol.range().min, symbol.range().max);
  };
  std::vector<Tensor> inputs;
  for (const Node* input : program.graph().placeholders()) {
    const Type type = input->type().Substitute(size);
    inputs.push_back(!type.is_tensor()          ? FakeOf(type)
                     : IsFloating(type.dtype()) ? randn(type.shape(), type.dtype())
                                                : ones(type.shape(), type.dtype()));
  }
  return inputs;
}

void Run(const Program& program) {
  const Executable offloaded =
      ValueOrThrow(Compile(program, {.providers = {std::make_shared<Accelerator>()}}));
  const std::vector<Tensor> inputs = InputsFor(program);
  int steps = 0, ours = 0;
  for (const StepProfile& step : ValueOrThrow(offloaded.Profile(inputs))) {
    absl::PrintF("%-26s %s\n", step.kernel, step.result);
    ++steps;
    ours += step.kernel.starts_with("accelerator:");
  }
  const std::vector<Tensor> expected = program.Call(inputs),
                            results = ValueOrThrow(offloaded.Run(inputs));
  double difference = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!IsFloating(results[i].dtype()) || results[i].numel() == 0) continue;
    difference = std::max(amax(abs(results[i] - expected[i])).item<double>(), difference);
  }
  absl::PrintF("The accelerator ran %d of %d kernels. The largest difference from eager is %.2g.\n",
               ours, steps, difference);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) {
    std::cerr << "Usage: backend [MODEL.pt2]\n";
    return 2;
  }
  const absl::Status status =
      Catch([&] { Run(argc == 2 ? ValueOrThrow(LoadPt2(argv[1])) : SmallModel()); });
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
