#include "isotrace/kernels/simd/loop/tiling.h"

#include <algorithm>
#include <optional>

#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// Elements in a register. A few registers and the streams through them fit the first-level cache,
// and choosing the next step costs little beside running it.
constexpr int64_t kTileElements = 2048;
// A tile with fewer costs more to start than to compute.
constexpr int64_t kFewElements = 256;
// A row up to this long would leave most of a vector empty, so it is read by stride instead.
constexpr int64_t kShortRow = 4;
// Rows that are combined in a register before they go to the accumulators.
constexpr int64_t kRowsOfTotal = 4;
// Up to this many, every share can have accumulators of its own in its cache.
constexpr int64_t kFewTotals = 4096;
// A share with less to do gains more from finding its data in its own cache than from help.
constexpr double kBriefCycles = 200'000;
// Threads that share out each row of a table pass it between their caches, which takes this many
// elements to repay.
constexpr int64_t kWorthSharingRows = 1 << 18;

// Over a tile. Loads and stores that convert nothing take none.
int PassesOf(const LoopProgram& program) {
  using Kind = LoopProgram::Step::Kind;
  int passes = 0;
  for (const LoopProgram::Step& step : program.steps()) {
    if (step.kind == Kind::kConstant) continue;
    passes += step.kind != Kind::kLoad || program.inputs()[step.array].dtype != step.type ? 1 : 0;
  }
  for (const LoopProgram::Array& output : program.outputs())
    passes +=
        output.reduction != nullptr || output.dtype != program.steps()[output.step].type ? 1 : 0;
  return passes;
}

}  // namespace

bool SuitsReducingInTiles(const Layout& loop, size_t dim, bool reused, const Threads& threads) {
  const int64_t size = loop.sizes[dim];
  if (loop.strides[dim] != 1) return size <= (reused ? 128 : 16);
  if (!reused && size > kShortRow && size <= kShortColumns && loop.numel() / size >= kFewElements)
    return false;
  const bool keeps_threads_busy = loop.numel() / size >= threads.count();
  return size <= (reused && keeps_threads_busy ? 32 : 1) * kTileElements;
}

Tiling::Tiling(const LoopProgram& program, const Threads& threads)
    : lanes_(program.transfers().target.lanes),
      passes_(PassesOf(program)),
      // A lone step keeps nothing in the cache, and runs best on long streams.
      tile_elements_(kTileElements * (passes_ <= 1 || program.transfers().in_bytes ? 4 : 1)),
      loop_{program.sizes(), {}} {
  const size_t first_output = program.inputs().size();
  loop_.strides.reserve(first_output + program.outputs().size() + program.positions().size() + 1);
  for (const auto* arrays : {&program.inputs(), &program.outputs(), &program.positions()}) {
    for (const LoopProgram::Array& array : *arrays) loop_.strides.push_back(array.strides);
  }
  double cycles = 0.25 * static_cast<double>(loop_.strides.size());
  for (const LoopProgram::Step& step : program.steps()) cycles += step.cycles;
  for (const LoopProgram::Array& output : program.outputs()) cycles += output.indexed ? 1 : 0;
  cycles *= static_cast<double>(Product(loop_.sizes)) / (program.transfers().in_bytes ? 4 : 1);
  shares_ = threads.SharesFor(cycles);

  // Strides that only the reduced dimension has keep it from being merged, and find it again.
  loop_.strides.emplace_back(loop_.sizes.size());
  if (program.reduced_dim()) loop_.strides.back()[*program.reduced_dim()] = 1;
  loop_.Permute(program.order());
  loop_.Simplify(2);
  std::optional<size_t> reduced;
  if (program.reduced_dim())
    reduced = std::ranges::find(loop_.strides.back(), 1) - loop_.strides.back().begin();
  loop_.strides.pop_back();

  const Extents* owner = nullptr;
  bool has_total = false;
  for (size_t i = 0; i < program.outputs().size(); ++i) {
    const LoopProgram::Array& output = program.outputs()[i];
    if (output.reduction == nullptr && !output.indexed) continue;
    const Extents& strides = loop_.strides[first_output + i];
    if (owner == nullptr) owner = &strides;
    has_total |= !output.indexed;
    const auto is_zero = [](int64_t stride) { return stride == 0; };
    splits_totals_ |= !std::ranges::equal(strides, *owner, {}, is_zero, is_zero) ||
                      (has_total && Layout{loop_.sizes, strides}.DistinctElements() <= kFewTotals);
  }
  ChooseDims(reduced);
  ChooseExtents(reduced.has_value(), has_total);
  if (owner != nullptr && !splits_totals_) FormBlocks(*owner);
  for (size_t dim = 0; dim < extents_.size(); ++dim) tiles_ *= CountAlong(dim);
  shares_ = static_cast<int>(std::min<int64_t>(shares_, tiles_ / tiles_per_block_));
  pieces_ = cycles < kBriefCycles * shares_
                ? shares_
                : std::min(tiles_ / tiles_per_block_, shares_ * kPiecesPerThread);
}

void Tiling::ChooseDims(std::optional<size_t> reduced) {
  const Extents& sizes = loop_.sizes;
  // The innermost dimension of at least `least`, or else the longest.
  const auto choose = [&](int64_t least, std::optional<size_t> taken) {
    std::optional<size_t> best;
    for (size_t dim = sizes.size(); dim-- > 0 && (!best || sizes[*best] < least);) {
      if (dim != taken && (!best || sizes[dim] > sizes[*best])) best = dim;
    }
    return best.value_or(0);
  };
  const size_t last = sizes.size() - 1;
  const size_t wide = choose(kShortRow + 1, std::nullopt);
  column_dim_ = sizes[wide] >= 2 * sizes[last] && sizes[wide] > kShortRow ? wide : last;
  // Such a tile could not grow, so a far longer dimension is better even if it is strided.
  if (reduced && *reduced != column_dim_ &&
      sizes[*reduced] * sizes[column_dim_] < kFewElements / 4) {
    const size_t longer = choose(kFewElements, reduced);
    if (sizes[longer] >= 4 * sizes[column_dim_]) column_dim_ = longer;
  }
  reduces_columns_ = reduced && *reduced != column_dim_;
  if (reduces_columns_) {
    row_dim_ = *reduced;
  } else if (column_dim_ != last && sizes[column_dim_] >= kFewElements / sizes[last]) {
    row_dim_ = last;
  } else {
    row_dim_ = choose(kFewElements / RoundUp(sizes[column_dim_], lanes_), column_dim_);
  }
}

void Tiling::ChooseExtents(bool reduces, bool has_total) {
  const int64_t all_rows = loop_.sizes[row_dim_], all_columns = loop_.sizes[column_dim_];
  // Rows that interleave in memory are taken together, so that it is read once.
  const bool whole_columns = reduces_columns_ || (row_dim_ > column_dim_ && all_rows <= kShortRow);
  const int64_t least_rows = whole_columns ? all_rows
                             : has_total   ? std::min(all_rows, kRowsOfTotal)
                                           : 1;
  int64_t most_columns = tile_elements_;
  if (whole_columns) most_columns = RoundUp(CeilDiv(tile_elements_, all_rows), 4 * kLineFloats);
  if (reduces && !reduces_columns_) most_columns = all_columns;
  int64_t columns = std::min(
      all_columns, RoundUp(EvenBlock(all_columns, most_columns), std::max(kLineFloats, lanes_)));
  // Whole vectors are used where they lie, which repays a second, narrow tile for the rest.
  if (columns == all_columns && columns >= 8 * lanes_ && all_rows > 1 && passes_ <= 3 && !reduces &&
      !has_total)
    columns = columns / lanes_ * lanes_;
  extents_.assign(loop_.sizes.size(), 1);
  extents_[column_dim_] = columns;
  int64_t rows = tile_elements_ / RoundUp(columns, lanes_);
  if (has_total && rows > lanes_) rows = rows / lanes_ * lanes_;
  extents_[row_dim_] = std::clamp(rows, least_rows, all_rows);
}

// The dimensions along which `owner` moves become the outermost.
void Tiling::FormBlocks(const Extents& owner) {
  const auto blocks = [&] {
    int64_t count = 1;
    for (size_t dim = 0; dim < owner.size(); ++dim) count *= owner[dim] != 0 ? CountAlong(dim) : 1;
    return count;
  };
  // A few blocks are cut further, so that each share has as many.
  for (const size_t dim : {row_dim_, column_dim_}) {
    if (owner[dim] == 0 || blocks() % shares_ == 0 || blocks() >= 4 * shares_) continue;
    if (dim == column_dim_ && Product(loop_.sizes) < kWorthSharingRows) continue;
    const int64_t parts = RoundUp<int64_t>(CountAlong(dim), shares_);
    const int64_t unit = dim == column_dim_ ? kLineFloats : 1;
    extents_[dim] = std::min(extents_[dim], RoundUp(CeilDiv(loop_.sizes[dim], parts), unit));
  }
  if (owner[row_dim_] == 0) {
    const int64_t rows = tile_elements_ / RoundUp(extents_[column_dim_], lanes_);
    extents_[row_dim_] = std::clamp(rows, extents_[row_dim_], loop_.sizes[row_dim_]);
  }
  Extents order;
  for (const bool owned : {true, false}) {
    for (size_t dim = 0; dim < owner.size(); ++dim) {
      if ((owner[dim] != 0) != owned) continue;
      order.push_back(static_cast<int64_t>(dim));
      if (!owned) tiles_per_block_ *= CountAlong(dim);
    }
  }
  extents_ = Layout{extents_, extents_}.Permuted(order).sizes;
  row_dim_ = std::ranges::find(order, row_dim_) - order.begin();
  column_dim_ = std::ranges::find(order, column_dim_) - order.begin();
  loop_.Permute(order);
}

}  // namespace isotrace::kernels
