// The vector routine behind our matrix products, convolutions and attention.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_PANEL_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_PANEL_H_

#include <array>
#include <cstdint>

#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/gemm/finish.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// Rows of the output that stay in registers. With 4 vectors each (2 where there are only 16
// registers), they leave room for one row of b and one element of a.
inline constexpr int64_t kTileRows = 6;
// The same for a narrower panel, which needs more rows to hide the latency of a multiply-add.
inline constexpr int64_t kTallTileRows = 8;

// Addresses for the first `tiles` tiles of rows to fetch, one at each step through the depth. A
// lone row leaves that to the processor.
struct Prefetch {
  const float* data = nullptr;
  int64_t step = 0;
  int64_t tile = 0;  // Floats from one tile's first address to the next's.
  int64_t tiles = 0;
};

// out[rows, columns] = finish(a[rows, depth] * b[depth, columns]), for at most one panel's columns.
struct PanelProduct {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  StridedMatrix a = {};
  // If not 0, a is in tiles of kTileRows rows, this many floats apart.
  int64_t a_tile = 0;
  // If not null, it stands for a's data: the depth is `runs` equal runs, and this is where each
  // starts in each row, as [runs, rows].
  const float* const* a_runs = nullptr;
  int64_t runs = 1;
  const float* b = nullptr;  // Each row can be read up to a whole number of vectors.
  int64_t b_row = 0;         // Not 0.
  float* out = nullptr;
  int64_t out_row = 0;

  bool accumulate = false;  // Adds what `out` holds to the product.
  Finish finish;
  std::array<Prefetch, 2> upcoming;
};

struct PanelRoutines {
  TargetInfo target;
  int64_t width;

  void (*multiply)(const PanelProduct& product);
  // Applies a smooth activation in place, and adds the residual that comes after it.
  void (*apply_smooth)(const Finish& finish, float* out, int64_t out_row, int64_t rows,
                       int64_t columns);

  int64_t TileCount(const PanelProduct& product) const;
  // Has `product` fetch `floats` consecutive floats, evenly over its time.
  void FetchDuring(PanelProduct& product, const float* data, int64_t floats) const;
};

PanelRoutines ChoosePanelRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_PANEL_H_
