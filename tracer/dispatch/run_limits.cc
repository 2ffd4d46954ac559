#include "isotrace/tracer/run_limits.h"

#include <atomic>

#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

constinit thread_local const LimitScope* innermost = nullptr;

}  // namespace

// Only its scope's thread adds to it, so a check that has passed stays true.
struct internal::Budget {
  size_t most = 0;
  std::shared_ptr<Budget> enclosing;
  std::atomic<size_t> used = 0;
};

LimitScope::LimitScope(const RunLimits& limits)
    : enclosing_(innermost), deadline_(limits.deadline), stop_(limits.stop) {
  if (enclosing_ != nullptr) budget_ = enclosing_->budget_;
  if (limits.memory_bytes != SIZE_MAX) {
    auto own = std::make_shared<internal::Budget>();
    own->most = limits.memory_bytes;
    own->enclosing = std::exchange(budget_, own);
  } else if (deadline_ == absl::InfiniteFuture() && !stop_.stop_possible()) {
    return;  // It limits nothing, so it need cost nothing.
  }
  innermost = this;
}

LimitScope::~LimitScope() { innermost = enclosing_; }

void ThrowIfStopped() { internal::StopCheck()(); }

internal::StopCheck::StopCheck() : innermost_(innermost) {}

void internal::StopCheck::operator()() const {
  for (const LimitScope* scope = innermost_; scope != nullptr; scope = scope->enclosing_) {
    if (scope->stop_.stop_requested()) FailWith(absl::StatusCode::kCancelled, "it was cancelled");
    if (scope->deadline_ != absl::InfiniteFuture() && absl::Now() >= scope->deadline_) {
      FailWith(absl::StatusCode::kDeadlineExceeded, "the deadline has passed");
    }
  }
}

internal::MemoryCharge::MemoryCharge(size_t bytes) : bytes_(bytes) {
  if (innermost == nullptr) return;
  budget_ = innermost->budget_;
  for (Budget* budget = budget_.get(); budget != nullptr; budget = budget->enclosing.get()) {
    if (const size_t used = budget->used; bytes > budget->most - used) {
      FailWith(absl::StatusCode::kResourceExhausted, "the memory budget of ", budget->most,
               " bytes has no room for ", bytes, " beside the ", used, " in use");
    }
  }
  for (Budget* budget = budget_.get(); budget != nullptr; budget = budget->enclosing.get()) {
    budget->used += bytes;
  }
}

internal::MemoryCharge::~MemoryCharge() {
  for (Budget* budget = budget_.get(); budget != nullptr; budget = budget->enclosing.get()) {
    budget->used -= bytes_;
  }
}

}  // namespace isotrace
