// Runs Scan and While on bare addresses, so that a turn allocates nothing and looks nothing up.
#include <algorithm>
#include <cstring>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/execute/compiled_graph.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::runtime {
namespace {

void* RowOf(const Tensor& tensor, size_t row_bytes, int64_t index) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data())) + index * row_bytes;
}

Type RowType(const Type& type) {
  return {type.dtype(), Shape(type.shape().begin() + 1, type.shape().end())};
}

}  // namespace

// A subgraph's one plan, with an arena that keeps what does not change from turn to turn.
class CompiledGraph::Turn {
 public:
  Turn(const CompiledGraph& graph, const OperandTypes& types, const Tensors& operands,
       const Frame& frame)
      : frame_(frame),
        lease_(graph.context_.workspaces),
        bound_(graph.BindTurn(types, frame.threads, (*lease_).key)),
        plan_(bound_->plans[0]),
        charge_(plan_.arena_bytes),
        bases_((*lease_).bases),
        first_result_(1 + graph.turn_.inputs.size()) {
    bases_.assign(1, (*lease_).Arena(plan_.arena_bytes));
    for (size_t i = 0; i < operands.size(); ++i) {
      if (graph.IsTurnInput(*graph.graph_->placeholders()[i]))
        bases_.push_back(RowOf(operands[i], 0, 0));
    }
    bases_.resize(first_result_ + plan_.results.size());
  }

  const Plan::Result& about(size_t result) const { return plan_.results[result]; }
  // Of an operand that varies.
  void*& argument(size_t i) { return bases_[1 + i]; }
  void*& result(size_t i) { return bases_[first_result_ + i]; }

  void Run() {
    frame_.threads.ThrowIfStopped();
    plan_.Run(bases_, frame_.threads, frame_.profile, std::exchange(has_run_, true));
    for (size_t i = 0; i < plan_.results.size(); ++i) {
      const std::optional<size_t> input = plan_.results[i].same_as;
      if (input && argument(*input) != result(i))
        std::memcpy(result(i), argument(*input), ByteCount(plan_.results[i].type));
    }
  }

 private:
  const Frame& frame_;
  WorkspacePool::Lease lease_;
  std::shared_ptr<const Bound> bound_;
  const Plan& plan_;
  internal::MemoryCharge charge_;
  std::vector<void*>& bases_;
  size_t first_result_;
  bool has_run_ = false;
};

bool CompiledGraph::IsTurnInput(const Node& placeholder) const {
  return placeholder.type().is_tensor() && !constants_.contains(&placeholder);
}

void CompiledGraph::PrepareTurn(size_t varying) {
  const auto is_tensor = [](const Node* node) { return node->type().is_tensor(); };
  const Nodes& results = graph_->output()->inputs();
  if (stages_.size() > 1 || (!stages_.empty() && stages_[0].call != nullptr) ||
      !std::ranges::all_of(results, is_tensor) ||
      !std::all_of(graph_->placeholders().begin(), graph_->placeholders().begin() + varying,
                   is_tensor)) {
    return;
  }
  if (!stages_.empty()) turn_.groups = stages_[0].groups;
  for (const Node* input : graph_->placeholders()) {
    if (is_tensor(input)) (IsTurnInput(*input) ? turn_.inputs : turn_.constants).push_back(input);
  }
  turn_.results.assign(results.begin(), results.end());
  turn_.varying_inputs = varying;
}

std::shared_ptr<const CompiledGraph::Bound> CompiledGraph::BindTurn(const OperandTypes& types,
                                                                    const kernels::Threads& threads,
                                                                    CacheKey& key) const {
  key.assign(1, threads.count());
  for (size_t i = 0; i < types.size(); ++i) AppendToKey(types[i], key);
  return bound_.Get(key, [&] {
    auto bound = std::make_shared<Bound>(Bindings(*graph_, types));
    bound->bindings.CheckGuards();
    AddPlan(*bound, MakePlan(turn_, bound->bindings, threads, context_.weights));
    return std::shared_ptr<const Bound>(std::move(bound));
  });
}

Tensors CompiledGraph::RunLoop(const Node& node, const OpCall& call, const Types& types,
                               const Frame& frame) const {
  const bool scans = node.Calls(prim::scan);
  const size_t carries = call.attr("carries").integer();
  const size_t scanned = scans ? call.attr("scanned").integer() : 0;
  const int64_t length = scans ? call.inputs[carries].size(0).value() : INT64_MAX;
  const bool reverse = scans && call.attr("reverse").boolean();
  Tensors results(call.inputs.begin(), call.inputs.begin() + carries);
  absl::InlinedVector<size_t, 4> read_bytes, written_bytes;
  for (size_t i = carries; i < types.size(); ++i) {
    results.push_back(Tensor::Uninitialized(types[i]));
    written_bytes.push_back(ByteCount(RowType(types[i])));
  }
  if (length == 0) return results;

  Types operands;
  for (const Tensor& input : call.inputs) operands.push_back(input.type());
  for (size_t i = carries; i < carries + scanned; ++i) {
    operands[i] = RowType(operands[i]);
    read_bytes.push_back(ByteCount(operands[i]));
  }
  OperandTypes arguments;
  for (const Type& type : operands) arguments.push_back(type);
  std::optional<Turn> test, body;
  if (!scans) test.emplace(*subgraphs_.at(&node.attr("cond_fn")), arguments, call.inputs, frame);
  // Each carry is updated in place, or else alternates between two tensors.
  Tensors spare(carries);
  for (int64_t step = 0; step < length; ++step) {
    if (test) {
      uint8_t goes_on = 0;
      for (size_t i = 0; i < carries; ++i) test->argument(i) = results[i].mutable_data();
      test->result(0) = &goes_on;
      test->Run();
      if (goes_on == 0) break;
    }
    if (!body) body.emplace(*subgraphs_.at(&node.attr("body_fn")), arguments, call.inputs, frame);
    for (size_t i = 0; i < carries; ++i) {
      body->argument(i) = results[i].mutable_data();
      if (body->about(i).same_as != i && (step == 0 || body->about(i).donor != i)) {
        if (step < 2) spare[i] = Tensor::Uninitialized(types[i]);
        std::swap(spare[i], results[i]);
      }
      body->result(i) = results[i].mutable_data();
    }
    const int64_t row = reverse ? length - 1 - step : step;
    for (size_t i = 0; i < scanned; ++i)
      body->argument(carries + i) = RowOf(call.inputs[carries + i], read_bytes[i], row);
    for (size_t i = 0; i < written_bytes.size(); ++i)
      body->result(carries + i) = RowOf(results[carries + i], written_bytes[i], row);
    body->Run();
  }
  return results;
}

}  // namespace isotrace::runtime
