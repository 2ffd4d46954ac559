// Presents a user's KernelProvider as one of the runtime's own.
#include <memory>
#include <string>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/provider.h"
#include "isotrace/tracer/capture/partition_graph.h"
#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::runtime {
namespace {

bool IsPartition(const Node& call) { return CallsComposite(call, "partition"); }

// `body` for arguments of these static types.
Attr AtSizes(const Graph& body, const Nodes& arguments) {
  internal::Recorder recorder({.keep = Isolation::Keep::kNothing});
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    inputs.push_back(
        recorder.AddPlaceholder(body.placeholders()[i]->name(), arguments[i]->type(), {}));
  }
  return std::make_shared<const Graph>(
      recorder.Record([&] { return Interpreter(body).Run(inputs); }));
}

// Adds `call` to `graph`, with the sizes and the constants that it has in this plan.
const Node& AddAtSizes(Graph& graph, Lowering& lowering, const Node& call, const Arrays& arrays) {
  const Bindings& bindings = lowering.setting().bindings;
  Nodes inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Node& input = *call.input(i);
    const Type type = input.type().Substitute(bindings);
    const void* constant = type.is_tensor() ? lowering.plan().ConstantData(arrays[i]) : nullptr;
    inputs.push_back(!type.is_tensor() ? graph.Literal(type)
                     : constant == nullptr
                         ? graph.AddPlaceholder(input.name(), type)
                         : AddConstant(graph, Tensor::Borrow(type.dtype(), type.shape(), constant),
                                       input.name()));
  }
  Attrs attrs = lowering.AttrsOf(call);
  if (IsPartition(call)) attrs = {AtSizes(*call.attr("body").graph(), inputs)};
  Types types;
  for (const Type& type : call.types()) types.push_back(type.Substitute(bindings));
  Node* copy = graph.AddTypedCall(call.op(), std::move(inputs), std::move(attrs), std::move(types),
                                  call.name());
  graph.SetOrigin(copy, call.origin());
  return *copy;
}

class UserKernel final : public kernels::Kernel {
 public:
  UserKernel(std::string name, Graph graph, KernelProvider::Kernel kernel)
      : name_(std::move(name)), graph_(std::move(graph)), kernel_(std::move(kernel)) {}

  void Run(const kernels::RunContext& context) const override { kernel_.run(context); }
  std::string name() const override { return name_; }
  size_t scratch_bytes() const override { return kernel_.scratch_bytes; }

 private:
  std::string name_;
  Graph graph_;  // It holds the node that the kernel was prepared for.
  KernelProvider::Kernel kernel_;
};

class UserProvider final : public Provider {
 public:
  explicit UserProvider(std::shared_ptr<const KernelProvider> provider)
      : provider_(std::move(provider)), name_(provider_->name()) {}

  std::string_view name() const override { return name_; }

  std::optional<Placement> Claim(const Node& call) const override {
    const bool takes = provider_->TakesPartitions()
                           ? IsPartition(call) && TakesAllOf(*call.attr("body").graph())
                           : provider_->Takes(call);
    return takes ? std::optional(Placement::kApart) : std::nullopt;
  }

  bool Partition(Graph& graph, absl::FunctionRef<bool(const Node&)> is_free) const override {
    if (!provider_->TakesPartitions()) return false;
    // A partition that is there already is opened, so that none holds another.
    const auto takes = [&](const Node& call) {
      return !IsPartition(call) && is_free(call) && provider_->Takes(call);
    };
    graph = internal::PartitionGraph(graph, takes, is_free);
    return true;
  }

  bool Lower(Lowering& lowering, const Group& group) const override {
    if (group.nodes.size() > 1) return false;
    const Node& call = group.call();
    const Arrays inputs = lowering.DenseInputs(call);
    Graph graph;
    std::optional<KernelProvider::Kernel> kernel =
        provider_->Prepare(AddAtSizes(graph, lowering, call, inputs), lowering.threads());
    if (!kernel) return false;
    if (!kernel->run) Fail(name_, " gave a kernel for ", call.name(), " that has no `run`");
    ByteCount(Type(DType::kUInt8, {std::min<size_t>(kernel->scratch_bytes, INT64_MAX)}));
    const Arrays results = lowering.DenseResults(call);
    lowering.plan().Emit(std::make_unique<UserKernel>(absl::StrCat(name_, ":", call.op().name()),
                                                      std::move(graph), *std::move(kernel)),
                         inputs, results);
    lowering.Define(group, results);
    return true;
  }

 private:
  bool TakesAllOf(const Graph& body) const {
    ShapeEnv sizes = body.sizes();
    const ShapeEnv::Scope scope(&sizes);
    for (const Node& node : body) {
      if (!node.is_call() || node.Calls(prim::sym_size) || node.Calls(prim::getitem)) continue;
      if (node.op().traits().structural || IsPartition(node) || !provider_->Takes(node))
        return false;
    }
    return true;
  }

  std::shared_ptr<const KernelProvider> provider_;
  std::string name_;
};

}  // namespace

std::unique_ptr<const Provider> Adapt(std::shared_ptr<const KernelProvider> provider) {
  return std::make_unique<UserProvider>(std::move(provider));
}

}  // namespace isotrace::runtime
