// Parallel loops, for our kernels and oneDNN's.
#ifndef ISOTRACE_KERNELS_THREADING_PARALLEL_H_
#define ISOTRACE_KERNELS_THREADING_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace isotrace::kernels {

// The least of OMP_NUM_THREADS, the CPUs in the calling thread's affinity mask and the cgroup
// quota.
int DefaultThreadCount();

// Sets how many threads the calling thread's kernels divide their work for, oneDNN's included.
// Inside a parallel loop, ours or OpenMP's, that is 1.
class ScopedThreadLimit {
 public:
  explicit ScopedThreadLimit(int threads);
  ScopedThreadLimit(const ScopedThreadLimit&) = delete;
  ScopedThreadLimit& operator=(const ScopedThreadLimit&) = delete;
  ~ScopedThreadLimit();

  // A kernel may run only under the number that it was prepared under.
  int threads() const { return threads_; }

 private:
  int threads_;
  int previous_;
};

// That limit, or the default where none is set.
int ThreadLimit();

// How many threads, up to the limit, are worth starting for about that many cycles of work.
int ThreadsFor(double cycles);

struct Interval {
  int64_t begin;
  int64_t end;
};

// The `part`th of `parts` even pieces of [0, size), which start at multiples of `unit`.
Interval PartOf(int64_t size, int64_t unit, int64_t part, int64_t parts);

// The size of the largest cache that a core has to itself.
int64_t PrivateCacheBytes();

// Splits [0, count) into `shares` even ranges and runs `body(begin, end, share)` on each, also on
// empty ones. Shares may have to take turns on one thread, so none may wait for another. If any
// throw, the exception of the lowest share is rethrown here. A thread that cannot be started is
// kResourceExhausted, once all shares have run.
void ParallelFor(int shares, int64_t count, absl::FunctionRef<void(int64_t, int64_t, int)> body);

// Enough for BalancedFor to even threads out, where tasks may have any size.
inline constexpr int64_t kPiecesPerThread = 8;

// Runs `body(task, share)` once for each task in [0, count). Each share works forward through an
// even range of its own, and then takes over the last tasks of shares that are behind, as one is on
// a slower or a busier core. What a task computes must not depend on its share.
void BalancedFor(int shares, int64_t count, absl::FunctionRef<void(int64_t, int)> body);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_THREADING_PARALLEL_H_
