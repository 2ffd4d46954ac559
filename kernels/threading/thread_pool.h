// The process's worker threads, which all callers share.
#ifndef ISOTRACE_KERNELS_THREADING_THREAD_POOL_H_
#define ISOTRACE_KERNELS_THREADING_THREAD_POOL_H_

#include "absl/functional/function_ref.h"

namespace isotrace::kernels {

// Runs `body(share)`, which must not throw, once for each share in [0, shares), on the caller and
// up to `threads` - 1 workers. The caller takes back any share that its worker has not begun, so a
// worker that is asleep or has lost its core delays nobody. If a worker cannot be started, all
// shares still run, and then this throws kResourceExhausted.
void RunOnPool(int threads, int shares, absl::FunctionRef<void(int)> body);

// Whether the calling thread is inside such a body.
bool InParallelLoop();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_THREADING_THREAD_POOL_H_
