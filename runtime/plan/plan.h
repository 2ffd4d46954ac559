// Prepared kernels and the addresses of their operands, for one choice of sizes.
#ifndef ISOTRACE_RUNTIME_PLAN_PLAN_H_
#define ISOTRACE_RUNTIME_PLAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/ir/node.h"
#include "isotrace/kernels/core/buffer.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/runtime/profile.h"

namespace isotrace::runtime {

// Immutable once built, so threads share it, each with an arena of its own.
struct Plan {
  // `constant` if that is not null, and otherwise an offset from one of the call's bases.
  struct Address {
    const std::byte* constant = nullptr;
    size_t base = 0;
    size_t offset = 0;
  };

  struct Step {
    kernels::KernelPtr kernel;
    std::vector<Address> operands;
    size_t scratch_offset = 0;
    // If set, the step runs only when this f32 is infinite or NaN.
    std::optional<Address> unless_finite;
    // It gives the same on every turn of a loop, and nothing overwrites that.
    bool is_invariant = false;
    // What it computes, or prepares operands for. Empty for the copy of a result.
    absl::Span<const Node* const> nodes;
    // For the profile: its first result, and the work that it stands for.
    DType dtype = DType::kFloat32;
    Extents sizes;
    double flops = 0;
    double bytes = 0;
  };

  struct Result {
    Type type;
    // The result is this input's elements as they lie, and no step writes it.
    std::optional<size_t> same_as;
    // The steps are still right if the result is given this input's memory.
    std::optional<size_t> donor;
  };

  // The bases are the arena, the inputs that are no constants and the results, in that order.
  // `profile` may be null. The steps that are added to it start by the steady clock.
  // `again` says that the arena is as the loop's last turn left it.
  void Run(absl::Span<void* const> bases, const kernels::Threads& threads,
           std::vector<StepProfile>* profile, bool again = false) const;

  std::vector<Step> steps;
  std::vector<Result> results;
  size_t arena_bytes = 0;
  size_t live_bytes = 0;  // The most of the arena that is in use at one step.
  std::vector<std::unique_ptr<int64_t>> scalars;  // Constants of one element.
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PLAN_PLAN_H_
