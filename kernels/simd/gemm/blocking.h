// How our matrix product is cut up among threads and caches.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_BLOCKING_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_BLOCKING_H_

#include <cstdint>

#include "isotrace/kernels/core/matmul.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {

// Each thread has a part of the output, cut into pieces that others can take over. Within a piece
// the loops, outermost first, are over blocks of rows and of depth, which keep a block of a in the
// private cache; over panels of b; and over steps through the block's depth.
class Blocking {
 public:
  struct Piece {
    int64_t batch;
    Interval rows;
    Interval columns;
    int64_t part_end;  // The column up to which the same thread is likely to go on.
  };

  // If `run_length` is not 0, a is the patches of an image, with runs of that length.
  Blocking(const Matmul& matmul, const PanelRoutines& routines, int64_t run_length,
           const Threads& threads);

  int shares() const { return shares_; }
  int64_t pieces() const {
    return batches_ * parts_.rows * parts_.columns * cuts_.rows * cuts_.columns;
  }
  Piece PieceAt(int64_t index) const;

  int64_t block_rows() const { return block_rows_; }
  int64_t block_depth() const { return block_depth_; }
  int64_t step_depth() const { return step_depth_; }

 private:
  struct Grid {
    int64_t rows = 1;
    int64_t columns = 1;
  };

  void ChooseParts(bool unpacks);
  void ChooseBlocks(const Matmul& matmul, int64_t run_length);
  void CutParts();

  int64_t m_, n_, k_, batches_;
  int64_t width_, lanes_;
  int shares_;
  Grid parts_;
  Grid cuts_;
  int64_t block_rows_ = 0;
  int64_t block_depth_ = 0;
  int64_t step_depth_ = 0;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_BLOCKING_H_
