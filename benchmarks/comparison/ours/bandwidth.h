// Reads memory as fast as the machine can, for the bound on a step that reads each weight once.
#ifndef ISOTRACE_BENCHMARKS_COMPARISON_OURS_BANDWIDTH_H_
#define ISOTRACE_BENCHMARKS_COMPARISON_OURS_BANDWIDTH_H_

#include <cstddef>
#include <functional>

namespace isotrace::comparison {

// Several, so that starting the threads counts for little.
inline constexpr int kReadPasses = 4;

// A call that passes over `bytes` in huge pages, in the quickest of a few patterns. It loads one
// byte of each cache line and computes next to nothing.
std::function<void()> BareRead(size_t bytes, int threads);

}  // namespace isotrace::comparison

#endif  // ISOTRACE_BENCHMARKS_COMPARISON_OURS_BANDWIDTH_H_
