#include "isotrace/tracer/partition.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/verifier.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/capture/partition_graph.h"
#include "isotrace/tracer/capture/stages.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

ISOTRACE_EARLY const CompositeOp kPartition("partition(Graph body, Tensor[] operands) -> Tensor[]",
                                            [](const Attr& body,
                                               const std::vector<Tensor>& operands) {
                                              return Interpreter(*body.graph()).Run(operands);
                                            });

bool IsBookkeeping(const Node& node) {
  return !node.is_call() || node.Calls(prim::sym_size) || node.Calls(prim::getitem);
}

bool RunsAll(const Graph& graph, Capability can_run);

bool RunsWhole(const Node& node, Capability can_run) {
  const auto runs_subgraph = [&](const Attr& attr) {
    return !attr.is_graph() || RunsAll(*attr.graph(), can_run);
  };
  return can_run(node) && std::ranges::all_of(node.attrs(), runs_subgraph);
}

bool RunsAll(const Graph& graph, Capability can_run) {
  for (const Node& node : graph) {
    if (!IsBookkeeping(node) && !RunsWhole(node, can_run)) return false;
  }
  return true;
}

void FindUnsupported(const Graph& graph, Capability can_run, std::vector<const Op*>& composites) {
  for (const Node& node : graph) {
    if (node.is_call() && node.op().is_composite() && !can_run(node))
      composites.push_back(&node.op());
    for (const Attr& attr : node.attrs()) {
      if (attr.is_graph()) FindUnsupported(*attr.graph(), can_run, composites);
    }
  }
}

// `call` as a program of only ops that the back end runs, opened no further than needed.
std::optional<Program> Lower(const OpCall& call, Capability can_run) {
  const Isolation no_modes(Isolation::Keep::kNothing);
  Program program = ValueOrThrow(TraceCall(call, {.mode = TraceMode::kFake}));
  std::vector<const Op*> opened;
  while (!RunsAll(program.graph(), can_run)) {
    std::vector<const Op*> found;
    FindUnsupported(program.graph(), can_run, found);
    std::erase_if(found, [&](const Op* op) { return std::ranges::count(opened, op) > 0; });
    if (found.empty()) return std::nullopt;
    opened.insert(opened.end(), found.begin(), found.end());
    program = ValueOrThrow(Decompose(program, Decompositions::Where([&](const Op& op) {
                                       return std::ranges::count(opened, &op) > 0;
                                     })));
  }
  return program;
}

OpCall FakeCall(const Node& node) {
  OpCall call{node.op(), {}, node.attrs(), node.source()};
  for (const Node* input : node.inputs()) call.inputs.push_back(FakeOf(input->type()));
  return call;
}

struct Stage {
  std::vector<const Node*> unsupported, supported;
};

class Partitioner {
 public:
  Partitioner(const Graph& source, Capability can_run, Capability is_free)
      : source_(source),
        lowered_(source.id_limit()),
        placement_(source.id_limit()),
        inside_(source.id_limit()),
        values_(source.id_limit()) {
    const Node* last_effect = nullptr;
    ShapeEnv sizes = source.sizes();
    const ShapeEnv::Scope scope(&sizes);
    for (const Node& node : source) {
      if (!node.is_call() || node.Calls(prim::sym_size)) continue;
      const bool ordered = node.has_effect() || node.op().traits().binds_symbol;
      if (!ordered && !node.Calls(prim::getitem) && is_free(node))
        lowered_[node.id()] = Lower(FakeCall(node), can_run);
      inside_[node.id()] = node.Calls(prim::getitem) ? inside_[node.input(0)->id()]
                                                     : lowered_[node.id()].has_value();
      Place(node, ordered ? std::exchange(last_effect, &node) : nullptr);
    }
  }

  Graph Build() && {
    for (const Node& node : source_) {
      if (!node.is_input()) break;
      values_[node.id()] = node.kind() == Node::Kind::kCapture
                               ? result_.AddCapture(node.name(), node.type(), node.payload())
                               : result_.AddPlaceholder(node.name(), node.type());
    }
    for (const Node& node : source_) {
      node.type().ForEachSize([&](const SymInt& size) {
        for (const Symbol& symbol : size.symbols()) result_.sizes().Adopt(symbol);
      });
    }
    for (const SymBool& guard : source_.guards()) result_.sizes().Assume(guard);
    for (const Stage& stage : stages_) {
      for (const Node* node : stage.unsupported) {
        Node* copy = result_.AddTypedCall(node->op(), InputsOf(*node), node->attrs(), node->types(),
                                          node->name());
        result_.SetOrigin(values_[node->id()] = copy, node->origin());
      }
      if (!stage.supported.empty()) AddPartition(stage.supported);
    }
    result_.SetOutputs(InputsOf(*source_.output()));
    return std::move(result_);
  }

 private:
  void Place(const Node& node, const Node* after) {
    std::vector<size_t> uses;
    if (after != nullptr) uses.push_back(after->id());
    for (const Nodes* used : {&node.inputs(), &node.size_inputs()}) {
      for (const Node* input : *used) uses.push_back(input->id());
    }
    const size_t stage = placement_.Place(node.id(), inside_[node.id()], uses);
    if (stage >= stages_.size()) stages_.resize(stage + 1);
    (inside_[node.id()] ? stages_[stage].supported : stages_[stage].unsupported).push_back(&node);
  }

  Nodes InputsOf(const Node& node) {
    Nodes inputs;
    for (const Node* input : node.inputs()) {
      const bool literal = input->is_literal() || input->type().is_number();
      inputs.push_back(literal ? result_.Literal(input->type()) : values_[input->id()]);
    }
    return inputs;
  }

  bool IsUsedOutside(const Node& member) const {
    return std::ranges::any_of(member.users(), [&](const Node* user) {
      return !inside_[user->id()] || placement_.of(user->id()) != placement_.of(member.id());
    });
  }

  // Replays the members on fake operands in an isolated trace, whose captures become the operands.
  void AddPartition(const std::vector<const Node*>& members) {
    absl::flat_hash_map<const Node*, Tensors> traced;
    absl::flat_hash_map<const Type*, Node*> operand_of;
    const auto value_of = [&](const Node* node) -> const Tensors& {
      const auto [entry, is_new] = traced.try_emplace(node, Tensors{FakeOf(node->type())});
      if (is_new) operand_of[&entry->second[0].type()] = values_[node->id()];
      return entry->second;
    };
    std::vector<const Node*> exported;
    const auto replay = [&] {
      std::vector<Tensor> results;
      for (const Node* node : members) {
        Tensors values = Replay(*node, value_of);
        traced[node] = std::move(values);
        if (node->is_tuple() || !IsUsedOutside(*node)) continue;
        exported.push_back(node);
        results.push_back(traced[node][0]);
      }
      return results;
    };
    const ShapeEnv::Scope scope(&result_.sizes());
    Graph body = ValueOrThrow(Trace({.mode = TraceMode::kFake}, replay)).graph().Clone();

    Nodes operands;
    for (const std::any& captured : body.LiftCaptures()) {
      const auto& value = std::any_cast<const Tensor&>(captured);
      const auto found = operand_of.find(&value.type());
      operands.push_back(value.type().is_number()    ? result_.Literal(value.type())
                         : found != operand_of.end() ? found->second
                                                     : AddConstant(result_, value));
    }
    Node* call = result_.AddCall(kPartition, std::move(operands),
                                 {std::make_shared<const Graph>(std::move(body))});
    result_.SetOrigin(call, members[0]->origin());
    for (size_t i = 0; i < exported.size(); ++i)
      values_[exported[i]->id()] = result_.AddGetitem(call, i);
  }

  Tensors Replay(const Node& node, absl::FunctionRef<const Tensors&(const Node*)> value_of) const {
    if (node.Calls(prim::getitem)) return {value_of(node.input(0))[node.attr("index").integer()]};
    OpCall call{node.op(), {}, node.attrs()};
    for (const Node* input : node.inputs()) call.inputs.push_back(value_of(input)[0]);
    const NameScope scope(node.scope());
    const std::vector<Tensor> results = lowered_[node.id()].value().Call(ArgumentsOf(call));
    return {results.begin(), results.end()};
  }

  const Graph& source_;
  std::vector<std::optional<Program>> lowered_;
  internal::Stages placement_;
  std::vector<bool> inside_;
  std::vector<Stage> stages_;
  Graph result_;
  std::vector<Node*> values_;
};

}  // namespace

Graph internal::PartitionGraph(const Graph& graph, Capability can_run, Capability is_free) {
  const Isolation no_modes(Isolation::Keep::kNothing);
  Graph parts = Partitioner(graph, can_run, is_free).Build();
  ThrowIfError(Verify(parts));
  return parts;
}

bool IsSupported(const OpCall& call, Capability can_run) {
  return Lower(call, can_run).has_value();
}

absl::StatusOr<Program> Partition(const Program& program, Capability can_run) {
  return Catch([&] {
    const auto always = [](const Node& /*call*/) { return true; };
    return Program(internal::PartitionGraph(program.graph(), can_run, always),
                   program.argument_structure(), program.result_structure());
  });
}

}  // namespace isotrace
