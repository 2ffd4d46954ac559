// Places blocks of memory in one arena, so that those in use at the same time do not overlap.
#ifndef ISOTRACE_RUNTIME_MEMORY_MEMORY_PLAN_H_
#define ISOTRACE_RUNTIME_MEMORY_MEMORY_PLAN_H_

#include <cstddef>
#include <vector>

#include "absl/types/span.h"

namespace isotrace::runtime {

// A block that is in use from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

struct MemoryPlan {
  std::vector<size_t> offsets;  // Of each block, aligned to a cache line.
  size_t bytes = 0;
  size_t live_bytes = 0;  // The most that is in use at one step, which no plan can beat.
};

// Takes time nearly linear in the number of blocks.
MemoryPlan PlanMemory(absl::Span<const Lifetime> blocks);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_MEMORY_MEMORY_PLAN_H_
