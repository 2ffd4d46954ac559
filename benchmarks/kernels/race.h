// Times two kernels in alternating rounds, so that a machine's drift cancels out of their ratio.
#ifndef ISOTRACE_BENCHMARKS_KERNELS_RACE_H_
#define ISOTRACE_BENCHMARKS_KERNELS_RACE_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hwy/aligned_allocator.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {

inline const Threads kThreads(DefaultThreadCount());

// Medians over the rounds.
struct RaceResult {
  std::array<double, 2> seconds;
  double ratio;  // The second kernel's time over the first's.
};

// Each round has `calls` calls of each kernel, on what `operands` gives for that call.
inline RaceResult Race(const std::array<KernelPtr, 2>& kernels, int calls,
                       absl::FunctionRef<void* const*()> operands) {
  hwy::AlignedVector<std::byte> scratch(
      std::max(kernels[0]->scratch_bytes(), kernels[1]->scratch_bytes()));
  std::array<std::vector<double>, 2> seconds;
  std::vector<double> ratios;
  for (int round = 0; round < 15; ++round) {
    for (size_t i = 0; i < kernels.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call)
        kernels[i]->Run({operands(), scratch.data(), kThreads});
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      seconds[i].push_back(elapsed.count() / calls);
    }
    ratios.push_back(seconds[1].back() / seconds[0].back());
  }
  const auto median = [](std::vector<double>& values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  };
  return {{median(seconds[0]), median(seconds[1])}, median(ratios)};
}

}  // namespace isotrace::kernels

#endif  // ISOTRACE_BENCHMARKS_KERNELS_RACE_H_
