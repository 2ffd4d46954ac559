// A kernel made of many like tasks, such as one for each matrix of a batch.
#ifndef ISOTRACE_KERNELS_THREADING_TASK_KERNEL_H_
#define ISOTRACE_KERNELS_THREADING_TASK_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/run_context.h"

namespace isotrace::kernels {

struct Tasks {
  int64_t count;
  double cycles;         // Of one.
  size_t scratch_bytes;  // Likewise.
  // Its context has scratch of its own, and has all the threads only if the tasks take turns.
  std::function<void(const RunContext& context, int64_t task)> run;
};

KernelPtr PrepareTasks(std::string name, Tasks tasks, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_THREADING_TASK_KERNEL_H_
