// Runs an optimised graph on tensors, with plans that are made once for each choice of sizes.
#ifndef ISOTRACE_RUNTIME_COMPILED_GRAPH_H_
#define ISOTRACE_RUNTIME_COMPILED_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "isotrace/ir/bindings.h"
#include "isotrace/runtime/bounded_cache.h"
#include "isotrace/runtime/compile_options.h"
#include "isotrace/runtime/memory.h"
#include "isotrace/runtime/plan.h"
#include "isotrace/runtime/stages.h"
#include "isotrace/runtime/weight_cache.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

// What a graph shares with its subgraphs.
struct Context {
  int threads = 0;
  size_t cached_plans = 1;
  Fusions fusions;
  bool pack_weights = true;
  bool reuse_memory = true;
  mutable WeightCache weights;
  mutable ArenaPool arenas;
};

// Thread-safe.
class CompiledGraph {
 public:
  // `context` must outlive it. `constants` gives the placeholders whose argument never changes.
  CompiledGraph(std::shared_ptr<const Graph> graph, const Context& context,
                absl::flat_hash_map<const Node*, Tensor> constants = {});

  // Once the inputs have passed their checks it moves from them, and may overwrite any that it is
  // then the sole owner of. No mode is active. Appends to `profile` unless that is null.
  std::vector<Tensor> Run(absl::Span<Tensor> inputs, std::vector<StepProfile>* profile) const;

  std::string ToString() const;
  size_t cached_plans() const { return bound_.size(); }

 private:
  // The stages from one `item` to the next, or from the start or to the end, for known sizes.
  struct Bound {
    Bindings bindings;
    std::vector<Plan> plans;  // One for each stage, and empty for a stage that is a call.
  };
  struct Frame;

  void CompileSubgraphs(const Node& call);
  Bound Bind(Bindings bindings, size_t first_stage) const;
  Plan MakePlan(const Stage& stage, const Bindings& bindings) const;
  void RunPlan(const Stage& stage, const Plan& plan, Frame& frame) const;
  Tensors RunCall(const Stage& stage, const Bindings& bindings, Frame& frame) const;
  Tensor ValueOf(const Node& node, const Bindings& bindings, const Frame& frame) const;

  std::shared_ptr<const Graph> graph_;
  const Context& context_;
  absl::flat_hash_map<const Node*, Tensor> constants_;
  std::vector<Stage> stages_;
  // Where a frame keeps each tensor that passes between stages, by node id.
  std::vector<uint32_t> slots_;
  size_t slot_count_ = 0;
  // Of each control-flow call, in the order of its attributes.
  absl::flat_hash_map<const Node*, std::vector<std::unique_ptr<CompiledGraph>>> subgraphs_;
  mutable BoundedCache<Bound> bound_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_COMPILED_GRAPH_H_
