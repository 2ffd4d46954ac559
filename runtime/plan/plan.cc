#include "isotrace/runtime/plan/plan.h"

#include <chrono>
#include <cmath>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"

namespace isotrace::runtime {
namespace {

using Clock = std::chrono::steady_clock;

StepProfile ProfileOf(const Plan::Step& step, Clock::time_point start, Clock::time_point end) {
  using Seconds = std::chrono::duration<double>;
  const auto name = [](std::string* text, const Node* node) { *text += node->name(); };
  return {absl::StrJoin(step.nodes, " ", name),
          step.kernel->name(),
          Type(step.dtype, {step.sizes.begin(), step.sizes.end()}).ToString(),
          Seconds(start.time_since_epoch()).count(),
          Seconds(end - start).count(),
          step.flops,
          step.bytes};
}

}  // namespace

void Plan::Run(absl::Span<void* const> bases, const kernels::Threads& threads,
               std::vector<StepProfile>* profile, bool again) const {
  const auto resolve = [&](const Address& address) -> std::byte* {
    // Kernels take every operand as mutable, and write only their outputs.
    if (address.constant != nullptr) return const_cast<std::byte*>(address.constant);
    return static_cast<std::byte*>(bases[address.base]) + address.offset;
  };
  absl::InlinedVector<void*, 32> operands;
  for (const Step& step : steps) {
    if (again && step.is_invariant) continue;
    threads.ThrowIfStopped();
    if (step.unless_finite &&
        std::isfinite(*reinterpret_cast<const float*>(resolve(*step.unless_finite)))) {
      continue;
    }
    operands.erase(operands.begin(), operands.end());
    for (const Address& operand : step.operands) operands.push_back(resolve(operand));
    const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
    try {
      step.kernel->Run({operands.data(), resolve({.offset = step.scratch_offset}), threads});
    } catch (const Error& error) {
      if (step.nodes.empty()) throw;
      const auto op = [](std::string* text, const Node* call) { *text += call->op().name(); };
      FailWith(error.status().code(), absl::StrJoin(step.nodes, ", ", op), ": ", error.what());
    }
    if (profile != nullptr) profile->push_back(ProfileOf(step, start, Clock::now()));
  }
}

}  // namespace isotrace::runtime
