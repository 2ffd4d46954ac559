#include "isotrace/kernels/simd/gemm/repack.h"

#include <algorithm>
#include <array>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/simd/gemm/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm/repack.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"
#include "isotrace/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Square = std::array<Vec, kLanes>;

// Writes `stored` columns of each row, of which those past `columns` are zeros.
HWY_INLINE void TransposeBlock(const float* in, int64_t in_row, int64_t rows, int64_t columns,
                               float* out, int64_t out_row, int64_t stored) {
  Square square;
  ISOTRACE_UNROLL
  for (int64_t j = 0; j < kLanes; ++j) {
    square[j] = j < columns ? LoadUpTo(in + j * in_row, rows) : Splat(0);
  }
  TransposeSquare(square);
  ISOTRACE_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < rows) StoreUpTo(square[i], out + i * out_row, stored);
  }
}

void TransposePadded(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
                     int64_t out_row, int64_t stored) {
  for (int64_t j = 0; j < columns; j += kLanes) {
    for (int64_t i = 0; i < rows; i += kLanes) {
      const float* from = in + j * in_row + i;
      float* to = out + i * out_row + j;
      if (i + kLanes <= rows && j + kLanes <= columns) {
        TransposeBlock(from, in_row, kLanes, kLanes, to, out_row, kLanes);
      } else {
        TransposeBlock(from, in_row, rows - i, columns - j, to, out_row, stored - j);
      }
    }
  }
}

void Transpose(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
               int64_t out_row) {
  TransposePadded(in, in_row, rows, columns, out, out_row, columns);
}

void Pack(StridedMatrix matrix, int64_t rows, int64_t columns, float* out, int64_t out_row) {
  const int64_t padded = CeilDiv(columns, kLanes) * kLanes;
  if (matrix.column != 1 && matrix.row == 1) {
    TransposePadded(matrix.data, matrix.column, rows, columns, out, out_row, padded);
    return;
  }
  for (int64_t i = 0; i < rows; ++i, out += out_row) {
    const float* in = matrix.At(i, 0).data;
    if (matrix.column == 1) {
      for (int64_t j = 0; j < columns; j += kLanes) {
        hn::StoreU(LoadUpTo(in + j, columns - j), kTag, out + j);
      }
    } else {
      for (int64_t j = 0; j < padded; ++j) out[j] = j < columns ? in[j * matrix.column] : 0;
    }
  }
}

void PackTiles(StridedMatrix matrix, int64_t rows, int64_t columns, float* out) {
  // Each store spills zeros into the next column's place, before that is written.
  for (int64_t i = 0; i < rows; i += kTileRows) {
    const int64_t count = std::min(kTileRows, rows - i);
    for (int64_t j = 0; j < columns; ++j, out += kTileRows) {
      for (int64_t part = 0; part < count; part += kLanes) {
        hn::StoreU(LoadUpTo(matrix.At(i + part, j).data, count - part), kTag, out + part);
      }
    }
  }
}

}  // namespace

RepackRoutines RepackRoutinesOfTarget() {
  return {{HWY_TARGET, kLanes}, Pack, PackTiles, Transpose};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(RepackRoutinesOfTarget);

RepackRoutines ChooseRepackRoutines() { return HWY_DYNAMIC_DISPATCH(RepackRoutinesOfTarget)(); }

}  // namespace isotrace::kernels
#endif
