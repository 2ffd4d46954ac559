#include "isotrace/kernels/simd/gemm.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/packed.h"
#include "isotrace/kernels/simd/panel.h"
#include "isotrace/kernels/simd/patches.h"
#include "isotrace/kernels/simd/repack.h"

namespace isotrace::kernels {
namespace {

// Rows further apart than this many floats crowd into few sets of the cache, and so are packed.
constexpr int64_t kMaxDirectStride = 512;
// In a block. Half as many already hide the fetching of b.
constexpr int64_t kMostRows = 44 * kTileRows;

// The loops, outermost first, are over blocks of rows and of depth, which keep a block of a in the
// private cache; over panels of b; and over steps through the block's depth.
class GemmKernel final : public Kernel {
 public:
  // With `patches`, the first operand is an image and not a matrix.
  explicit GemmKernel(const Matmul& matmul, std::optional<Patches> patches = {})
      : routines_(ChoosePanelRoutines()),
        repack_(ChooseRepackRoutines()),
        matmul_(matmul),
        patches_(std::move(patches)),
        packed_(PackedMatrix::Of(matmul.k(), matmul.n())),
        m_(matmul.m()),
        n_(matmul.n()),
        k_(matmul.k()),
        batches_(matmul.batches()) {
    if (is_packed() && matmul.panel_width != routines_.width) {
      FailWith(absl::StatusCode::kFailedPrecondition,
               "matmul: the weights were packed for another instruction set");
    }
    const size_t rank = matmul.batch_rank();
    a_ = {nullptr, matmul.a.strides[rank], matmul.a.strides[rank + 1]};
    b_ = {nullptr, matmul.b.strides[rank], matmul.b.strides[rank + 1]};
    out_row_ = matmul.out.strides[rank];
    // Below a few rows, reading b takes longer than the arithmetic.
    const double rows = static_cast<double>(batches_ * std::max<int64_t>(m_, 8));
    threads_ = ThreadsFor(rows * static_cast<double>(n_ * k_) /
                          static_cast<double>(2 * routines_.target.lanes));
    Split();
    ChooseBlocks();
    if (is_packed() && threads_ > 1) CutParts();
    packs_a_ = a_.row == 1 && a_.column > kMaxDirectStride && n_ > routines_.width;
    b_floats_ = is_packed() ? 0 : step_depth_ * routines_.width;
    const int64_t a_floats = packs_a_ ? block_rows_ * block_depth_ + kLineFloats : 0;
    share_bytes_ = AlignUp(patches_ ? patches_->ScratchBytes(block_rows_)
                                    : (a_floats + b_floats_) * sizeof(float));
  }

  void Run(void* const* operands, std::byte* scratch) const override {
    const int64_t tasks = batches_ * row_parts_ * column_parts_ * row_pieces_ * column_pieces_;
    if (tasks == 1) {
      return RunPiece(Locate(operands, 0), {{0, m_}, {0, n_}, n_},
                      reinterpret_cast<float*>(scratch));
    }
    BalancedFor(threads_, tasks, [&](int64_t task, int share) {
      const Piece piece = TakePiece(task);
      RunPiece(Locate(operands, task), piece,
               reinterpret_cast<float*>(scratch + share * share_bytes_));
    });
  }

  std::string name() const override {
    return routines_.target.KernelName(patches_ ? "convolution" : "gemm");
  }
  size_t scratch_bytes() const override { return threads_ * share_bytes_; }

  // The residual, unless something else is stored in the output before that is read.
  bool MayOverwrite(size_t input, size_t /*output*/) const override {
    const Epilogue& epilogue = matmul_.epilogue;
    return epilogue.has_residual() && std::cmp_equal(input, 1 + epilogue.operands()) &&
           step_depth_ == k_ && !epilogue.activation.is_curve();
  }

 private:
  // One product of the batch.
  struct Matrices {
    StridedMatrix a;
    StridedMatrix b;
    Finish finish;
    float* out;
  };

  struct Piece {
    Interval rows;
    Interval columns;
    int64_t part_end;  // The column up to which the same thread is likely to go on.
  };

  // The corner of a block of b.
  struct Corner {
    int64_t k;
    int64_t column;
  };

  bool is_packed() const { return matmul_.panel_width != 0; }

  // Chooses the grid of parts that leaves the busiest thread the least to do.
  void Split() {
    // Fetching or packing a column of b costs as much as this many rows of arithmetic on it, and
    // fetching a row of a as much as this many columns. Most kernels share out rows, so an element
    // of the output that was shared out by columns has to move, at the cost of this much depth.
    constexpr int64_t kFetchRows = 12;
    constexpr int64_t kFetchColumns = 12;
    constexpr int64_t kMoveDepth = 64;
    const int64_t panels = CeilDiv(n_, routines_.width);
    int64_t best = 0;
    for (int64_t rows = 1; rows <= std::min<int64_t>(threads_, CeilDiv(m_, kTileRows)); ++rows) {
      for (const int64_t columns : {int64_t{1}, std::min(threads_ / rows, panels)}) {
        const int64_t cost =
            CeilDiv<int64_t>(batches_ * rows * columns, threads_) *
            (CeilDiv(m_, rows) + kFetchRows) *
            (std::min(packed_.padded_columns, CeilDiv(panels, columns) * routines_.width) +
             kFetchColumns) *
            (columns > 1 ? k_ + kMoveDepth : k_);
        if (best != 0 && cost >= best) continue;
        best = cost;
        row_parts_ = rows;
        column_parts_ = columns;
      }
    }
  }

  void ChooseBlocks() {
    const int64_t rows = CeilDiv(m_, row_parts_);
    // The rest of the cache is for two steps of b, and for the output on its way through.
    const int64_t a_floats = PrivateCacheBytes() * 2 / 5 / static_cast<int64_t>(sizeof(float));
    const auto rows_within = [&](int64_t limit) {
      return EvenBlock(CeilDiv(rows, kTileRows), CeilDiv(limit, kTileRows)) * kTileRows;
    };
    // With few rows b comes from memory at full speed, and a short step starts to overlap sooner.
    const int64_t step = rows <= 4 * kTileRows ? 128 : 512;
    if (patches_) {
      const int64_t length = patches_->run_length();
      block_rows_ = rows_within(kMostRows / 2);
      block_depth_ = k_;
      step_depth_ = EvenBlock(k_ / length, CeilDiv(step, length)) * length;
      return;
    }
    if (is_packed()) {
      block_rows_ = rows_within(std::clamp<int64_t>(a_floats / k_, kMostRows / 2, kMostRows));
      block_depth_ = EvenBlock(k_, a_floats / block_rows_);
      step_depth_ = EvenBlock(block_depth_, step);
      return;
    }
    constexpr int64_t kDepth = 384;
    constexpr int64_t kWholeDepth = 1024;
    block_rows_ = rows_within(kMostRows);
    // The panels of a dense transposed b follow each other in memory, if they have its whole depth.
    const bool whole_depth = b_.row == 1 && b_.column == k_ && k_ <= kWholeDepth &&
                             block_rows_ * k_ <= kMostRows * kDepth;
    block_depth_ = step_depth_ = whole_depth ? k_ : EvenBlock(k_, kDepth);
  }

  // Into pieces that other threads can take over, which are just long enough to hide that cost.
  void CutParts() {
    constexpr int64_t kPieceCycles = 20'000;
    const int64_t panels = CeilDiv(CeilDiv(n_, routines_.width), column_parts_);
    const int64_t panel_cycles =
        std::max<int64_t>(block_rows_, 16) * k_ * routines_.width / (2 * routines_.target.lanes);
    row_pieces_ = CeilDiv(CeilDiv(m_, row_parts_), block_rows_);
    // A piece would bring a deep block of a into the cache for itself alone.
    const int64_t fewest = block_depth_ < k_ ? 2 : 1;
    column_pieces_ = CeilDiv(panels, std::max(fewest, CeilDiv(kPieceCycles, panel_cycles)));
  }

  // Leaves the product's place in the batch in `task`.
  Piece TakePiece(int64_t& task) const {
    const auto within = [&](Interval whole, int64_t unit, int64_t count, int64_t index) {
      const Interval part = PartOf(whole.end - whole.begin, unit, index, count);
      return Interval{whole.begin + part.begin, whole.begin + part.end};
    };
    const auto digit = [&](int64_t base) { return std::exchange(task, task / base) % base; };
    const int64_t column_piece = digit(column_pieces_);
    const int64_t row_piece = digit(row_pieces_);
    const Interval columns = PartOf(n_, routines_.width, digit(column_parts_), column_parts_);
    const Interval rows = PartOf(m_, 1, digit(row_parts_), row_parts_);
    return {within(rows, 1, row_pieces_, row_piece),
            within(columns, routines_.width, column_pieces_, column_piece), columns.end};
  }

  Matrices Locate(void* const* operands, int64_t batch) const {
    const auto offset = [&](const Layout& layout) {
      return batch == 0 ? 0 : OffsetOf(batch, layout.sizes, layout.strides, matmul_.batch_rank());
    };
    const int64_t out = offset(matmul_.out);
    Matrices matrices{a_, b_, Finish::Of(matmul_.epilogue, operands + 2).At(out, 0),
                      static_cast<float*>(operands[2 + matmul_.epilogue.operands()]) + out};
    matrices.a.data = static_cast<float*>(operands[0]) + offset(matmul_.a);
    matrices.b.data = static_cast<float*>(operands[1]) + (is_packed() ? 0 : offset(matmul_.b));
    return matrices;
  }

  void RunPiece(const Matrices& matrices, const Piece& piece, float* scratch) const {
    const Interval rows = piece.rows;
    if (piece.columns.begin >= piece.columns.end) return;
    PanelProduct product{.out_row = out_row_};
    for (int64_t i = rows.begin; i < rows.end; i += block_rows_) {
      product.rows = std::min(block_rows_, rows.end - i);
      for (int64_t k = 0; k < k_; k += block_depth_) {
        const Interval depth = {k, std::min(k_, k + block_depth_)};
        SetA(matrices.a, i, depth, scratch + b_floats_, product);
        RunBlock(matrices, i, depth, piece, scratch, product);
      }
    }
  }

  void RunBlock(const Matrices& matrices, int64_t row, Interval depth, const Piece& piece,
                float* scratch, PanelProduct& product) const {
    const Interval columns = piece.columns;
    const StridedMatrix a = product.a;
    const float* const* a_runs = product.a_runs;
    for (Corner at = {depth.begin, columns.begin}; at.k < depth.end;) {
      product.columns = std::min(routines_.width, columns.end - at.column);
      product.depth = std::min(step_depth_, depth.end - at.k);
      if (patches_) {
        product.a_runs = a_runs + at.k / patches_->run_length() * product.rows;
        product.runs = product.depth / patches_->run_length();
      } else {
        product.a = a.At(0, at.k - depth.begin);
      }
      product.accumulate = at.k > 0;
      const int64_t offset = row * out_row_ + at.column;
      product.out = matrices.out + offset;
      Corner next = {at.k + product.depth, at.column};
      product.finish = next.k == k_ ? matrices.finish.At(offset, at.column) : Finish();
      if (next.k == depth.end) {
        next.column += routines_.width;
        next = next.column < columns.end ? Corner{depth.begin, next.column}
                                         : Corner{depth.end, columns.begin};
      }
      const bool goes_on = next.k == k_ && columns.end < piece.part_end;
      SetB(matrices.b, at, goes_on ? Corner{0, columns.end} : next, scratch, product);
      routines_.multiply(product);
      at = next;
    }
  }

  void SetA(StridedMatrix a, int64_t row, Interval depth, float* scratch,
            PanelProduct& product) const {
    if (patches_) {
      product.a_runs = patches_->Locate(a.data, {row, row + product.rows}, scratch);
      product.a = {nullptr, 0, 1};
    } else if (packs_a_) {
      repack_.pack_tiles(a.At(row, depth.begin), product.rows, depth.end - depth.begin, scratch);
      product.a = {scratch, 1, kTileRows};
      product.a_tile = kTileRows * (depth.end - depth.begin);
    } else {
      product.a = a.At(row, depth.begin);
    }
  }

  // Also has the product fetch the block after it, and what lies ahead in a transposed a.
  void SetB(StridedMatrix b, Corner at, Corner next, float* scratch, PanelProduct& product) const {
    product.upcoming = {};
    const bool has_next = next.k < k_;
    if (is_packed()) {
      product.b = b.data + packed_.OffsetOf(at.k, at.column);
      product.b_row = packed_.RowOf(at.column);
      if (!has_next) return;
      routines_.FetchDuring(product, b.data + packed_.OffsetOf(next.k, next.column),
                            std::min(step_depth_, k_ - next.k) * packed_.RowOf(next.column));
      return;
    }
    const int64_t width = routines_.width;
    const float* upcoming = b.At(next.k, next.column).data;
    if (has_next && b.column == 1) {
      product.upcoming[0] = {upcoming, b.row, kLineFloats, CeilDiv(width, kLineFloats)};
    } else if (has_next && b.column == product.depth) {
      routines_.FetchDuring(product, upcoming, width * product.depth);
    }
    if (a_.row == 1 && !packs_a_ && product.upcoming[1].tiles == 0) {
      product.upcoming[1] = {product.a.data + 2 * kLineFloats, a_.column, kTileRows, product.rows};
    }
    if (b.column == 1 && b.row != 0 && product.columns % routines_.target.lanes == 0 &&
        (product.rows <= 2 * kTileRows || b.row <= kMaxDirectStride)) {
      product.b = b.At(at.k, at.column).data;
      product.b_row = b.row;
    } else {
      repack_.pack(b.At(at.k, at.column), product.depth, product.columns, scratch, width);
      product.b = scratch;
      product.b_row = width;
    }
  }

  PanelRoutines routines_;
  RepackRoutines repack_;
  Matmul matmul_;
  std::optional<Patches> patches_;
  PackedMatrix packed_;
  int64_t m_, n_, k_, batches_;
  StridedMatrix a_ = {};
  StridedMatrix b_ = {};
  int64_t out_row_ = 0;
  int threads_ = 1;
  // Each thread has a part of the output, which is cut into pieces.
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t row_pieces_ = 1;
  int64_t column_pieces_ = 1;
  int64_t block_rows_ = 0;
  int64_t block_depth_ = 0;
  int64_t step_depth_ = 0;
  bool packs_a_ = false;
  int64_t b_floats_ = 0;  // A share's scratch has a panel of b, and then a block of a.
  size_t share_bytes_ = 0;
};

}  // namespace

KernelPtr PrepareGemm(const Matmul& matmul) { return std::make_unique<GemmKernel>(matmul); }

KernelPtr PrepareDirectConvolution(const Convolution& convolution, const Epilogue& epilogue) {
  const PackedMatrix filter = PackedMatrix::Of(convolution);
  const Matmul matmul{.a = Layout::Dense({convolution.pixels(), filter.depth}),
                      .b = Layout::Dense({filter.depth, convolution.outputs()}),
                      .out = Layout::Dense({convolution.pixels(), convolution.outputs()}),
                      .panel_width = filter.width,
                      .epilogue = epilogue};
  const Window& window = convolution.window;
  const auto all = [](const Extents& values, int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  if (all(window.kernel, 1) && all(window.stride, 1) &&
      convolution.pixels() * convolution.inputs() == Product(window.input)) {
    return PrepareGemm(matmul);
  }
  return std::make_unique<GemmKernel>(matmul, Patches(window));
}

}  // namespace isotrace::kernels
