// Constant matrices in 16 or 8 bits an element, and the vector routines that multiply by them.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_NARROW_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_NARROW_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/kernels/simd/gemm/panel.h"

namespace isotrace::kernels {

// Rows that share their scales. Fewer follow the weights more closely, and cost more memory.
inline constexpr int64_t kGroupRows = 32;
// Up to this many rows of a, weights are widened in registers. For more, they are widened once.
inline constexpr int64_t kNarrowRows = 3;

// A row of panels that all have the full width, and each a column of groups. A group has kGroupRows
// dense rows of bf16, f16 or int8, with zeros in the padding. Ahead of int8 rows is a row of bf16
// scales, and a weight is its integer times the scale above it.
struct NarrowMatrix {
  int64_t group_bytes() const {
    return width * (dtype == DType::kInt8 ? kGroupRows + 2 : 2 * kGroupRows);
  }
  // `k` is a multiple of kGroupRows, and `column` of the width.
  int64_t OffsetOf(int64_t k, int64_t column) const {
    return (column / width * CeilDiv(depth, kGroupRows) + k / kGroupRows) * group_bytes();
  }
  int64_t bytes() const { return OffsetOf(0, RoundUp(columns, width)); }

  DType dtype = DType::kInt8;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t width = 0;
};

// Like PackMatrix. Blocks of 16-bit floats are packed as they are, or else any floats as int8.
void PackNarrow(const NarrowMatrix& format, absl::Span<const ColumnBlock> blocks,
                std::byte* packed);

// `groups` points into one panel.
struct NarrowRoutines {
  // Takes the place of the product's b, for at most kNarrowRows rows. It leaves out the finish.
  void (*multiply)(const PanelProduct& product, const std::byte* groups);
  // Writes dense rows of f32.
  void (*widen)(const std::byte* groups, int64_t depth, float* out);
};

NarrowRoutines ChooseNarrowRoutines(DType dtype);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_NARROW_H_
