#include "isotrace/kernels/simd/gemm/panel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "isotrace/kernels/core/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm/panel.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

template <Vec kFunction(Vec)>
void ApplyFunction(const float* after, float* out, int64_t out_row, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      const int64_t at = i * out_row + j;
      Vec y = kFunction(LoadUpTo(out + at, columns - j));
      if (after != nullptr) y = hn::Add(y, LoadUpTo(after + at, columns - j));
      StoreUpTo(y, out + at, columns - j);
    }
  }
}

void ApplySmooth(const Finish& finish, float* out, int64_t out_row, int64_t rows, int64_t columns) {
  // In the order of Activation::Kind.
  static constexpr std::array kFunctions = {&ApplyFunction<Gelu>, &ApplyFunction<GeluTanh>,
                                            &ApplyFunction<Silu>, &ApplyFunction<HardSwish>};
  kFunctions[static_cast<size_t>(finish.activation.kind) -
             static_cast<size_t>(Activation::Kind::kGelu)](finish.after, out, out_row, rows,
                                                           columns);
}

#define ISOTRACE_FOR_EACH_SUM \
  ISOTRACE_UNROLL for (int i = 0; i < kRows; ++i) ISOTRACE_UNROLL for (int j = 0; j < kColumns; ++j)

// A block of the output in registers. Only its last vector of each row may be partial.
template <int kRows, int kColumns>
class Tile {
 public:
  HWY_INLINE explicit Tile(int64_t columns) : last_(columns - (kColumns - 1) * kLanes) {
    ISOTRACE_FOR_EACH_SUM sums_[i][j] = Splat(0);
  }

  static HWY_INLINE void Fetch(const float* data, int64_t row) {
    ISOTRACE_FOR_EACH_SUM __builtin_prefetch(data + i * row + j * kLanes);
  }

  HWY_INLINE void Multiply(const PanelProduct& p, int64_t row, int64_t tile) {
    auto [first, first_step] = Stream(p, p.upcoming[0], tile);
    auto [second, second_step] = Stream(p, p.upcoming[1], tile);
    const float* a = p.a.data + (p.a_tile != 0 ? tile * p.a_tile : row * p.a.row);
    const int64_t a_column = p.a.column;
    const int64_t b_row = p.b_row;
    const float* b = p.b;
    const int64_t run_floats = (p.runs == 1 ? p.depth : p.depth / p.runs) * b_row;
    for (int64_t run = 0; run < p.runs; ++run) {
      std::array<const float*, kRows> rows;
      ISOTRACE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        rows[i] = p.a_runs != nullptr ? p.a_runs[run * p.rows + row + i] : a + i * p.a.row;
      }
      const float* end = b + run_floats;
      int64_t k = 0;
      if constexpr (kRows == 1) {
        // A lone row has two sets of sums, which take turns, to hide the latency of a multiply-add.
        Tile other(p.columns);
        for (; end - b > b_row; k += 2 * a_column, b += 2 * b_row) {
          Step(rows, k, b);
          other.Step(rows, k + a_column, b + b_row);
        }
        ISOTRACE_FOR_EACH_SUM sums_[i][j] = hn::Add(sums_[i][j], other.sums_[i][j]);
      }
      for (; b != end; k += a_column, b += b_row) {
        __builtin_prefetch(first += first_step, 0, 2);
        __builtin_prefetch(second += second_step, 0, 2);
        Step(rows, k, b);
      }
    }
  }

  HWY_INLINE void Add(const float* data, int64_t row) {
    ISOTRACE_FOR_EACH_SUM sums_[i][j] = hn::Add(sums_[i][j], Load(data + i * row, j));
  }

  // Everything up to a smooth activation. The tile starts `offset` into the output.
  HWY_INLINE void Apply(const Finish& finish, int64_t offset, int64_t row) {
    if (finish.scale != nullptr || finish.bias != nullptr) {
      std::array<Vec, kColumns> scale;
      std::array<Vec, kColumns> bias;
      ISOTRACE_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        scale[j] = finish.scale != nullptr ? Load(finish.scale, j) : Splat(1);
        bias[j] = finish.bias != nullptr ? Load(finish.bias, j) : Splat(0);
        ISOTRACE_UNROLL
        for (int i = 0; i < kRows; ++i) sums_[i][j] = hn::MulAdd(sums_[i][j], scale[j], bias[j]);
      }
    }
    if (finish.before != nullptr) Add(finish.before + offset, row);
    if (finish.activation.kind == Activation::Kind::kClamp) {
      const Vec low = Splat(finish.activation.low);
      const Vec high = Splat(finish.activation.high);
      ISOTRACE_FOR_EACH_SUM sums_[i][j] = Clamp(sums_[i][j], low, high);
    }
    if (finish.after != nullptr && !finish.activation.is_smooth()) Add(finish.after + offset, row);
  }

  HWY_INLINE void Store(float* out, int64_t row) const {
    ISOTRACE_FOR_EACH_SUM StoreUpTo(sums_[i][j], out + i * row + j * kLanes, Count(j));
  }

 private:
  // With nothing to fetch, a line that is in the cache already.
  static HWY_INLINE std::pair<const float*, int64_t> Stream(const PanelProduct& p,
                                                            const Prefetch& fetch, int64_t tile) {
    if (tile >= fetch.tiles) return {p.b, 0};
    return {fetch.data + tile * fetch.tile - fetch.step, fetch.step};
  }

  HWY_INLINE void Step(const std::array<const float*, kRows>& rows, int64_t k, const float* b) {
    std::array<Vec, kColumns> weights;
    ISOTRACE_UNROLL
    for (int j = 0; j < kColumns; ++j) weights[j] = hn::LoadU(kTag, b + j * kLanes);
    ISOTRACE_FOR_EACH_SUM sums_[i][j] = hn::MulAdd(Splat(rows[i][k]), weights[j], sums_[i][j]);
  }

  HWY_INLINE int64_t Count(int vector) const { return vector + 1 < kColumns ? kLanes : last_; }
  HWY_INLINE Vec Load(const float* row, int vector) const {
    return LoadUpTo(row + vector * kLanes, Count(vector));
  }

  int64_t last_;
  std::array<std::array<Vec, kColumns>, kRows> sums_;
};

#undef ISOTRACE_FOR_EACH_SUM

// Inlined in a loop over tiles, it would run out of registers and spill one of b's vectors.
template <int kRows, int kColumns>
HWY_NOINLINE void MultiplyTile(const PanelProduct& p, int64_t row, int64_t tile) {
  const float* residual = p.finish.before != nullptr ? p.finish.before : p.finish.after;
  const int64_t offset = row * p.out_row;
  Tile<kRows, kColumns> sums(p.columns);
  if (kRows > 1) sums.Fetch(p.out + offset, p.out_row);
  if (residual != nullptr && residual != p.out) sums.Fetch(residual + offset, p.out_row);
  sums.Multiply(p, row, tile);
  // Has the compiler read `p` anew, and not keep addresses in registers through the loop.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (p.accumulate) sums.Add(p.out + row * p.out_row, p.out_row);
  sums.Apply(p.finish, row * p.out_row, p.out_row);
  sums.Store(p.out + row * p.out_row, p.out_row);
}

// By rows and then vectors. A full panel's tiles are never tall.
template <int... kIndex>
constexpr auto TileFunctions(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      &MultiplyTile<std::min<int>(kIndex / kPanelVectors + 1,
                                  (kIndex + 1) % kPanelVectors == 0 ? kTileRows : kTallTileRows),
                    kIndex % kPanelVectors + 1>...};
}

void Multiply(const PanelProduct& p) {
  static constexpr auto kTiles =
      TileFunctions(std::make_integer_sequence<int, kTallTileRows * kPanelVectors>());
  const int64_t vectors = CeilDiv(p.columns, kLanes);
  const auto run = [&](int64_t rows, int64_t row, int64_t tile, int64_t end) {
    for (; tile < end; ++tile, row += rows) {
      kTiles[(rows - 1) * kPanelVectors + vectors - 1](p, row, tile);
      if (!p.finish.activation.is_smooth()) continue;
      const int64_t offset = row * p.out_row;
      ApplySmooth(p.finish.At(offset, 0), p.out + offset, p.out_row, rows, p.columns);
    }
  };
  if (p.a_tile != 0) {
    const int64_t whole = p.rows / kTileRows;
    run(kTileRows, 0, 0, whole);
    run(p.rows % kTileRows, whole * kTileRows, whole, CeilDiv(p.rows, kTileRows));
    return;
  }
  if (p.rows <= kTileRows) return run(p.rows, 0, 0, 1);
  // Heights differ by at most one, since a tile of one or two rows would wait on its loads.
  const int64_t tiles =
      vectors < kPanelVectors ? CeilDiv(p.rows, kTallTileRows) : CeilDiv(p.rows, kTileRows);
  const int64_t height = p.rows / tiles;
  const int64_t taller = p.rows % tiles;
  run(height + 1, 0, 0, taller);
  run(height, taller * (height + 1), taller, tiles);
}

}  // namespace

PanelRoutines PanelRoutinesOfTarget() {
  return {{HWY_TARGET, kLanes}, kPanelWidth, Multiply, ApplySmooth};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(PanelRoutinesOfTarget);

PanelRoutines ChoosePanelRoutines() { return HWY_DYNAMIC_DISPATCH(PanelRoutinesOfTarget)(); }

int64_t PanelRoutines::TileCount(const PanelProduct& product) const {
  const bool tall = product.a_tile == 0 && product.columns <= width - target.lanes;
  return tall ? CeilDiv(product.rows, kTallTileRows) : CeilDiv(product.rows, kTileRows);
}

void PanelRoutines::FetchDuring(PanelProduct& product, const float* data, int64_t floats) const {
  const int64_t tiles = TileCount(product);
  const int64_t step = std::min(kLineFloats, CeilDiv(floats, 2 * tiles * product.depth));
  const int64_t tile = step * product.depth;
  // Rounding the step up would run past the end, so the last tiles fetch nothing.
  const int64_t busy = std::min(tiles, CeilDiv(floats, 2 * tile));
  product.upcoming = {{{data, step, tile, busy}, {data + busy * tile, step, tile, busy}}};
}

}  // namespace isotrace::kernels
#endif
