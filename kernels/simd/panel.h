// The vector routines behind our matrix product, attention and transposing copies.
#ifndef ISOTRACE_KERNELS_SIMD_PANEL_H_
#define ISOTRACE_KERNELS_SIMD_PANEL_H_

#include <cstdint>

#include "isotrace/kernels/matmul.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// Rows of the output that stay in registers. With 4 vectors each (2 where there are only 16
// registers), they leave room for one row of b and one element of a.
inline constexpr int64_t kTileRows = 6;

struct StridedMatrix {
  const float* data;
  int64_t row;
  int64_t column;

  StridedMatrix At(int64_t i, int64_t j) const {
    return {data + i * row + j * column, row, column};
  }
};

// Addresses for the first `tiles` tiles of rows to fetch, one at each step through the depth.
struct Prefetch {
  const float* data = nullptr;
  int64_t step = 0;
  int64_t tile = 0;  // Floats from one tile's first address to the next's.
  int64_t tiles = 0;
};

// out[rows, columns] = a[rows, depth] * b[depth, columns], for at most one panel's columns.
struct PanelProduct {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  StridedMatrix a = {};
  int64_t a_tile = 0;        // Floats from one tile of kTileRows rows of a to the next.
  const float* b = nullptr;  // Each row can be read up to a whole number of vectors.
  int64_t b_row = 0;
  float* out = nullptr;
  int64_t out_row = 0;

  bool accumulate = false;  // Starts from `out` instead of the bias.
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  const float* residual = nullptr;

  // What to fetch from memory meanwhile: the floats this far ahead in a, and the next panel of b.
  int64_t a_ahead = 0;
  Prefetch upcoming;
};

struct PanelRoutines {
  TargetInfo target;
  int64_t width;

  void (*multiply)(const PanelProduct& product);
  // Copies a matrix into rows `out_row` apart, and pads each with zeros to whole vectors.
  void (*pack)(StridedMatrix matrix, int64_t rows, int64_t columns, float* out, int64_t out_row);
  // Copies a matrix whose columns are dense into [tile, column, kTileRows], and up to one vector
  // of zeros after it.
  void (*pack_tiles)(StridedMatrix matrix, int64_t rows, int64_t columns, float* out);
  // out[i * out_row + j] = in[j * in_row + i]. It only moves bits, so any 4-byte type will do.
  void (*transpose)(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
                    int64_t out_row);
  // row = softmax(row * scale + mask) in place, or zeros if that is -inf throughout. The row is
  // padded to whole vectors, and the mask may be null. One that selects hides even a NaN.
  void (*softmax)(float* row, int64_t columns, float scale, const float* mask, bool mask_selects);
};

PanelRoutines ChoosePanelRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_PANEL_H_
