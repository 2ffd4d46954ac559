// The vector routines that copy a matrix into another layout.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_REPACK_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_REPACK_H_

#include <cstdint>

#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

struct RepackRoutines {
  TargetInfo target;

  // Copies a matrix into rows `out_row` apart, and pads each with zeros to whole vectors.
  void (*pack)(StridedMatrix matrix, int64_t rows, int64_t columns, float* out, int64_t out_row);
  // Copies a matrix whose columns are dense into [tile, column, kTileRows], and up to one vector
  // of zeros after it.
  void (*pack_tiles)(StridedMatrix matrix, int64_t rows, int64_t columns, float* out);
  // out[i * out_row + j] = in[j * in_row + i]. It only moves bits, so any 4-byte type will do.
  void (*transpose)(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
                    int64_t out_row);
};

RepackRoutines ChooseRepackRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_REPACK_H_
