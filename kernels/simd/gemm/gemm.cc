#include "isotrace/kernels/simd/gemm/gemm.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/simd/gemm/blocking.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/simd/gemm/patches.h"
#include "isotrace/kernels/simd/gemm/repack.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// Rows further apart than this many floats crowd into few sets of the cache, and so are packed.
constexpr int64_t kMaxDirectStride = 512;
constexpr int64_t kTinyProduct = 1 << 17;

class GemmKernel final : public Kernel {
 public:
  // With `patches`, the first operand is an image and not a matrix.
  GemmKernel(const Matmul& matmul, std::optional<Patches> patches, const Threads& threads)
      : routines_(ChoosePanelRoutines()),
        repack_(ChooseRepackRoutines()),
        matmul_(matmul),
        patches_(std::move(patches)),
        blocking_(matmul, routines_, patches_ ? patches_->run_length() : 0, threads),
        packed_(PackedMatrix::Of(matmul.k(), matmul.n())),
        m_(matmul.m()),
        n_(matmul.n()),
        k_(matmul.k()) {
    if (is_packed() && matmul.panel_width != routines_.width) {
      FailWith(absl::StatusCode::kFailedPrecondition,
               "matmul: the weights were packed for another instruction set");
    }
    const size_t rank = matmul.batch_rank();
    a_ = {nullptr, matmul.a.strides[rank], matmul.a.strides[rank + 1]};
    b_ = {nullptr, matmul.b.strides[rank], matmul.b.strides[rank + 1]};
    out_row_ = matmul.out.strides[rank];
    packs_a_ = a_.row == 1 && a_.column > kMaxDirectStride && n_ > routines_.width && m_ > kFewRows;
    const bool copies_b = has_groups() ? m_ > kFewRows : !is_packed();
    b_floats_ = copies_b ? blocking_.step_depth() * routines_.width : 0;
    const int64_t a_floats =
        packs_a_ ? blocking_.block_rows() * blocking_.block_depth() + kLineFloats : 0;
    share_bytes_ = AlignUp(patches_ ? patches_->ScratchBytes(blocking_.block_rows())
                                    : (a_floats + b_floats_) * sizeof(float));
    if (is_packed() && !has_groups() && !patches_ && blocking_.pieces() == 1 &&
        n_ <= routines_.width && k_ == blocking_.step_depth()) {
      only_step_ = {.rows = m_,
                    .columns = n_,
                    .depth = k_,
                    .a = a_,
                    .b_row = packed_.RowOf(0),
                    .out_row = out_row_};
    }
  }

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    if (only_step_) return RunOnlyStep(operands);
    if (blocking_.pieces() == 1) {
      return RunPiece(operands, {0, {0, m_}, {0, n_}, n_}, reinterpret_cast<float*>(scratch));
    }
    if (blocking_.pieces() == blocking_.shares()) {
      return threads.ParallelFor(blocking_.shares(), blocking_.shares(),
                                 [&](int64_t /*begin*/, int64_t /*end*/, int share) {
                                   threads.ThrowIfStopped();
                                   RunPiece(
                                       operands, blocking_.PieceAt(share),
                                       reinterpret_cast<float*>(scratch + share * share_bytes_));
                                 });
    }
    // Tiny products of a batch go several at a time.
    const int64_t pieces = blocking_.pieces();
    const int64_t group =
        m_ * n_ < kTinyProduct / k_ ? CeilDiv(pieces, blocking_.shares() * kPiecesPerThread) : 1;
    threads.BalancedFor(blocking_.shares(), CeilDiv(pieces, group), [&](int64_t task, int share) {
      for (int64_t index = task * group; index < std::min(pieces, (task + 1) * group); ++index) {
        RunPiece(operands, blocking_.PieceAt(index),
                 reinterpret_cast<float*>(scratch + share * share_bytes_));
      }
    });
  }

  std::string name() const override {
    const std::string family = patches_ ? "convolution" : "gemm";
    return routines_.target.KernelName(
        has_groups() ? absl::StrCat(family, "_", matmul_.format->name) : family);
  }
  size_t scratch_bytes() const override { return blocking_.shares() * share_bytes_; }

  // The residual, unless something else is stored in the output before that is read.
  bool MayOverwrite(size_t input, size_t /*output*/) const override {
    const Epilogue& epilogue = matmul_.epilogue;
    return epilogue.has_residual() && std::cmp_equal(input, 1 + epilogue.operands()) &&
           blocking_.step_depth() == k_ && !epilogue.activation.is_smooth() && !has_groups();
  }

 private:
  using Piece = Blocking::Piece;

  // One product of the batch.
  struct Matrices {
    StridedMatrix a;
    StridedMatrix b;
    Finish finish;
    float* out;
  };

  // The corner of a block of b.
  struct Corner {
    int64_t k;
    int64_t column;
  };

  bool is_packed() const { return matmul_.panel_width != 0; }
  bool has_groups() const { return matmul_.format != nullptr; }

  // In a tiny layer, the loops around the one step would take as long as it does.
  void RunOnlyStep(void* const* operands) const {
    PanelProduct product = *only_step_;
    product.a.data = static_cast<float*>(operands[0]);
    product.b = static_cast<float*>(operands[1]);
    product.finish = Finish::Of(matmul_.epilogue, operands + 2);
    product.out = static_cast<float*>(operands[2 + matmul_.epilogue.operands()]);
    routines_.multiply(product);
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

  void RunPiece(void* const* operands, const Piece& piece, float* scratch) const {
    const Interval rows = piece.rows;
    if (piece.columns.begin >= piece.columns.end) return;
    const Matrices matrices = Locate(operands, piece.batch);
    PanelProduct product{.out_row = out_row_};
    for (int64_t i = rows.begin; i < rows.end; i += blocking_.block_rows()) {
      product.rows = std::min(blocking_.block_rows(), rows.end - i);
      for (int64_t k = 0; k < k_; k += blocking_.block_depth()) {
        const Interval depth = {k, std::min(k_, k + blocking_.block_depth())};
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
      product.depth = std::min(blocking_.step_depth(), depth.end - at.k);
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
      const Corner fetched = goes_on ? Corner{0, columns.end} : next;
      if (has_groups()) {
        MultiplyGroups(reinterpret_cast<const std::byte*>(matrices.b.data), at, fetched, scratch,
                       product);
      } else {
        SetB(matrices.b, at, fetched, scratch, product);
        routines_.multiply(product);
      }
      at = next;
    }
  }

  void MultiplyGroups(const std::byte* b, Corner at, Corner next, float* scratch,
                      PanelProduct product) const {
    const WeightFormat& format = *matmul_.format;
    const std::byte* groups = b + format.OffsetOf(k_, at.k, at.column);
    product.b = scratch;
    product.b_row = routines_.width;
    if (m_ <= kFewRows) {
      format.multiply(product, groups);
      // All that is left is the finish.
      product.depth = 0;
      product.accumulate = true;
    } else {
      format.unpack(groups, product.depth, scratch);
      if (next.k < k_) {
        routines_.FetchDuring(
            product, reinterpret_cast<const float*>(b + format.OffsetOf(k_, next.k, next.column)),
            CeilDiv(product.depth, kGroupRows) * format.group_bytes /
                static_cast<int64_t>(sizeof(float)));
      }
    }
    routines_.multiply(product);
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
      // A lone row fetches nothing.
      if (!has_next || m_ == 1) return;
      routines_.FetchDuring(
          product, b.data + packed_.OffsetOf(next.k, next.column),
          std::min(blocking_.step_depth(), k_ - next.k) * packed_.RowOf(next.column));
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
  Blocking blocking_;
  PackedMatrix packed_;
  int64_t m_, n_, k_;
  StridedMatrix a_ = {};
  StridedMatrix b_ = {};
  int64_t out_row_ = 0;
  std::optional<PanelProduct> only_step_;
  bool packs_a_ = false;
  int64_t b_floats_ = 0;  // A share's scratch has a panel of b, and then a block of a.
  size_t share_bytes_ = 0;
};

}  // namespace

KernelPtr PrepareGemm(const Matmul& matmul, const Threads& threads) {
  return std::make_unique<GemmKernel>(matmul, std::nullopt, threads);
}

KernelPtr PrepareDirectConvolution(const Convolution& convolution, const Epilogue& epilogue,
                                   const Threads& threads) {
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
      convolution.pixels() == Product(window.input) / convolution.inputs()) {
    return PrepareGemm(matmul, threads);
  }
  return std::make_unique<GemmKernel>(matmul, Patches(window), threads);
}

}  // namespace isotrace::kernels
