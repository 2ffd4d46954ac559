// The vector routines behind products of integers.
#ifndef ISOTRACE_KERNELS_SIMD_QUANT_INTEGER_PANEL_H_
#define ISOTRACE_KERNELS_SIMD_QUANT_INTEGER_PANEL_H_

#include <cstddef>
#include <cstdint>

#include "isotrace/kernels/simd/gemm/finish.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// A row of activations is its i8, padded with zeros to whole groups, and then the terms of each
// block. An activation is its integer times the scale, less the shift.
struct IntegerRow {
  struct Terms {
    float scale;
    float shift;  // The same in all blocks.
    int32_t sum;
    int32_t start;  // Of a sum of products with weights that are stored with an offset.
  };

  int64_t integers() const { return RoundUp(depth, kGroupRows); }
  int64_t blocks() const { return CeilDiv(depth, block); }
  size_t bytes() const { return AlignUp(integers() + blocks() * sizeof(Terms)); }

  int64_t depth = 0;
  int64_t block = 0;  // A multiple of kGroupRows.
  int offset = 0;     // Of the weights.
};

// What a row's integers were made with, where they are given.
struct Grid {
  float scale;
  float zero_point;
};

// out[rows, columns] = finish(a * weights), for one panel.
struct IntegerProduct {
  const WeightFormat* format;
  const std::byte* groups;
  IntegerRow row;
  const std::byte* a;
  const std::byte* ones;  // A row of them, if the rows have shifts. Otherwise null.
  int64_t rows;
  int64_t columns;
  Finish finish;
  float* out;
  int64_t out_row;
};

struct IntegerRoutines {
  TargetInfo target;
  int64_t tile_rows;
  bool is_fast;  // Otherwise the products of bytes are emulated.

  // Without a grid, each block gets the finest scale at which every integer, and the sum of each
  // pair of them, is within 127 before rounding. A block that is not finite gets NaN.
  void (*quantize)(const float* x, const IntegerRow& row, const Grid* grid, std::byte* out);
  void (*multiply)(const IntegerProduct& product, const PanelRoutines& floats);
};

// With 4 `bits`, blocks are of one group. `use_vnni` is for tests.
IntegerRoutines ChooseIntegerRoutines(int bits, bool has_grid, bool use_vnni);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_INTEGER_PANEL_H_
