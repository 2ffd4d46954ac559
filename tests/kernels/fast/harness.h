// What the tests of fast kernels share: data, a runner, and a loop over instruction sets.
#ifndef ISOTRACE_TESTS_KERNELS_FAST_HARNESS_H_
#define ISOTRACE_TESTS_KERNELS_FAST_HARNESS_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/aligned_allocator.h"
#include "hwy/targets.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/tests/support/values.h"

namespace isotrace::kernels {

// Runs `body` once for each instruction set that the kernels are built for and the machine has.
inline void ForEachTarget(const std::function<void()>& body) {
  const int64_t baseline = HWY_STATIC_TARGET;
  const int64_t targets =
      hwy::SupportedTargets() & (HWY_AVX3 | HWY_AVX2 | HWY_NEON_BF16 | baseline);
  for (int64_t rest = targets; rest != 0; rest &= rest - 1) {
    SCOPED_TRACE(hwy::TargetName(rest & -rest));
    hwy::SetSupportedTargetsForTest((rest & -rest) | baseline);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

// The scratch starts as NaNs, so a kernel that relies on its contents shows. No test prepares one
// for more than 3 threads.
inline void RunKernel(const Kernel& kernel, const std::vector<void*>& operands) {
  hwy::AlignedVector<std::byte> scratch(kernel.scratch_bytes(), std::byte{0xff});
  kernel.Run({operands.data(), scratch.data(), Threads(3)});
}

}  // namespace isotrace::kernels

#endif  // ISOTRACE_TESTS_KERNELS_FAST_HARNESS_H_
