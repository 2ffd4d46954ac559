// Runs an optimised graph on tensors, with plans that are made once for each choice of sizes.
#ifndef ISOTRACE_RUNTIME_EXECUTE_COMPILED_GRAPH_H_
#define ISOTRACE_RUNTIME_EXECUTE_COMPILED_GRAPH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/runtime/execute/bounded_cache.h"
#include "isotrace/runtime/execute/output_buffers.h"
#include "isotrace/runtime/execute/workspace.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/plan/plan.h"
#include "isotrace/runtime/schedule/stages.h"
#include "isotrace/runtime/weights/weight_cache.h"
#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

int ThreadsOrDefault(int threads);

// What a graph shares with its subgraphs.
struct Context {
  int threads = 0;  // 0 is the default.
  Providers providers;
  size_t cached_plans = 1;
  Fusions fusions;
  bool pack_weights = true;
  bool reuse_memory = true;
  bool winograd = true;
  std::string_view weight_format;
  bool bf16 = false;
  mutable WeightCache weights;
  mutable WorkspacePool workspaces;
};

struct RunArguments {
  absl::Span<const Tensor> inputs;
  // One for each result. Its memory is used again if it has the right type and no other owner.
  absl::Span<Tensor> outputs;
  // Cleared once the inputs have passed their checks. A result may then take over the memory of any
  // that nobody else holds.
  std::vector<Tensor>* donor = nullptr;
  std::vector<StepProfile>* profile = nullptr;
  // Where kernels write the results. One that no kernel writes is not put there.
  const OutputBuffers* buffers = nullptr;
  // In place of the context's, unless it is 0.
  int threads = 0;
  // Called as `donor` is cleared, to drop other holders of the inputs.
  std::optional<absl::FunctionRef<void()>> on_donation;
  // Whether a later failure leaves in `donor` and `outputs` what there is of each input and result.
  bool salvages = false;
};

// Thread-safe.
class CompiledGraph {
 public:
  // `context` must outlive it.
  CompiledGraph(std::shared_ptr<const Graph> graph, const Context& context)
      : CompiledGraph(std::move(graph), context, {}, /*is_subgraph=*/false) {}
  // `constants` gives the placeholders whose argument never changes.
  CompiledGraph(std::shared_ptr<const Graph> graph, const Context& context,
                absl::flat_hash_map<const Node*, Tensor> constants, bool is_subgraph);

  // No mode is active.
  void Run(const RunArguments& arguments) const;
  // Donates the inputs.
  std::vector<Tensor> Run(std::vector<Tensor>& inputs, std::vector<StepProfile>* profile) const;

  const Graph& graph() const { return *graph_; }
  // Appends the groups of several calls, those of subgraphs too.
  void ListFusedGroups(std::vector<std::vector<const Node*>>& groups) const;
  // The graph, and a line for each kernel with its provider.
  std::string ToString() const;
  size_t cached_plans() const { return bound_.size(); }
  // The largest of any plan so far.
  size_t arena_bytes() const { return arena_bytes_; }
  size_t live_bytes() const { return live_bytes_; }

 private:
  // The stages from one `item` to the next, or from the start or to the end, for known sizes.
  struct Bound {
    Bindings bindings;
    std::vector<Plan> plans;  // One for each stage, and empty for a stage that is a call.
  };

  // The state of one run.
  struct Frame {
    Workspace& workspace;
    const kernels::Threads& threads;
    std::vector<StepProfile>* profile;
    const OutputBuffers* buffers;
  };

  // For loops whose subgraphs are one plan each.
  class Turn;
  bool IsTurnInput(const Node& placeholder) const;
  void PrepareTurn(size_t varying);
  std::shared_ptr<const Bound> BindTurn(const OperandTypes& types, const kernels::Threads& threads,
                                        CacheKey& key) const;
  Tensors RunLoop(const Node& node, const OpCall& call, const Types& types,
                  const Frame& frame) const;

  std::vector<const CompiledGraph*> SubgraphsOf(const Stage& stage) const;
  void CompileSubgraphs(const Node& call);
  void AddPlan(Bound& bound, Plan plan) const;
  Bound Bind(Bindings bindings, size_t first_stage, const kernels::Threads& threads) const;
  Plan MakePlan(const Stage& stage, const Bindings& bindings, const kernels::Threads& threads,
                WeightCache& weights, Takers* takers = nullptr) const;
  std::string ListKernels(const std::string& indent) const;
  std::optional<Takers> TakersOf(const Stage& stage, WeightCache& weights) const;
  void RunStages(std::shared_ptr<const Bound>& bound, Frame& frame) const;
  void Store(const Node& node, Tensor value, Frame& frame) const;
  void RunPlan(const Stage& stage, const Plan& plan, Frame& frame) const;
  Tensors RunCall(const Stage& stage, const Bindings& bindings, Frame& frame) const;
  Tensor ValueOf(const Node& node, const Bindings& bindings, const Frame& frame) const;

  std::shared_ptr<const Graph> graph_;
  const Context& context_;
  absl::flat_hash_map<const Node*, Tensor> constants_;
  Claims claims_;
  std::vector<Stage> stages_;
  // The whole graph, from its placeholders to its results, if a loop can run it so.
  Stage turn_;
  absl::flat_hash_set<const Node*> read_exactly_;
  // Where a frame keeps each tensor that passes between stages, by node id.
  std::vector<uint32_t> slots_;
  size_t slot_count_ = 0;
  // The first slots hold results. This is the position of each among the graph's.
  std::vector<size_t> result_in_slot_;
  // By the attributes of the control-flow calls.
  absl::flat_hash_map<const Attr*, std::unique_ptr<CompiledGraph>> subgraphs_;
  mutable BoundedCache<Bound> bound_;
  mutable std::atomic<size_t> arena_bytes_ = 0;
  mutable std::atomic<size_t> live_bytes_ = 0;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EXECUTE_COMPILED_GRAPH_H_
