// Groups calls into kernels and orders the groups, once for all sizes.
#ifndef ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_
#define ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "isotrace/ir/graph.h"
#include "isotrace/kernels/core/epilogue.h"

namespace isotrace::runtime {

// How a call's first provider would run it.
enum class Placement : uint8_t {
  kStage,    // It has none, and the executor carries it out on tensors.
  kApart,    // By itself, and so not in an epilogue.
  kSingle,   // By itself, or in an epilogue.
  kLoop,     // With other pointwise calls and reductions, or in an epilogue.
  kProduct,  // With an epilogue.
};
using Placer = absl::FunctionRef<Placement(const Node&)>;

struct Group {
  enum class Kind : uint8_t {
    kView,     // Needs no kernel.
    kSingle,   // One call with a kernel of its own.
    kFused,    // Pointwise calls, reductions and indexing over one shape.
    kProduct,  // A matmul or a convolution, and then its epilogue.
  };

  // A call by itself.
  static Group Of(const Node& call);

  const Node& call() const { return *nodes[0]; }

  Kind kind = Kind::kSingle;
  std::vector<const Node*> nodes;    // In the graph's order.
  std::vector<const Node*> results;  // Those that are used outside the group.

  // For pointwise calls and reductions: a value with the loop's shape.
  const Node* loop = nullptr;

  // For kProduct.
  kernels::Epilogue epilogue;
  std::vector<const Node*> epilogue_operands;
};

struct Fusions {
  bool loops = true;
  bool epilogues = true;
};

// `calls` have kernels or are views, in their graph's order, and `sizes` holds for them. Each group
// comes after those whose results it uses, which is verified, and effects keep their order. Takes
// time nearly linear in the number of calls.
std::vector<Group> Schedule(const ShapeEnv& sizes, absl::Span<const Node* const> calls,
                            Placer placer, Fusions fusions);

// Such as "fused: mul add -> add".
std::string ToString(const Group& group);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_
