// A computation that is prepared once for fixed sizes and then only computes.
#ifndef ISOTRACE_KERNELS_CORE_KERNEL_H_
#define ISOTRACE_KERNELS_CORE_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace isotrace::kernels {

struct RunContext;
class Threads;

// A cache line, which is also the widest vector.
inline constexpr size_t kAlignment = 64;

inline constexpr int64_t kLineFloats = kAlignment / sizeof(float);

constexpr size_t AlignUp(size_t bytes) { return (bytes + kAlignment - 1) & ~(kAlignment - 1); }

template <typename Int>
constexpr Int CeilDiv(Int a, Int b) {
  return (a + b - 1) / b;
}

template <typename Int>
constexpr Int RoundUp(Int a, Int multiple) {
  return CeilDiv(a, multiple) * multiple;
}

// The size of the fewest even blocks of at most `limit` that cover `size`.
constexpr int64_t EvenBlock(int64_t size, int64_t limit) {
  return CeilDiv(size, CeilDiv(size, limit));
}

// Immutable, so any number of threads may run one kernel at once, each with its own scratch.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual void Run(const RunContext& context) const = 0;

  // The family and the implementation, such as "onednn:brg_matmul:avx512_core".
  virtual std::string name() const = 0;

  virtual size_t scratch_bytes() const { return 0; }

  // Whether the results are the same when that output has the address of that input.
  virtual bool MayOverwrite(size_t /*input*/, size_t /*output*/) const { return false; }
};

using KernelPtr = std::unique_ptr<const Kernel>;

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_CORE_KERNEL_H_
