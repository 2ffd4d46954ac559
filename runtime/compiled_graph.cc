#include "isotrace/runtime/compiled_graph.h"

#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/parallel.h"
#include "isotrace/runtime/lowering.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/run_control_flow.h"

namespace isotrace::runtime {
namespace {

bool ReadsSize(const Stage& stage) {
  return stage.call != nullptr && stage.call->Calls(prim::item);
}

// How many of a control-flow call's first operands may differ between runs of its subgraphs.
size_t VaryingOperands(const Node& call) {
  if (call.Calls(prim::while_loop)) return call.attrs()[2].integer();
  return call.Calls(prim::scan) ? call.attrs()[1].integer() + call.attrs()[2].integer() : 1;
}

}  // namespace

// The state of one run.
struct CompiledGraph::Frame {
  absl::InlinedVector<Tensor, 8> tensors;
  std::vector<StepProfile>* profile = nullptr;
};

CompiledGraph::CompiledGraph(std::shared_ptr<const Graph> graph, const Context& context,
                             absl::flat_hash_map<const Node*, Tensor> constants)
    : graph_(std::move(graph)),
      context_(context),
      constants_(std::move(constants)),
      stages_(SplitIntoStages(*graph_, context.fusions)),
      slots_(graph_->id_limit()),
      bound_(context.cached_plans) {
  for (const Node* capture : graph_->captures()) {
    constants_.emplace(capture, CapturedValue(*capture).Peek());
  }
  // Slot 0 stays empty: it is that of constants, and of what nobody needs.
  slot_count_ = 1;
  const auto give_slot = [&](const Node* node) {
    if (slots_[node->id()] == 0 && !constants_.contains(node)) slots_[node->id()] = slot_count_++;
  };
  for (const Node* result : graph_->output()->inputs()) give_slot(result);
  for (const Stage& stage : stages_) {
    for (const Node* input : stage.inputs) give_slot(input);
    if (stage.call != nullptr) CompileSubgraphs(*stage.call);
  }
}

void CompiledGraph::CompileSubgraphs(const Node& call) {
  for (const Attr& attr : call.attrs()) {
    if (!call.op().traits().structural || !attr.is_graph()) continue;
    // The last operands are the subgraph's placeholders, so weights stay constants inside it.
    const std::vector<Node*>& placeholders = attr.graph()->placeholders();
    const size_t skipped = call.inputs().size() - placeholders.size();
    absl::flat_hash_map<const Node*, Tensor> constants;
    for (size_t i = VaryingOperands(call); i < call.inputs().size(); ++i) {
      const auto found = constants_.find(call.input(i));
      if (found != constants_.end()) constants.emplace(placeholders[i - skipped], found->second);
    }
    subgraphs_[&call].push_back(
        std::make_unique<CompiledGraph>(attr.graph(), context_, std::move(constants)));
  }
}

Plan CompiledGraph::MakePlan(const Stage& stage, const Bindings& bindings) const {
  Lowering lowering(bindings, context_.pack_weights ? &context_.weights : nullptr);
  PlanBuilder& plan = lowering.plan();
  for (const Node* input : stage.inputs) {
    const auto constant = constants_.find(input);
    lowering.Define(
        *input, plan.AddInput(input->type().dtype(), lowering.SizesOf(*input),
                              constant == constants_.end() ? nullptr : constant->second.data()));
  }
  for (const Group& group : stage.groups) lowering.Lower(group);
  Arrays results;
  for (const Node* result : stage.results) results.push_back(lowering.ArrayOf(*result));
  return std::move(plan).Finish(results, context_.reuse_memory);
}

CompiledGraph::Bound CompiledGraph::Bind(Bindings bindings, size_t first_stage) const {
  Bound bound{std::move(bindings)};
  for (size_t i = first_stage; i < stages_.size() && !ReadsSize(stages_[i]); ++i) {
    const Stage& stage = stages_[i];
    bound.plans.push_back(stage.call == nullptr ? MakePlan(stage, bound.bindings) : Plan());
  }
  return bound;
}

void CompiledGraph::RunPlan(const Stage& stage, const Plan& plan, Frame& frame) const {
  const ArenaPool::Lease arena(context_.arenas, plan.arena_bytes);
  const auto input = [&](size_t i) -> Tensor& {
    return frame.tensors[slots_[stage.inputs[i]->id()]];
  };
  absl::InlinedVector<void*, 16> bases = {arena.data()};
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    bases.push_back(input(i).defined() ? input(i).mutable_data() : nullptr);
  }
  for (size_t i = 0; i < plan.results.size(); ++i) {
    const auto& [type, same_as, donor] = plan.results[i];
    Tensor& result = frame.tensors[slots_[stage.results[i]->id()]];
    if (same_as) {
      result = input(*same_as).WithType(type);
    } else if (donor && stage.last_use[*donor] && input(*donor).IsSoleOwner()) {
      result = input(*donor).type().Is(type) ? input(*donor) : input(*donor).WithType(type);
    } else {
      result = Tensor::Uninitialized(type);
    }
    bases.push_back(result.mutable_data());
  }
  plan.Run(bases, frame.profile);
}

Tensor CompiledGraph::ValueOf(const Node& node, const Bindings& bindings,
                              const Frame& frame) const {
  if (!node.type().is_tensor()) return FakeOf(node.type().Substitute(bindings));
  const uint32_t slot = slots_[node.id()];
  return slot == 0 ? constants_.at(&node) : frame.tensors[slot];
}

Tensors CompiledGraph::RunCall(const Stage& stage, const Bindings& bindings, Frame& frame) const {
  const Node& node = *stage.call;
  OpCall call{node.op(), {}, Substitute(node.attrs(), bindings), node.source()};
  for (const Node* input : node.inputs()) call.inputs.push_back(ValueOf(*input, bindings, frame));
  const auto subgraphs = subgraphs_.find(&node);
  if (subgraphs == subgraphs_.end()) return Dispatch(call);
  Types types;
  for (const Type& type : node.types()) types.push_back(type.Substitute(bindings));
  return internal::RunControlFlow(call, types, [&](size_t attr, std::vector<Tensor> arguments) {
    return subgraphs->second[attr]->Run(absl::MakeSpan(arguments), frame.profile);
  });
}

std::vector<Tensor> CompiledGraph::Run(absl::Span<Tensor> inputs,
                                       std::vector<StepProfile>* profile) const {
  const int threads = context_.threads > 0 ? context_.threads : kernels::DefaultThreadCount();
  const kernels::ScopedThreadLimit limit(threads);
  // The types that passed their checks once pass them again, so only a new key is checked.
  CheckArgumentCount(*graph_, inputs.size());
  CacheKey key = {threads};
  for (const Tensor& input : inputs) AppendToKey(input.type(), key);
  std::shared_ptr<const Bound> bound = bound_.Get(key, [&] {
    OperandTypes types;
    for (const Tensor& input : inputs) types.push_back(input.type());
    Bindings bindings(*graph_, types);
    bindings.CheckGuards();
    return std::make_shared<const Bound>(Bind(std::move(bindings), 0));
  });

  Frame frame{.profile = profile};
  frame.tensors.resize(slot_count_);
  const auto store = [&](const Node& node, Tensor value) {
    if (slots_[node.id()] != 0) frame.tensors[slots_[node.id()]] = std::move(value);
  };
  for (size_t i = 0; i < inputs.size(); ++i)
    store(*graph_->placeholders()[i], std::move(inputs[i]));
  size_t first_stage = 0;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    if (stage.call == nullptr) {
      RunPlan(stage, bound->plans[i - first_stage], frame);
    } else if (Tensors values = RunCall(stage, bound->bindings, frame); ReadsSize(stage)) {
      const SymInt& size = values[0].type().number().integer();
      key.push_back(size.value());
      first_stage = i + 1;
      bound = bound_.Get(key, [&] {
        Bindings bindings = bound->bindings;
        bindings.BindItem(*stage.call, size);
        return std::make_shared<const Bound>(Bind(std::move(bindings), first_stage));
      });
    } else if (stage.call->is_tuple()) {
      for (const Node* item : stage.call->users()) store(*item, values[item->attrs()[0].integer()]);
    } else {
      store(*stage.call, std::move(values[0]));
    }
    for (size_t j = 0; j < stage.inputs.size(); ++j) {
      if (stage.last_use[j]) store(*stage.inputs[j], {});
    }
  }
  std::vector<Tensor> results;
  results.reserve(graph_->output()->inputs().size());
  for (const Node* result : graph_->output()->inputs()) {
    results.push_back(ValueOf(*result, bound->bindings, frame));
  }
  return results;
}

std::string CompiledGraph::ToString() const {
  std::string text = graph_->ToString();
  for (const Stage& stage : stages_) {
    text += stage.call == nullptr ? runtime::ToString(stage.groups)
                                  : "call: " + stage.call->name() + "\n";
  }
  return text;
}

}  // namespace isotrace::runtime
