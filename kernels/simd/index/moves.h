// The vector routines behind a strided copy. Each moves one tile.
#ifndef ISOTRACE_KERNELS_SIMD_INDEX_MOVES_H_
#define ISOTRACE_KERNELS_SIMD_INDEX_MOVES_H_

#include <cstdint>

namespace isotrace::kernels {

// Strides count elements.
struct CopyTile {
  int64_t rows, columns;
  int64_t from_row, from_column;
  int64_t to_row, to_column;

  // Whether a few dense sequences become the columns of one, and the reverse.
  bool Interleaves() const {
    return columns > 1 && columns <= 4 && to_column == 1 && to_row == columns && from_row == 1;
  }
  bool Deinterleaves() const {
    return rows > 1 && rows <= 4 && from_row == 1 && from_column == rows && to_column == 1;
  }
};

using MoveRoutine = void (*)(const CopyTile& tile, const void* from, void* to);

// For tiles with the strides of `whole`, and with all of its shorter side if it interleaves or
// deinterleaves.
MoveRoutine ChooseMove(const CopyTile& whole, int64_t element_bytes);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_INDEX_MOVES_H_
