// Kernels that go along one dimension of dense arrays, in order.
#ifndef ISOTRACE_KERNELS_SIMD_AXIS_AXIS_H_
#define ISOTRACE_KERNELS_SIMD_AXIS_AXIS_H_

#include <cstdint>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

// A dense array as [outer, size, inner]. No size is 0.
struct Lines {
  int64_t count() const { return outer * inner; }
  // The offset of a line's first element, if lines have that length.
  int64_t StartOf(int64_t line, int64_t length) const {
    return line / inner * length * inner + line % inner;
  }

  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

// Calls `make` with a value of the C++ type of `dtype`, which has 32 or 64 bits.
template <typename Make>
KernelPtr ForWideType(DType dtype, Make make) {
  if (dtype == DType::kFloat32) return make(float{});
  if (dtype == DType::kFloat64) return make(double{});
  return dtype == DType::kInt32 ? make(int32_t{}) : make(int64_t{});
}

// The operands of each are those of its op, and then the results.
enum class Running : uint8_t { kSum, kProduct, kRecurrence, kMaximum, kMinimum };
KernelPtr PrepareRunning(Running running, DType dtype, const Lines& lines, const Threads& threads);

struct PartialSort {
  Lines lines;
  int64_t k = 1;
  bool largest = false;
  bool gives_values = true;
};
KernelPtr PreparePartialSort(DType dtype, const PartialSort& sort, const Threads& threads);

// Each of `rows` sorted rows of `length` is searched for as many `values`.
struct Search {
  int64_t rows = 1;
  int64_t length = 1;
  int64_t values = 1;
  bool right = false;
};
KernelPtr PrepareSearch(DType dtype, const Search& search, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_AXIS_AXIS_H_
