// A memory budget, a deadline and cancellation for a thread's work. docs/serving.md is the guide.
#ifndef ISOTRACE_TRACER_RUN_LIMITS_H_
#define ISOTRACE_TRACER_RUN_LIMITS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace isotrace {

struct RunLimits {
  // The most that the work's own tensors and arenas hold at once. Past it: kResourceExhausted.
  size_t memory_bytes = SIZE_MAX;
  // Past it: kDeadlineExceeded. Like `stop`, it is checked between kernels and their tasks.
  absl::Time deadline = absl::InfiniteFuture();
  // Once any thread requests a stop: kCancelled.
  std::stop_token stop;
};

class LimitScope;

namespace internal {

struct Budget;

// ThrowIfStopped for the scopes that a thread had, on any thread. They must outlive it.
class StopCheck {
 public:
  StopCheck();

  bool can_stop() const { return innermost_ != nullptr; }
  void operator()() const;

 private:
  const LimitScope* innermost_;
};

// Counts against the budgets of the thread's scopes until it is destroyed, on whichever thread.
class MemoryCharge {
 public:
  // Throws if the bytes do not fit.
  explicit MemoryCharge(size_t bytes);
  MemoryCharge(MemoryCharge&&) noexcept = default;
  MemoryCharge& operator=(MemoryCharge&&) = delete;
  ~MemoryCharge();

 private:
  std::shared_ptr<Budget> budget_;
  size_t bytes_;
};

}  // namespace internal

// Limits all that this thread does while it lives: ops, traces, loading, Compile, Run and Jit.
// Enclosing scopes bind too.
class LimitScope {
 public:
  explicit LimitScope(const RunLimits& limits);
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;
  ~LimitScope();

 private:
  friend class internal::MemoryCharge;
  friend class internal::StopCheck;

  const LimitScope* enclosing_;
  absl::Time deadline_;
  std::stop_token stop_;
  std::shared_ptr<internal::Budget> budget_;  // The innermost, which may be an enclosing scope's.
};

// Throws if a scope of this thread is past its deadline or cancelled. A custom kernel that takes
// long should call it now and then.
void ThrowIfStopped();

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_RUN_LIMITS_H_
