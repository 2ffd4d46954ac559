// What can be learnt about a run, kernel by kernel.
#ifndef ISOTRACE_RUNTIME_PROFILE_H_
#define ISOTRACE_RUNTIME_PROFILE_H_

#include <string>
#include <vector>

namespace isotrace {

// A kernel that ran.
struct StepProfile {
  std::string calls;   // The names of the nodes that it computes or prepares operands for.
  std::string kernel;  // Such as "simd:fused:AVX2", "onednn:brg_matmul:avx2" or "reference:flip".
  std::string result;  // The type of its first result, such as "f32[8, 384]".
  double start = 0;    // Seconds since the first step began.
  double seconds = 0;
  // The arithmetic that its calls stand for, with a multiply-add as 2. A method that saves some,
  // such as Winograd's, can therefore show more than the machine's peak.
  double flops = 0;
  // The size of its operands and results, each counted once.
  double bytes = 0;

  double gflops_per_second() const { return seconds > 0 ? flops / seconds / 1e9 : 0; }
  double gigabytes_per_second() const { return seconds > 0 ? bytes / seconds / 1e9 : 0; }
};

// A line for each step, and then the totals of each kernel.
std::string ProfileTable(const std::vector<StepProfile>& steps);
// JSON in the Trace Event format, which chrome://tracing and Perfetto open.
std::string ChromeTrace(const std::vector<StepProfile>& steps);

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_PROFILE_H_
