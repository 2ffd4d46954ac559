#include "isotrace/kernels/simd/index/copy.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "isotrace/kernels/simd/gemm/repack.h"
#include "isotrace/kernels/simd/index/moves.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

constexpr int64_t kTileElements = 4096;

// Copies tiles of the two innermost loops. When the layouts disagree, these are the innermost
// dimension of each, so that both sides use whole cache lines.
class TiledCopy {
 public:
  // It has about `pieces` tiles or more, if it has the rows.
  TiledCopy(const CopyPart& part, int64_t bytes, int64_t pieces)
      : bytes_(bytes),
        offset_(part.offset),
        loop_{part.to.sizes, {part.from.strides, part.to.strides}} {
    loop_.Permute(part.to.Order());
    loop_.Simplify(2);
    const size_t row_dim = loop_.sizes.size() - 2;
    const Extents &from = loop_.strides[0], &to = loop_.strides[1];
    const bool strided = from.back() > 1;
    for (size_t dim = 0; dim < row_dim; ++dim) {
      // A tile of a few short rows would cost more to find than to copy.
      const bool is_longer = loop_.sizes[row_dim] <= 4 && loop_.sizes.back() <= 64 &&
                             loop_.sizes[dim] > 4 * loop_.sizes[row_dim] && from[row_dim] != 1;
      if (!(strided && from[dim] == 1) && !is_longer) continue;
      std::swap(loop_.sizes[dim], loop_.sizes[row_dim]);
      for (Extents& strides : loop_.strides) std::swap(strides[dim], strides[row_dim]);
    }
    whole_ = {loop_.sizes[row_dim], loop_.sizes.back(), from[row_dim],
              from.back(),          to[row_dim],        to.back()};
    move_ = ChooseMove(whole_, bytes);
    const bool transposes = strided && whole_.from_row == 1;
    columns_ = std::min(whole_.columns,
                        kTileElements / (transposes ? std::min<int64_t>(whole_.rows, 64) : 1));
    rows_ = kTileElements / columns_;
    if (!transposes) rows_ = std::clamp<int64_t>(part.to.numel() / columns_ / pieces, 1, rows_);
    column_tiles_ = CeilDiv(whole_.columns, columns_);
    plane_tiles_ = CeilDiv(whole_.rows, rows_) * column_tiles_;
    tiles_ = part.to.numel() / (whole_.rows * whole_.columns) * plane_tiles_;
  }

  bool KeepsLayout() const { return offset_ == 0 && loop_.strides[0] == loop_.strides[1]; }

  void Run(const void* from, void* to, int64_t piece, int64_t pieces) const {
    const Interval tiles = PartOf(tiles_, 1, piece, pieces);
    const size_t rank = loop_.sizes.size() - 2;
    CopyTile tile = whole_;
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      const int64_t plane = index / plane_tiles_, within = index - plane * plane_tiles_;
      const int64_t row = within / column_tiles_ * rows_,
                    column = within % column_tiles_ * columns_;
      tile.rows = std::min(rows_, whole_.rows - row);
      tile.columns = std::min(columns_, whole_.columns - column);
      const int64_t source = OffsetOf(plane, loop_.sizes, loop_.strides[0], rank) +
                             row * tile.from_row + column * tile.from_column;
      const int64_t target = OffsetOf(plane, loop_.sizes, loop_.strides[1], rank) +
                             row * tile.to_row + column * tile.to_column;
      move_(tile, static_cast<const std::byte*>(from) + source * bytes_,
            static_cast<std::byte*>(to) + (offset_ + target) * bytes_);
    }
  }

 private:
  int64_t bytes_, offset_;
  LoopNest loop_;
  CopyTile whole_ = {};
  MoveRoutine move_ = nullptr;
  int64_t rows_ = 0, columns_ = 0;  // Of a tile.
  int64_t column_tiles_ = 0, plane_tiles_ = 0, tiles_ = 0;
};

// The parts advance together, piece by piece, since they may lie side by side in the output.
class CopyKernel final : public Kernel {
 public:
  CopyKernel(DType dtype, absl::Span<const CopyPart> parts, const Threads& threads)
      : target_(ChooseRepackRoutines().target) {
    const auto bytes = static_cast<int64_t>(ByteSize(dtype));
    int64_t elements = 0;
    for (const CopyPart& part : parts) elements += part.to.numel();
    shares_ = threads.SharesFor(static_cast<double>(elements * bytes) / 8);
    pieces_ = shares_;
    if (parts.size() > 1)
      pieces_ *= CeilDiv<int64_t>(elements / shares_ + 1, kTileElements * std::ssize(parts));
    parts_.reserve(parts.size());
    for (const CopyPart& part : parts) parts_.emplace_back(part, bytes, pieces_);
  }

  void Run(const RunContext& context) const override {
    void* const* operands = context.operands;
    if (operands[0] == operands[1] && MayOverwrite(0, 0)) return;
    context.threads.ParallelFor(shares_, pieces_, [&](int64_t piece, int64_t end, int /*share*/) {
      for (; piece < end; ++piece) {
        for (size_t i = 0; i < parts_.size(); ++i)
          parts_[i].Run(operands[i], operands[parts_.size()], piece, pieces_);
      }
    });
  }

  std::string name() const override { return target_.KernelName("copy"); }

  bool MayOverwrite(size_t /*input*/, size_t /*output*/) const override {
    return parts_.size() == 1 && parts_[0].KeepsLayout();
  }

 private:
  TargetInfo target_;
  std::vector<TiledCopy> parts_;
  int shares_ = 1;
  int64_t pieces_ = 1;
};

}  // namespace

KernelPtr PrepareCopy(DType dtype, absl::Span<const CopyPart> parts, const Threads& threads) {
  return std::make_unique<CopyKernel>(dtype, parts, threads);
}

}  // namespace isotrace::kernels
