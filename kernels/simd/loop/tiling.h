// How a loop program's iterations are cut into tiles, and the tiles shared among threads.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_TILING_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_TILING_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/program.h"

namespace isotrace::kernels {

// A tile spans rows and columns, which may be any two dimensions. Tiles are taken in row-major
// order of the loop's dimensions. A block is a run of them that alone writes its part of the totals
// and scattered outputs, so blocks can go to any thread.
class Tiling {
 public:
  Tiling(const LoopProgram& program, const Threads& threads);

  // Its arrays are the program's inputs, outputs and positions.
  const LoopNest& loop() const { return loop_; }
  size_t row_dim() const { return row_dim_; }
  size_t column_dim() const { return column_dim_; }
  // Of a whole tile, in each dimension.
  const Extents& extents() const { return extents_; }
  int64_t CountAlong(size_t dim) const { return CeilDiv(loop_.sizes[dim], extents_[dim]); }

  // Whether each tile goes through one routine alone, which then streams through memory.
  bool is_one_pass() const { return passes_ <= 1; }
  int64_t tiles() const { return tiles_; }
  int64_t tiles_per_block() const { return tiles_per_block_; }
  int shares() const { return shares_; }
  // Runs of blocks, which a share that is ahead can take over if there are more than shares.
  int64_t pieces() const { return pieces_; }

  // Whether the program's Reduce goes down a tile's columns, and not along its rows.
  bool reduces_columns() const { return reduces_columns_; }
  // Whether there are no blocks, and each share has accumulators for the whole of each total.
  bool splits_totals() const { return splits_totals_; }

 private:
  void ChooseDims(std::optional<size_t> reduced);
  void ChooseExtents(bool reduces, bool has_total);
  void FormBlocks(const Extents& owner);

  int64_t lanes_;
  int passes_;
  int64_t tile_elements_;
  LoopNest loop_;
  size_t row_dim_ = 0;
  size_t column_dim_ = 0;
  Extents extents_;
  int64_t tiles_ = 1;
  int64_t tiles_per_block_ = 1;
  int shares_ = 1;
  int64_t pieces_ = 1;
  bool reduces_columns_ = false;
  bool splits_totals_ = false;
};

// Whether Reduce over `dim` of a loop in that layout's order beats passes that take totals.
// `reused` says that the loop goes on to compute with the result.
bool SuitsReducingInTiles(const Layout& loop, size_t dim, bool reused, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_TILING_H_
