#include "isotrace/kernels/simd/gemm/blocking.h"

#include <algorithm>
#include <utility>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"

namespace isotrace::kernels {
namespace {

// In a block. Half as many already hide the fetching of b.
constexpr int64_t kMostRows = 44 * kTileRows;
// Below this many rows, reading b takes longer than the arithmetic.
constexpr int64_t kFetchRows = 12;

Interval Within(Interval whole, int64_t unit, int64_t index, int64_t count) {
  const Interval part = PartOf(whole.end - whole.begin, unit, index, count);
  return {whole.begin + part.begin, whole.begin + part.end};
}

}  // namespace

Blocking::Blocking(const Matmul& matmul, const PanelRoutines& routines, int64_t run_length,
                   const Threads& threads)
    : m_(matmul.m()),
      n_(matmul.n()),
      k_(matmul.k()),
      batches_(matmul.batches()),
      width_(routines.width),
      lanes_(routines.target.lanes),
      shares_(threads.SharesFor(static_cast<double>(batches_ * std::max(m_, kFetchRows)) *
                                static_cast<double>(n_ * k_) / static_cast<double>(2 * lanes_))) {
  ChooseParts(matmul.format != nullptr);
  ChooseBlocks(matmul, run_length);
  // In a recurrence, each core keeps its part of small weights from one step to the next.
  const bool stays_cached =
      m_ <= 2 * kFetchRows && n_ * k_ * int64_t{sizeof(float)} <= shares_ * PrivateCacheBytes() / 2;
  if (matmul.panel_width != 0 && shares_ > 1 && !stays_cached) CutParts();
}

// The grid that leaves the busiest thread the least to do.
void Blocking::ChooseParts(bool unpacks) {
  // Fetching a row of a costs as much as this many columns of arithmetic on it.
  constexpr int64_t kFetchColumns = 12;
  // Most kernels share out rows, so an element that was shared out by columns has to move to
  // another core, at the cost of this much depth.
  constexpr int64_t kMoveDepth = 64;
  // Threads that share out rows each unpack all of b.
  const int64_t b_rows = kFetchRows + (unpacks ? 40 : 0);
  const int64_t panels = CeilDiv(n_, width_);
  double best = 0;
  for (int64_t rows = 1; rows <= std::min<int64_t>(shares_, CeilDiv(m_, kTileRows)); ++rows) {
    for (const int64_t columns : {int64_t{1}, std::min(shares_ / rows, panels)}) {
      const int64_t turns = CeilDiv<int64_t>(batches_ * rows * columns, shares_);
      const int64_t widest = std::min(RoundUp(n_, lanes_), CeilDiv(panels, columns) * width_);
      const double cost = static_cast<double>(turns * (CeilDiv(m_, rows) + b_rows)) *
                          static_cast<double>(widest + kFetchColumns) *
                          static_cast<double>(columns > 1 ? k_ + kMoveDepth : k_);
      if (best != 0 && cost >= best) continue;
      best = cost;
      parts_ = {rows, columns};
    }
  }
}

void Blocking::ChooseBlocks(const Matmul& matmul, int64_t run_length) {
  const int64_t rows = CeilDiv(m_, parts_.rows);
  const auto rows_within = [&](int64_t limit) {
    return EvenBlock(CeilDiv(rows, kTileRows), CeilDiv(limit, kTileRows)) * kTileRows;
  };
  if (matmul.panel_width == 0) {
    constexpr int64_t kDepth = 384;
    constexpr int64_t kWholeDepth = 1024;
    block_rows_ = rows_within(kMostRows);
    // The panels of a dense transposed b follow each other in memory, if they have its whole depth.
    const bool whole_depth = matmul.b.strides[matmul.batch_rank()] == 1 &&
                             matmul.b.strides.back() == k_ && k_ <= kWholeDepth &&
                             block_rows_ * k_ <= kMostRows * kDepth;
    block_depth_ = step_depth_ = whole_depth ? k_ : EvenBlock(k_, kDepth);
    return;
  }
  const bool has_groups = matmul.format != nullptr;
  const int64_t unit = has_groups ? kGroupRows : std::max<int64_t>(run_length, 1);
  const auto even_units = [&](int64_t depth, int64_t limit) {
    return std::min(depth, EvenBlock(CeilDiv(depth, unit), CeilDiv(limit, unit)) * unit);
  };
  // The rest of the cache is for two steps of b, and for the output on its way through.
  const int64_t a_floats = PrivateCacheBytes() * 2 / 5 / static_cast<int64_t>(sizeof(float));
  block_rows_ = rows_within(std::clamp<int64_t>(a_floats / k_, kMostRows / 2, kMostRows));
  // Patches overlap, and so take far less of it than their depth suggests.
  block_depth_ = run_length != 0 ? k_ : even_units(k_, a_floats / block_rows_);
  // With few rows b comes from memory at full speed, and a short step starts to overlap sooner.
  const int64_t step = rows > 1 && rows <= 2 * kFetchRows ? 128 : 512;
  step_depth_ = has_groups && m_ <= kFewRows ? block_depth_ : even_units(block_depth_, step);
}

void Blocking::CutParts() {
  // Just long enough to hide the cost of taking a piece.
  constexpr int64_t kPieceCycles = 20'000;
  const int64_t panel_cycles = std::max(block_rows_, kFetchRows) * k_ * width_ / (2 * lanes_);
  // A piece would bring a deep block of a into the cache for itself alone.
  const int64_t fewest = block_depth_ < k_ ? 2 : 1;
  cuts_ = {CeilDiv(CeilDiv(m_, parts_.rows), block_rows_),
           CeilDiv(CeilDiv(CeilDiv(n_, width_), parts_.columns),
                   std::max(fewest, CeilDiv(kPieceCycles, panel_cycles)))};
}

Blocking::Piece Blocking::PieceAt(int64_t index) const {
  if (pieces() == batches_) return {index, {0, m_}, {0, n_}, n_};
  const auto digit = [&](int64_t base) { return std::exchange(index, index / base) % base; };
  const int64_t column_cut = digit(cuts_.columns);
  const int64_t row_cut = digit(cuts_.rows);
  const Interval columns = PartOf(n_, width_, digit(parts_.columns), parts_.columns);
  const Interval rows = PartOf(m_, 1, digit(parts_.rows), parts_.rows);
  return {index, Within(rows, 1, row_cut, cuts_.rows),
          Within(columns, width_, column_cut, cuts_.columns), columns.end};
}

}  // namespace isotrace::kernels
