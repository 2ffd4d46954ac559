// Hands the parts of a model that a toy accelerator can run to it, and runs the rest as usual.
//
// The accelerator knows a few primitives. The partitioner asks, through an isolated trace of each
// op, whether the op turns into only those: `linear` and `silu` do, and `softmax` does not.
#include <iostream>
#include <set>
#include <string>

#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/trace.h"

namespace {

using namespace isotrace;

bool AcceleratorCanRun(const Node& call) {
  static const std::set<std::string> primitives = {"add", "matmul", "mul", "permute", "sigmoid"};
  return primitives.contains(call.op().name()) && call.type().dtype() == DType::kFloat32;
}

// A real back end would compile each subgraph once, and run that here.
class Offload final : public Interpreter {
 public:
  using Interpreter::Interpreter;

 private:
  Tensors RunCall(const Node& node, const OpCall& call) override {
    if (call.name() != "partition") return Interpreter::RunCall(node, call);
    std::cout << "The accelerator runs " << node.name() << ".\n";
    const std::vector<Tensor> results = CallGraph(*call.attrs[0].graph(), call.inputs);
    return {results.begin(), results.end()};
  }
};

void Run() {
  const Tensor w1 = randn({8, 4}), b1 = randn({8}), w2 = randn({2, 8});
  const auto model = [&](const Tensor& x) {
    const Tensor hidden = silu(linear(x, w1, b1));
    return linear(softmax(hidden, -1) * hidden, w2);
  };
  const Program whole =
      ValueOrThrow(Trace({.names = {"x"}, .dims = {{"x", {Dim::Named("batch"), Dim::Static()}}}},
                         model, randn({1, 4})));
  const Program parts = ValueOrThrow(Partition(whole, AcceleratorCanRun));
  std::cout << parts << "\n";

  const Tensor x = randn({5, 4});
  const Tensor difference = Offload(parts.graph()).Run({x})[0] - model(x);
  std::cout << "The largest difference from eager is " << amax(abs(difference)).item<float>()
            << ".\n";
}

}  // namespace

int main() {
  const absl::Status status = Catch(Run);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
