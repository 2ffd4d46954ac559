// The vector routines behind products of integers and of bf16.
#ifndef ISOTRACE_KERNELS_SIMD_QUANT_NARROW_PANEL_H_
#define ISOTRACE_KERNELS_SIMD_QUANT_NARROW_PANEL_H_

#include <cstddef>
#include <cstdint>

#include "isotrace/kernels/simd/gemm/finish.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// A row of activations is its i8, padded with zeros to whole groups, and then the terms of each
// block, and then its outliers. An activation is its integer times the scale, less the shift. With
// no blocks the row is bf16.
struct NarrowRow {
  struct Terms {
    float scale;
    float shift;  // The same in all blocks.
    int32_t sum;
    int32_t start;  // Of a sum of products with weights that are stored with an offset.
  };

  // An activation so far above the rest that it would set its block's scale. Its integer is 0.
  struct Outlier {
    int32_t index;  // Negative after the last.
    float value;
  };

  int64_t padded_depth() const { return RoundUp(depth, kGroupRows); }
  int64_t value_bytes() const { return padded_depth() * (block == 0 ? 2 : 1); }
  int64_t blocks() const { return block == 0 ? 0 : CeilDiv(depth, block); }
  int64_t outliers_at() const { return value_bytes() + blocks() * int64_t{sizeof(Terms)}; }
  // An odd number of lines, so that the rows of a tile fall into different sets of the cache.
  size_t bytes() const {
    return AlignUp(outliers_at() + (most_outliers + 1) * sizeof(Outlier)) | kAlignment;
  }

  int64_t depth = 0;
  int64_t block = 0;  // A multiple of kGroupRows.
  int offset = 0;     // Of the weights.
  int64_t most_outliers = 0;
};

// What a row's integers were made with, where they are given.
struct Grid {
  float scale;
  float zero_point;
};

// out[rows, columns] = finish(a * weights), for one panel.
struct NarrowProduct {
  const WeightFormat* format;
  const std::byte* groups;
  NarrowRow row;
  const std::byte* a;
  const std::byte* ones;  // A row of them, if the rows have shifts. Otherwise null.
  int64_t rows;
  int64_t columns;
  Finish finish;
  float* out;
  int64_t out_row;
};

struct NarrowRoutines {
  TargetInfo target;
  int64_t tile_rows;
  bool is_fast;  // Otherwise the products are emulated.

  // Without a grid, each block gets the finest scale at which every integer, and the sum of each
  // pair of them, is within 127 before rounding. A block that is not finite gets NaN.
  void (*quantize)(const float* x, const NarrowRow& row, const Grid* grid, std::byte* out);
  void (*multiply)(const NarrowProduct& product, const PanelRoutines& floats);
};

// With 4 `bits`, blocks are of one group. `use_vnni` is for tests.
NarrowRoutines ChooseIntegerRoutines(int bits, bool has_grid, bool use_vnni);
NarrowRoutines ChooseBf16Routines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_NARROW_PANEL_H_
