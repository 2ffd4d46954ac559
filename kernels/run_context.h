// What a kernel is given when it runs: its operands, its scratch and its threads.
#ifndef ISOTRACE_KERNELS_RUN_CONTEXT_H_
#define ISOTRACE_KERNELS_RUN_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

namespace isotrace::kernels {

// A share of the process's thread pool, and the limits of the run that it serves. Every parallel
// loop goes through here, oneDNN's too. It is cheap to copy.
class Threads {
 public:
  // Loops do not nest, so inside one, ours or OpenMP's, the count is 1. `stop_check` throws if the
  // work should end, and any thread may call it.
  explicit Threads(int count, std::optional<absl::FunctionRef<void()>> stop_check = std::nullopt);

  int count() const { return count_; }
  // How many shares, up to count(), are worth starting for about that many cycles of work.
  int SharesFor(double cycles) const;

  // Splits [0, size) into `shares` even ranges and runs `body(begin, end, share)` on each, also on
  // empty ones. Shares may have to take turns on one thread, so none may wait for another. If any
  // throw, the exception of the lowest share is rethrown here. A thread that cannot be started is
  // kResourceExhausted, once all shares have run.
  void ParallelFor(int shares, int64_t size,
                   absl::FunctionRef<void(int64_t, int64_t, int)> body) const;

  // Runs `body(task, share)` once for each task in [0, tasks), and ThrowIfStopped before it. Each
  // share works forward through an even range of its own, and then takes over the last tasks of
  // shares that are behind. What a task computes must not depend on its share.
  void BalancedFor(int shares, int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) const;

  // Throws if the run is past its deadline or cancelled. It works in any share.
  void ThrowIfStopped() const {
    if (stop_check_) (*stop_check_)();
  }

 private:
  int count_;
  std::optional<absl::FunctionRef<void()>> stop_check_;
};

struct RunContext {
  template <typename T>
  T* operand(size_t index) const {
    return static_cast<T*>(operands[index]);
  }

  // The address of each input, and then of each output. A kernel only reads its inputs.
  void* const* operands;
  // As many bytes as the kernel asked for, aligned to 64, for this run alone.
  std::byte* scratch;
  // As many as the kernel was prepared for.
  const Threads& threads;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_RUN_CONTEXT_H_
