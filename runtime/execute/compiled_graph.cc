#include "isotrace/runtime/execute/compiled_graph.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/threading/parallel.h"
#include "isotrace/runtime/passes/exactness.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/dispatch/run_control_flow.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::runtime {
namespace {

bool ReadsSize(const Stage& stage) {
  return stage.call != nullptr && stage.call->Calls(prim::item);
}

void RaiseTo(std::atomic<size_t>& most, size_t value) {
  for (size_t seen = most; seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

// Throws unless the call's shape rule gives its types, for these sizes.
void CheckTypes(const Node& call, const Bindings& bindings) {
  Types inputs;
  for (const Node* input : call.inputs()) inputs.push_back(input->type().Substitute(bindings));
  OperandTypes operands;
  for (const Type& input : inputs) operands.push_back(input);
  const auto fits = [&](const Type& inferred, const Type& stated) {
    return inferred.Is(stated.Substitute(bindings));
  };
  if (!std::ranges::equal(call.op().Infer(operands, Substitute(call.attrs(), bindings)),
                          call.types(), fits)) {
    FailWith(absl::StatusCode::kFailedPrecondition, DescribeCall(call.op(), operands),
             ": these sizes break a guard on a size that depends on data");
  }
}

void CheckTypes(const Stage& stage, const Bindings& bindings) {
  if (stage.call != nullptr) CheckTypes(*stage.call, bindings);
  for (const Group& group : stage.groups) {
    for (const Node* call : group.nodes) {
      if (!call->Calls(prim::getitem)) CheckTypes(*call, bindings);
    }
  }
}

// How many of a control-flow call's first operands may differ between runs of its subgraphs.
size_t VaryingOperands(const Node& call) {
  if (call.Calls(prim::cond)) return 1;
  return call.attr("carries").integer() +
         (call.Calls(prim::scan) ? call.attr("scanned").integer() : 0);
}

}  // namespace

int ThreadsOrDefault(int threads) { return threads > 0 ? threads : kernels::DefaultThreadCount(); }

CompiledGraph::CompiledGraph(std::shared_ptr<const Graph> graph, const Context& context,
                             absl::flat_hash_map<const Node*, Tensor> constants, bool is_subgraph)
    : graph_(std::move(graph)),
      context_(context),
      constants_(std::move(constants)),
      claims_(*graph_, context.providers),
      stages_(SplitIntoStages(
          *graph_, [&](const Node& call) { return claims_.PlacementOf(call); }, context.fusions)),
      read_exactly_(ConvolutionsReadExactly(*graph_, is_subgraph)),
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
  const Nodes& results = graph_->output()->inputs();
  result_in_slot_.resize(slot_count_);
  for (size_t i = 0; i < results.size(); ++i) {
    give_slot(results[i]);
    result_in_slot_.resize(slot_count_, i);
  }
  for (Stage& stage : stages_) {
    stage.SetConstantsApart([&](const Node* input) { return constants_.contains(input); });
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
    auto subgraph = std::make_unique<CompiledGraph>(attr.graph(), context_, std::move(constants),
                                                    /*is_subgraph=*/true);
    if (!call.Calls(prim::cond)) subgraph->PrepareTurn(VaryingOperands(call));
    subgraphs_.emplace(&attr, std::move(subgraph));
  }
}

Plan CompiledGraph::MakePlan(const Stage& stage, const Bindings& bindings,
                             const kernels::Threads& threads, WeightCache& weights,
                             Takers* takers) const {
  Lowering lowering({.bindings = bindings,
                     .claims = claims_,
                     .threads = threads,
                     .weights = context_.pack_weights ? &weights : nullptr,
                     .weight_format = context_.weight_format,
                     .bf16 = context_.bf16,
                     .read_exactly = context_.winograd ? &read_exactly_ : nullptr,
                     .takers = takers});
  PlanBuilder& plan = lowering.plan();
  for (const Node* input : stage.inputs) {
    lowering.Define(*input, plan.AddInput(input->type().dtype(), lowering.SizesOf(*input)));
  }
  for (const Node* input : stage.constants) {
    lowering.Define(*input, plan.AddConstant(constants_.at(input).data(), input->type().dtype(),
                                             lowering.SizesOf(*input)));
  }
  for (const Group& group : stage.groups) {
    ThrowIfStopped();
    lowering.Lower(group);
  }
  Arrays results;
  for (const Node* result : stage.results) results.push_back(lowering.ArrayOf(*result));
  return std::move(plan).Finish(results, context_.reuse_memory, stage.varying_inputs);
}

void CompiledGraph::AddPlan(Bound& bound, Plan plan) const {
  RaiseTo(arena_bytes_, plan.arena_bytes);
  RaiseTo(live_bytes_, plan.live_bytes);
  bound.plans.push_back(std::move(plan));
}

CompiledGraph::Bound CompiledGraph::Bind(Bindings bindings, size_t first_stage,
                                         const kernels::Threads& threads) const {
  Bound bound{std::move(bindings)};
  for (size_t i = first_stage; i < stages_.size() && !ReadsSize(stages_[i]); ++i) {
    const Stage& stage = stages_[i];
    if (stage.awaits_guards) CheckTypes(stage, bound.bindings);
    AddPlan(bound, stage.call == nullptr
                       ? MakePlan(stage, bound.bindings, threads, context_.weights)
                       : Plan());
  }
  context_.weights.Trim();
  return bound;
}

void CompiledGraph::RunPlan(const Stage& stage, const Plan& plan, Frame& frame) const {
  std::vector<Tensor>& tensors = frame.workspace.tensors;
  const auto input = [&](size_t i) -> Tensor& { return tensors[slots_[stage.inputs[i]->id()]]; };
  std::vector<void*>& bases = frame.workspace.bases;
  const internal::MemoryCharge arena(plan.arena_bytes);
  bases.assign(1, frame.workspace.Arena(plan.arena_bytes));
  for (size_t i = 0; i < stage.inputs.size(); ++i) bases.push_back(input(i).mutable_data());
  for (size_t i = 0; i < plan.results.size(); ++i) {
    const auto& [type, same_as, donor] = plan.results[i];
    const uint32_t slot = slots_[stage.results[i]->id()];
    // It may hold what the caller supplied.
    Tensor& result = tensors[slot];
    if (same_as) {
      result = input(*same_as).WithType(type);
    } else if (frame.buffers != nullptr && slot < result_in_slot_.size()) {
      result = frame.buffers->View(result_in_slot_[slot], type);
    } else if (donor && stage.last_use[*donor] && input(*donor).IsSoleOwner()) {
      result = input(*donor).type().Is(type) ? input(*donor) : input(*donor).WithType(type);
    } else if (!result.IsSoleOwner() || !result.type().Is(type)) {
      result = Tensor::Uninitialized(type);
    }
    bases.push_back(result.mutable_data());
  }
  plan.Run(bases, frame.threads, frame.profile);
}

Tensor CompiledGraph::ValueOf(const Node& node, const Bindings& bindings,
                              const Frame& frame) const {
  if (!node.type().is_tensor()) return FakeOf(node.type().Substitute(bindings));
  const uint32_t slot = slots_[node.id()];
  return slot == 0 ? constants_.at(&node) : frame.workspace.tensors[slot];
}

Tensors CompiledGraph::RunCall(const Stage& stage, const Bindings& bindings, Frame& frame) const {
  const Node& node = *stage.call;
  OpCall call{node.op(), {}, Substitute(node.attrs(), bindings), node.source()};
  for (const Node* input : node.inputs()) call.inputs.push_back(ValueOf(*input, bindings, frame));
  if (!node.op().traits().structural || std::ranges::none_of(node.attrs(), &Attr::is_graph))
    return Dispatch(call);
  Types types;
  for (const Type& type : node.types()) types.push_back(type.Substitute(bindings));
  const auto is_turn = [&](const Attr& attr) {
    return !attr.is_graph() || subgraphs_.at(&attr)->turn_.varying_inputs.has_value();
  };
  if (std::ranges::all_of(node.attrs(), is_turn)) return RunLoop(node, call, types, frame);
  return internal::RunControlFlow(
      call, types, [&](const Attr& subgraph, std::vector<Tensor> arguments) {
        return subgraphs_.at(&node.attrs()[&subgraph - call.attrs.data()])
            ->Run(arguments, frame.profile);
      });
}

void CompiledGraph::Store(const Node& node, Tensor value, Frame& frame) const {
  if (slots_[node.id()] != 0) frame.workspace.tensors[slots_[node.id()]] = std::move(value);
}

void CompiledGraph::RunStages(std::shared_ptr<const Bound>& bound, Frame& frame) const {
  size_t first_stage = 0;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    if (stage.call == nullptr) {
      RunPlan(stage, bound->plans[i - first_stage], frame);
    } else if (Tensors values = RunCall(stage, bound->bindings, frame); ReadsSize(stage)) {
      const SymInt& size = values[0].type().number().integer();
      frame.workspace.key.push_back(size.value());
      first_stage = i + 1;
      bound = bound_.Get(frame.workspace.key, [&] {
        Bindings bindings = bound->bindings;
        bindings.BindItem(*stage.call, size);
        return std::make_shared<const Bound>(Bind(std::move(bindings), first_stage, frame.threads));
      });
    } else if (stage.call->is_tuple()) {
      for (const Node* item : stage.call->users()) {
        Store(*item, values[item->attr("index").integer()], frame);
      }
    } else {
      Store(*stage.call, std::move(values[0]), frame);
    }
    for (size_t j = 0; j < stage.inputs.size(); ++j) {
      if (stage.last_use[j]) Store(*stage.inputs[j], {}, frame);
    }
  }
}

void CompiledGraph::Run(const RunArguments& arguments) const {
  const auto& [inputs, outputs, donor, profile, buffers, wanted, on_donation, salvages] = arguments;
  const internal::StopCheck stop_check;
  const kernels::Threads threads(
      ThreadsOrDefault(wanted > 0 ? wanted : context_.threads),
      stop_check.can_stop() ? std::optional<absl::FunctionRef<void()>>(stop_check) : std::nullopt);
  CheckArgumentCount(*graph_, inputs.size());
  const WorkspacePool::Lease lease(context_.workspaces);
  Frame frame{*lease, threads, profile, buffers};
  // The types that passed their checks once pass them again, so only a new key is checked.
  CacheKey& key = frame.workspace.key;
  key.assign(1, threads.count());
  for (const Tensor& input : inputs) AppendToKey(input.type(), key);
  std::shared_ptr<const Bound> bound = bound_.Get(key, [&] {
    OperandTypes types;
    for (const Tensor& input : arguments.inputs) types.push_back(input.type());
    Bindings bindings(*graph_, types);
    bindings.CheckGuards();
    return std::make_shared<const Bound>(Bind(std::move(bindings), 0, threads));
  });

  ThrowIfStopped();  // The last point at which donated inputs are still whole.
  frame.workspace.tensors.resize(slot_count_);
  const Nodes& results = graph_->output()->inputs();
  // Inputs come first, since the caller may have passed one list as both.
  for (size_t i = 0; i < inputs.size(); ++i) Store(*graph_->placeholders()[i], inputs[i], frame);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]->is_call()) Store(*results[i], std::move(outputs[i]), frame);
  }
  if (donor != nullptr) donor->clear();
  if (on_donation) (*on_donation)();
  try {
    RunStages(bound, frame);
  } catch (...) {
    if (!salvages) throw;
    const auto held = [&](const Node* node) { return frame.workspace.tensors[slots_[node->id()]]; };
    for (const Node* input : graph_->placeholders()) donor->push_back(held(input));
    std::ranges::transform(results, outputs.begin(), held);
    throw;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[i] = ValueOf(*results[i], bound->bindings, frame);
  }
}

std::vector<Tensor> CompiledGraph::Run(std::vector<Tensor>& inputs,
                                       std::vector<StepProfile>* profile) const {
  std::vector<Tensor> outputs(graph_->output()->inputs().size());
  Run({inputs, absl::MakeSpan(outputs), &inputs, profile});
  return outputs;
}

}  // namespace isotrace::runtime
