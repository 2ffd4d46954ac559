#include "isotrace/runtime/optimize/optimize.h"

#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/passes.h"
#include "isotrace/runtime/lower/precision.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::runtime {

using Compute = CompileOptions::Compute;
using Weights = CompileOptions::Weights;

bool IsEnabled(const CompileOptions& options, std::string_view name) {
  return !absl::c_linear_search(options.disabled, name);
}

int BitsOf(Weights weights) { return weights == Weights::kInt4 ? 4 : 8; }

Optimized Optimize(Graph graph, const CompileOptions& options, const Providers& providers) {
  PassPipeline passes;
  // A provider that has taken a partition gets its body as it was.
  passes.SkipSubgraphsOf([](const Node& call) { return call.op().is_composite(); });
  const bool packs = providers.prefers_simd() && IsEnabled(options, "pack_weights");
  const Keeps keeps = [&](const Node& call) {
    return (packs || !IsIntegerWeights(call)) && providers.Keep(call);
  };
  const Keeps is_taken = [&](const Node& call) { return providers.IsClaimedByUser(call); };
  Compute compute = UsefulCompute(options.compute);
  const bool rounds = compute == Compute::kInt8;
  const auto add = [&](const std::string& name, Pass pass) {
    if (!IsEnabled(options, name)) return;
    passes.Add(name, [pass = std::move(pass)](Graph& some) {
      ThrowIfStopped();
      return pass(some);
    });
  };
  const auto at_top = [&](Pass pass) {
    return [&graph, pass = std::move(pass)](Graph& some) { return &some == &graph && pass(some); };
  };
  // Rules count users, so they want no dead or repeated calls.
  const auto simplify = [&] {
    add("dead_code", EliminateDeadCode);
    add("common_subexpressions", EliminateCommonSubexpressions);
    add("simplify", Simplify);
  };
  if (rounds || options.weights != Weights::kAsStored) {
    add("quantize_weights", at_top([&](Graph& top) {
          return QuantizeWeights(top, BitsOf(options.weights),
                                 options.weights != Weights::kAsStored);
        }));
  }
  if (providers.has_users()) {
    add("dead_code", EliminateDeadCode);
    add("partition", [&](Graph& some) { return providers.Partition(some); });
  }
  const bool keeps_f32 = providers.prefers_simd() && IsEnabled(options, "keep_f32");
  if (keeps_f32) add("mark_roundings", [&](Graph& some) { return MarkRoundings(some, is_taken); });
  add("open_composites", [&](Graph& some) { return OpenCompositesButPatterns(some, keeps); });
  if (packs) add("recognize_integers", at_top(RecognizeIntegers));
  if (keeps_f32) {
    add("keep_f32", [&](Graph& some) {
      if (&some == &graph && compute == Compute::kFloat32 && providers.prefers_onednn() &&
          MultipliesOnlyBf16(graph))
        compute = UsefulCompute(Compute::kBFloat16);
      return KeepF32(some, is_taken);
    });
  }
  simplify();
  add("recognize_activations", RecognizeActivations);
  add("recognize_attention", RecognizeAttention);
  add("simplify", Simplify);
  add("recognize_attention", RecognizeGroupedHeads);
  if (packs) {
    add("plan_integer_products",
        at_top([&](Graph& top) { return PlanIntegerProducts(top, rounds, is_taken); }));
  }
  add("open_composites", [&](Graph& some) { return OpenComposites(some, keeps); });
  simplify();
  add("common_subexpressions", EliminateCommonSubexpressions);
  add("fold_constants", at_top(FoldConstants));
  add("dead_code", EliminateDeadCode);
  add("fold_affine", at_top(FoldAffine));
  add("dead_code", EliminateDeadCode);
  add("merge_projections",
      at_top([&](Graph& top) { return MergeProjections(top, options.int8_weights); }));
  add("dead_code", EliminateDeadCode);
  ThrowIfError(passes.OnChange(options.on_pass).Run(graph).status());
  return {std::move(graph), compute};
}

}  // namespace isotrace::runtime
