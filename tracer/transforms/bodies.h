// What the rules of control flow share. Each rule calls Cond, While or Scan anew, with a body that
// replays the subgraph under the transform.
#ifndef ISOTRACE_TRACER_TRANSFORMS_BODIES_H_
#define ISOTRACE_TRACER_TRANSFORMS_BODIES_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "isotrace/tracer/program.h"
#include "isotrace/tracer/transforms/helpers.h"

namespace isotrace::transforms {

// As a carry or as scanned tensors. An undefined tensor keeps its place and costs nothing.
using Lists = std::vector<Tensors>;

template <typename List>
List Between(const List& list, size_t first, size_t last) {
  return List(list.begin() + first, list.begin() + last);
}
template <typename List>
List After(const List& list, size_t count) {
  return Between(list, count, list.size());
}
template <typename List, typename... Others>
List Join(List first, const Others&... others) {
  (first.insert(first.end(), others.begin(), others.end()), ...);
  return first;
}

inline auto Replaying(const Attr& subgraph) {
  return [&subgraph](const Tensors& inputs) {
    return ToTensors(CallGraph(*subgraph.graph(), inputs));
  };
}

// The operands of a `scan` are carries, scanned tensors and constants, and its results are carries
// and outputs. A `while_loop` is the same with nothing scanned.
struct Loop {
  explicit Loop(const OpCall& call);

  Tensors Carried(const Tensors& operands) const { return Between(operands, 0, carries); }
  Tensors Scanned(const Tensors& operands) const { return Between(operands, carries, varying); }
  Tensors Constants(const Tensors& operands) const { return After(operands, varying); }
  Tensors Outputs(const Tensors& results) const { return After(results, carries); }

  const Attr& body;
  size_t carries;
  size_t varying;  // Carried or scanned.
  bool reverse;
};

// Throws if a rule that runs the call's subgraphs more often than the call does would show.
void ExpectRepeatable(const OpCall& call, const char* reason);

// What spreads from inputs to results: the dependence on an example, or a derivative.
enum class Flow : uint8_t { kValues, kDerivatives };

// The results of either branch of a `cond` that may depend on its flagged operands, of which the
// first is the predicate.
Flags ReachedInBranches(const OpCall& call, const Flags& operands, Flow flow);
// The results of `subgraph` that may depend on the flagged inputs.
Flags Reached(const Attr& subgraph, const Flags& inputs, Flow flow);

// The operands and the results of a loop that may depend on the flagged operands in some iteration.
// A carry has the same flag in both.
struct LoopFlags {
  LoopFlags(const Loop& loop, Flags flagged, Flow flow);

  Flags operands;
  Flags results;
};

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_BODIES_H_
