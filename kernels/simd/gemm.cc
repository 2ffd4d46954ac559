#include "isotrace/kernels/simd/gemm.h"

#include <algorithm>
#include <memory>
#include <string>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/panel.h"

namespace isotrace::kernels {
namespace {

// A block of a and two panels of b stay in the second-level cache.
constexpr int64_t kBlockDepth = 384;
constexpr int64_t kBlockRows = 44 * kTileRows;
// With fewer rows, a block may be deeper.
constexpr int64_t kMaxDepth = 1024;
// Rows further apart than this many floats crowd into few sets of that cache, and so are packed.
constexpr int64_t kMaxDirectStride = 512;
constexpr int64_t kLineFloats = kAlignment / sizeof(float);

int64_t PaddedDepth(int64_t k) { return CeilDiv(k, kPackedRowMultiple) * kPackedRowMultiple; }

// The size of the fewest even blocks of at most `limit` that cover `size`.
int64_t EvenBlock(int64_t size, int64_t limit) { return CeilDiv(size, CeilDiv(size, limit)); }

struct Range {
  int64_t begin;
  int64_t end;
};

// The `part`th of `parts` ranges of [0, size), which start at multiples of `unit`.
Range Part(int64_t size, int64_t unit, int64_t part, int64_t parts) {
  const int64_t units = CeilDiv(size, unit);
  return {units * part / parts * unit, std::min(size, units * (part + 1) / parts * unit)};
}

class GemmKernel final : public Kernel {
 public:
  explicit GemmKernel(const Matmul& matmul) : routines_(ChoosePanelRoutines()), matmul_(matmul) {
    if (matmul.panel_width != 0 && matmul.panel_width != routines_.width) {
      FailWith(absl::StatusCode::kFailedPrecondition,
               "matmul: the weights were packed for another instruction set");
    }
    const size_t rank = matmul.batch_rank();
    a_ = {nullptr, matmul.a.strides[rank], matmul.a.strides[rank + 1]};
    b_ = {nullptr, matmul.b.strides[rank], matmul.b.strides[rank + 1]};
    // Below a few rows, reading b takes longer than the arithmetic.
    const double rows = static_cast<double>(matmul.batches() * std::max<int64_t>(matmul.m(), 8));
    threads_ = ThreadsFor(rows * static_cast<double>(matmul.n() * matmul.k()) /
                          static_cast<double>(2 * routines_.target.lanes));
    Split();
    const int64_t tiles = CeilDiv(CeilDiv(matmul.m(), kTileRows), row_parts_);
    block_rows_ = EvenBlock(tiles, kBlockRows / kTileRows) * kTileRows;
    // The panels of a dense transposed b follow each other in memory, if they have its whole depth.
    const bool whole_depth = matmul.panel_width == 0 && b_.row == 1 && b_.column == matmul.k() &&
                             matmul.k() <= kMaxDepth &&
                             block_rows_ * matmul.k() <= kBlockRows * kBlockDepth;
    block_depth_ = whole_depth ? matmul.k() : EvenBlock(matmul.k(), kBlockDepth);
    packs_a_ = a_.row == 1 && a_.column > kMaxDirectStride && matmul.n() > routines_.width;
    b_floats_ = matmul.panel_width == 0 ? block_depth_ * routines_.width : 0;
    const int64_t a_floats = packs_a_ ? block_rows_ * block_depth_ + routines_.target.lanes : 0;
    share_bytes_ = AlignUp((a_floats + b_floats_) * sizeof(float));
  }

  void Run(void* const* operands, std::byte* scratch) const override {
    const int64_t parts = row_parts_ * column_parts_;
    ParallelFor(threads_, matmul_.batches() * parts, [&](int64_t begin, int64_t end, int share) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t part = task % parts;
        RunPart(Locate(operands, task / parts),
                Part(matmul_.m(), kTileRows, part / column_parts_, row_parts_),
                Part(matmul_.n(), routines_.width, part % column_parts_, column_parts_),
                reinterpret_cast<float*>(scratch + share * share_bytes_));
      }
    });
  }

  std::string name() const override { return routines_.target.KernelName("gemm"); }
  size_t scratch_bytes() const override { return threads_ * share_bytes_; }

 private:
  // One product of the batch.
  struct Matrices {
    StridedMatrix a;
    StridedMatrix b;
    const float* bias;
    const float* residual;
    float* out;
  };

  // Chooses the grid of parts that leaves the busiest thread the least to do.
  void Split() {
    // Fetching or packing a column of b costs as much as this many rows of arithmetic on it.
    constexpr int64_t kFetchRows = 12;
    const int64_t tiles = CeilDiv(matmul_.m(), kTileRows);
    const int64_t panels = CeilDiv(matmul_.n(), routines_.width);
    int64_t best = 0;
    for (int64_t rows = 1; rows <= std::min<int64_t>(threads_, tiles); ++rows) {
      for (const int64_t columns : {int64_t{1}, std::min(threads_ / rows, panels)}) {
        const int64_t cost = CeilDiv<int64_t>(matmul_.batches() * rows * columns, threads_) *
                             (CeilDiv(tiles, rows) * kTileRows + kFetchRows) *
                             CeilDiv(panels, columns);
        if (best != 0 && cost >= best) continue;
        best = cost;
        row_parts_ = rows;
        column_parts_ = columns;
      }
    }
  }

  Matrices Locate(void* const* operands, int64_t batch) const {
    const auto next = [&](const Layout& layout) {
      return static_cast<float*>(*operands++) +
             OffsetOf(batch, layout.sizes, layout.strides, matmul_.batch_rank());
    };
    Matrices matrices{a_, b_, nullptr, nullptr, nullptr};
    matrices.a.data = next(matmul_.a);
    matrices.b.data = matmul_.panel_width == 0 ? next(matmul_.b) : static_cast<float*>(*operands++);
    if (matmul_.epilogue.bias) matrices.bias = static_cast<float*>(*operands++);
    if (matmul_.epilogue.residual) matrices.residual = next(matmul_.out);
    matrices.out = next(matmul_.out);
    return matrices;
  }

  void RunPart(const Matrices& matrices, Range rows, Range columns, float* scratch) const {
    PanelProduct product;
    product.out_row = matmul_.out.strides[matmul_.batch_rank()];
    for (int64_t i = rows.begin; i < rows.end; i += block_rows_) {
      product.rows = std::min(block_rows_, rows.end - i);
      for (int64_t k = 0; k < matmul_.k(); k += block_depth_) {
        product.depth = std::min(block_depth_, matmul_.k() - k);
        product.accumulate = k > 0;
        const bool is_last = k + product.depth == matmul_.k();
        product.activation = is_last ? matmul_.epilogue.activation : Activation::kNone;
        SetA(matrices.a.At(i, k), scratch + b_floats_, product);
        for (int64_t j = columns.begin; j < columns.end; j += routines_.width) {
          product.columns = std::min(routines_.width, columns.end - j);
          SetB(matrices.b, k, j, columns, scratch, product);
          const int64_t offset = i * product.out_row + j;
          product.out = matrices.out + offset;
          if (matrices.bias != nullptr) product.bias = matrices.bias + j;
          product.residual =
              is_last && matrices.residual != nullptr ? matrices.residual + offset : nullptr;
          routines_.multiply(product);
        }
      }
    }
  }

  void SetA(StridedMatrix a, float* scratch, PanelProduct& product) const {
    if (packs_a_) {
      routines_.pack_tiles(a, product.rows, product.depth, scratch);
      product.a = {scratch, 1, kTileRows};
      product.a_tile = kTileRows * product.depth;
    } else {
      product.a = a;
      product.a_tile = kTileRows * a.row;
      product.a_ahead = a.row == 1 ? 2 * kLineFloats : 0;
    }
  }

  // A panel that is one piece of memory, shared evenly among the tiles of rows.
  Prefetch Spread(const float* panel, const PanelProduct& product) const {
    const int64_t tiles = CeilDiv(product.rows, kTileRows);
    const int64_t step = std::min(kLineFloats, CeilDiv(routines_.width, tiles));
    return {panel, step, step * product.depth, CeilDiv(routines_.width, step)};
  }

  void SetB(StridedMatrix b, int64_t k, int64_t j, Range columns, float* scratch,
            PanelProduct& product) const {
    const int64_t width = routines_.width;
    const bool wraps = j + width >= columns.end;
    const int64_t next_k = wraps ? k + product.depth : k;
    const int64_t next_j = wraps ? columns.begin : j + width;
    const bool has_next = next_k < matmul_.k();
    product.upcoming = {};
    product.b_row = width;
    if (matmul_.panel_width != 0) {
      const int64_t depth = PaddedDepth(matmul_.k());
      product.b = b.data + j * depth + k * width;
      if (has_next) product.upcoming = Spread(b.data + next_j * depth + next_k * width, product);
      return;
    }
    if (has_next && b.column == 1) {
      product.upcoming = {b.At(next_k, next_j).data, b.row, kLineFloats,
                          CeilDiv(width, kLineFloats)};
    } else if (has_next && b.column == product.depth) {
      product.upcoming = Spread(b.At(next_k, next_j).data, product);
    }
    if (b.column == 1 && product.columns % routines_.target.lanes == 0 &&
        (product.rows <= 2 * kTileRows || b.row <= kMaxDirectStride)) {
      product.b = b.At(k, j).data;
      product.b_row = b.row;
    } else {
      routines_.pack(b.At(k, j), product.depth, product.columns, scratch, width);
      product.b = scratch;
    }
  }

  PanelRoutines routines_;
  Matmul matmul_;
  StridedMatrix a_ = {};
  StridedMatrix b_ = {};
  int threads_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t block_rows_ = 0;
  int64_t block_depth_ = 0;
  bool packs_a_ = false;
  int64_t b_floats_ = 0;  // A share's scratch has a panel of b, and then a block of a.
  size_t share_bytes_ = 0;
};

}  // namespace

int64_t PanelWidth() { return ChoosePanelRoutines().width; }

Extents PackedSizes(int64_t k, int64_t n) {
  const int64_t width = PanelWidth();
  return {CeilDiv(n, width), PaddedDepth(k), width};
}

void PackMatrix(const float* data, const Layout& layout, float* packed) {
  const PanelRoutines routines = ChoosePanelRoutines();
  const StridedMatrix matrix{data, layout.strides[0], layout.strides[1]};
  const int64_t k = layout.sizes[0];
  const int64_t n = layout.sizes[1];
  const int64_t panel_floats = PaddedDepth(k) * routines.width;
  const int threads = ThreadsFor(static_cast<double>(layout.numel()));
  ParallelFor(threads, CeilDiv(n, routines.width), [&](int64_t begin, int64_t end, int /*share*/) {
    for (int64_t panel = begin; panel < end; ++panel) {
      float* out = packed + panel * panel_floats;
      const int64_t first = panel * routines.width;
      std::fill_n(out, panel_floats, 0.0F);
      routines.pack(matrix.At(0, first), k, std::min(routines.width, n - first), out,
                    routines.width);
    }
  });
}

KernelPtr PrepareGemm(const Matmul& matmul) { return std::make_unique<GemmKernel>(matmul); }

}  // namespace isotrace::kernels
