// Groups calls into kernels and orders the groups, once for all sizes.
#ifndef ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_
#define ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/ir/graph.h"
#include "isotrace/kernels/core/epilogue.h"

namespace isotrace::runtime {

struct Group {
  enum class Kind : uint8_t {
    kView,     // Needs no kernel.
    kSingle,   // One call with a kernel of its own.
    kFused,    // Pointwise calls and reductions in one loop.
    kProduct,  // A matmul or a convolution, and then its epilogue.
  };

  Kind kind = Kind::kSingle;
  std::vector<const Node*> nodes;    // In the graph's order.
  std::vector<const Node*> results;  // Those that are used outside the group.

  // For kFused: a value with the loop's shape.
  const Node* loop = nullptr;

  // For kProduct.
  kernels::Epilogue epilogue;
  std::vector<const Node*> epilogue_operands;
};

struct Fusions {
  bool loops = true;
  bool epilogues = true;
};

// `calls` are pure calls on tensors, in their graph's order, and `sizes` holds for them. Each group
// comes after those whose results it uses, which is verified. Takes time nearly linear in the
// number of calls.
std::vector<Group> Schedule(const ShapeEnv& sizes, absl::Span<const Node* const> calls,
                            Fusions fusions);

// One line for each group that is no view, such as "fused: mul add -> add".
std::string ToString(absl::Span<const Group> groups);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_SCHEDULE_SCHEDULE_H_
