// Constant f32 weights in panels, which serve every kernel and every size.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_PACKED_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_PACKED_H_

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// A [depth, columns] matrix as a row of dense [depth, width] panels. The last panel is only as many
// vectors wide as it has to be, with zeros in the padding.
struct PackedMatrix {
  // For the instruction set in use.
  static PackedMatrix Of(int64_t depth, int64_t columns);
  // A convolution's weights, with a row for each tap and then input channel.
  static PackedMatrix Of(const Convolution& convolution) {
    return Of(convolution.taps() * convolution.inputs(), convolution.outputs());
  }

  int64_t floats() const { return depth * padded_columns; }
  // Of the panel that starts at `column`: its floats to a row, and where row `k` starts.
  int64_t RowOf(int64_t column) const { return std::min(width, padded_columns - column); }
  int64_t OffsetOf(int64_t k, int64_t column) const { return column * depth + k * RowOf(column); }

  int64_t depth = 0;
  int64_t padded_columns = 0;
  int64_t width = 0;
};

// Some columns of a matrix, with element (i, j) at `data[i * row + j * column]`.
struct ColumnBlock {
  // One f32 or bf16 for each column and each `group_rows` rows. With no data, they are 0.
  struct Factors {
    const void* data = nullptr;
    int64_t row = 0;
    int64_t column = 0;
    DType dtype = DType::kFloat32;
  };

  const void* data;
  int64_t row;
  int64_t column;
  int64_t columns;
  DType dtype = DType::kFloat32;

  // For integers, as in `dequantize`. With 4 bits, `row` is the stride of a pair of rows.
  int bits = 0;
  int64_t group_rows = 0;
  Factors scale = {};
  Factors zero_point = {};
};

// Packs f32 blocks of `depth` rows, side by side, as one matrix.
void PackMatrix(int64_t depth, absl::Span<const ColumnBlock> blocks, float* packed,
                const Threads& threads);
// For a convolution of one group.
void PackFilter(const Convolution& convolution, const float* weights, float* packed,
                const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_PACKED_H_
