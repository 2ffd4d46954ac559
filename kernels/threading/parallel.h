// How many threads there are, and how to cut work up for them and their caches.
#ifndef ISOTRACE_KERNELS_THREADING_PARALLEL_H_
#define ISOTRACE_KERNELS_THREADING_PARALLEL_H_

#include <cstdint>

#include "isotrace/kernels/run_context.h"  // IWYU pragma: export

namespace isotrace::kernels {

// The least of OMP_NUM_THREADS, the CPUs in the calling thread's affinity mask and the cgroup
// quota.
int DefaultThreadCount();

struct Interval {
  int64_t begin;
  int64_t end;
};

// The `part`th of `parts` even pieces of [0, size), which start at multiples of `unit`.
Interval PartOf(int64_t size, int64_t unit, int64_t part, int64_t parts);

// The size of the largest cache that a core has to itself.
int64_t PrivateCacheBytes();

// Enough for BalancedFor to even threads out, where tasks may have any size.
inline constexpr int64_t kPiecesPerThread = 8;

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_THREADING_PARALLEL_H_
