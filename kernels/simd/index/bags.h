// Sums and means of the rows that bags of indices choose.
#ifndef ISOTRACE_KERNELS_SIMD_INDEX_BAGS_H_
#define ISOTRACE_KERNELS_SIMD_INDEX_BAGS_H_

#include <cstdint>

#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

// As embedding_bag, on an f32 table with i64 indices and offsets. No size is 0.
struct Bags {
  int64_t rows = 1, width = 1;  // Of the table.
  int64_t indices = 1, offsets = 1, bags = 1;
  int64_t padding_index = -1;
  bool takes_mean = false;
  bool has_scales = false;
};

// The operands are dense: the table, indices, offsets, the scales if any, and the output.
KernelPtr PrepareBags(const Bags& bags, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_INDEX_BAGS_H_
