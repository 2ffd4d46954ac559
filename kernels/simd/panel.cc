#include "isotrace/kernels/simd/panel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "isotrace/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/panel.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

constexpr int kVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;

// What differs between the register tiles of one panel.
struct TileArgs {
  const float* a;
  float* out;
  const float* prefetch;
  int64_t prefetch_step;
};

template <int kRows, int kColumns>
HWY_NOINLINE void MultiplyTile(const PanelProduct& p, const TileArgs& tile) {
  const int64_t last = p.columns - (kColumns - 1) * kLanes;
  const float* start = p.accumulate ? tile.out : p.bias;
  const int64_t out_row = p.out_row;
  std::array<std::array<Vec, kColumns>, kRows> sums;
  ISOTRACE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      sums[i][j] = Splat(0);
      __builtin_prefetch(tile.out + i * out_row + j * kLanes, 1);
    }
  }
  const float* a = tile.a;
  const float* b = p.b;
  const float* prefetch = tile.prefetch;
  const int64_t a_row = p.a.row;
  const int64_t a_column = p.a.column;
  const int64_t a_ahead = p.a_ahead;
  const int64_t b_row = p.b_row;
  const int64_t prefetch_step = tile.prefetch_step;
  for (int64_t k = p.depth; k > 0; --k, a += a_column, b += b_row, prefetch += prefetch_step) {
    __builtin_prefetch(prefetch, 0, 2);
    __builtin_prefetch(a + a_ahead, 0, 2);
    std::array<Vec, kColumns> weights;
    ISOTRACE_UNROLL
    for (int j = 0; j < kColumns; ++j) weights[j] = hn::LoadU(kTag, b + j * kLanes);
    ISOTRACE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vec x = Splat(a[i * a_row]);
      ISOTRACE_UNROLL
      for (int j = 0; j < kColumns; ++j) sums[i][j] = hn::MulAdd(x, weights[j], sums[i][j]);
    }
  }
  if (start != nullptr) {
    const int64_t start_row = p.accumulate ? out_row : 0;
    ISOTRACE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ISOTRACE_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        const float* from = start + i * start_row + j * kLanes;
        sums[i][j] = hn::Add(sums[i][j], LoadUpTo(from, j + 1 < kColumns ? kLanes : last));
      }
    }
  }
  float* out = tile.out;
  ISOTRACE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      StoreUpTo(sums[i][j], out + i * out_row + j * kLanes, j + 1 < kColumns ? kLanes : last);
    }
  }
}

template <int... kIndex>
constexpr auto TileFunctions(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&MultiplyTile<kIndex / kVectors + 1, kIndex % kVectors + 1>...};
}

HWY_INLINE Vec Identity(Vec x) { return x; }

template <Vec kActivation(Vec)>
void Finish(const PanelProduct& p, int64_t first_row, int64_t rows) {
  for (int64_t i = first_row; i < first_row + rows; ++i) {
    for (int64_t j = 0; j < p.columns; j += kLanes) {
      const int64_t at = i * p.out_row + j;
      Vec y = kActivation(LoadUpTo(p.out + at, p.columns - j));
      if (p.residual != nullptr) y = hn::Add(y, LoadUpTo(p.residual + at, p.columns - j));
      StoreUpTo(y, p.out + at, p.columns - j);
    }
  }
}

void Multiply(const PanelProduct& p) {
  static constexpr auto kTiles =
      TileFunctions(std::make_integer_sequence<int, kTileRows * kVectors>());
  // In the order of Activation.
  static constexpr std::array kFinishes = {&Finish<Identity>, &Finish<Relu>, &Finish<Gelu>,
                                           &Finish<GeluTanh>, &Finish<Silu>};
  const bool finishes = p.activation != Activation::kNone || p.residual != nullptr;
  const int64_t vectors = CeilDiv(p.columns, kLanes);
  TileArgs tile{p.a.data, p.out, p.upcoming.data, p.upcoming.step};
  for (int64_t row = 0; row < p.rows; row += kTileRows) {
    const int64_t rows = std::min(kTileRows, p.rows - row);
    if (row >= p.upcoming.tiles * kTileRows) tile = {tile.a, tile.out, p.b, 0};
    kTiles[(rows - 1) * kVectors + vectors - 1](p, tile);
    if (finishes) kFinishes[static_cast<size_t>(p.activation)](p, row, rows);
    tile.a += p.a_tile;
    tile.out += kTileRows * p.out_row;
    tile.prefetch += p.upcoming.tile;
  }
}

using Square = std::array<Vec, kLanes>;

// Each round interleaves the upper half of the vectors with the lower.
HWY_INLINE void TransposeSquare(Square& square) {
  ISOTRACE_UNROLL
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Square next;
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(kTag, square[i], square[i + kLanes / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(kTag, square[i], square[i + kLanes / 2]);
    }
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// Writes `stored` columns of each row, of which those past `columns` are zeros.
HWY_INLINE void TransposeBlock(const float* in, int64_t in_row, int64_t rows, int64_t columns,
                               float* out, int64_t out_row, int64_t stored) {
  Square square;
  ISOTRACE_UNROLL
  for (int64_t j = 0; j < kLanes; ++j) {
    square[j] = j < columns ? LoadUpTo(in + j * in_row, rows) : Splat(0);
  }
  TransposeSquare(square);
  ISOTRACE_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < rows) StoreUpTo(square[i], out + i * out_row, stored);
  }
}

void TransposePadded(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
                     int64_t out_row, int64_t stored) {
  for (int64_t j = 0; j < columns; j += kLanes) {
    for (int64_t i = 0; i < rows; i += kLanes) {
      const float* from = in + j * in_row + i;
      float* to = out + i * out_row + j;
      if (i + kLanes <= rows && j + kLanes <= columns) {
        TransposeBlock(from, in_row, kLanes, kLanes, to, out_row, kLanes);
      } else {
        TransposeBlock(from, in_row, rows - i, columns - j, to, out_row, stored - j);
      }
    }
  }
}

void Transpose(const float* in, int64_t in_row, int64_t rows, int64_t columns, float* out,
               int64_t out_row) {
  TransposePadded(in, in_row, rows, columns, out, out_row, columns);
}

void Pack(StridedMatrix matrix, int64_t rows, int64_t columns, float* out, int64_t out_row) {
  const int64_t padded = CeilDiv(columns, kLanes) * kLanes;
  if (matrix.column != 1 && matrix.row == 1) {
    TransposePadded(matrix.data, matrix.column, rows, columns, out, out_row, padded);
    return;
  }
  for (int64_t i = 0; i < rows; ++i, out += out_row) {
    const float* in = matrix.At(i, 0).data;
    if (matrix.column == 1) {
      for (int64_t j = 0; j < columns; j += kLanes) {
        hn::StoreU(LoadUpTo(in + j, columns - j), kTag, out + j);
      }
    } else {
      for (int64_t j = 0; j < padded; ++j) out[j] = j < columns ? in[j * matrix.column] : 0;
    }
  }
}

void PackTiles(StridedMatrix matrix, int64_t rows, int64_t columns, float* out) {
  // Each store spills zeros into the next column's place, before that is written.
  for (int64_t i = 0; i < rows; i += kTileRows) {
    const int64_t count = std::min(kTileRows, rows - i);
    for (int64_t j = 0; j < columns; ++j, out += kTileRows) {
      for (int64_t part = 0; part < count; part += kLanes) {
        hn::StoreU(LoadUpTo(matrix.At(i + part, j).data, count - part), kTag, out + part);
      }
    }
  }
}

void Softmax(float* row, int64_t columns, float scale, const float* mask, bool mask_selects) {
  Vec largest = Splat(-kInfinity);
  for (int64_t j = 0; j < columns; j += kLanes) {
    Vec x = hn::Mul(hn::LoadU(kTag, row + j), Splat(scale));
    if (mask != nullptr) {
      const Vec term = LoadUpTo(mask + j, columns - j);
      x = mask_selects ? hn::IfThenElse(hn::Lt(term, Splat(0)), term, x) : hn::Add(x, term);
    }
    if (j + kLanes > columns) {
      x = hn::IfThenElse(hn::FirstN(kTag, columns - j), x, Splat(-kInfinity));
    }
    largest = hn::Max(largest, x);
    hn::StoreU(x, kTag, row + j);
  }
  // A NaN may be lost in the maximum, but not in the sum.
  largest = hn::Max(hn::MaxOfLanes(kTag, largest), Splat(std::numeric_limits<float>::lowest()));
  Vec sum = Splat(0);
  for (int64_t j = 0; j < columns; j += kLanes) {
    const Vec weight = Exp(hn::Sub(hn::LoadU(kTag, row + j), largest));
    sum = hn::Add(sum, weight);
    hn::StoreU(weight, kTag, row + j);
  }
  const float total = hn::ReduceSum(kTag, sum);
  const Vec inverse = Splat(total == 0 ? 0 : 1 / total);
  for (int64_t j = 0; j < columns; j += kLanes) {
    hn::StoreU(hn::Mul(hn::LoadU(kTag, row + j), inverse), kTag, row + j);
  }
}

}  // namespace

PanelRoutines PanelRoutinesOfTarget() {
  return {{HWY_TARGET, kLanes}, kWidth, Multiply, Pack, PackTiles, Transpose, Softmax};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(PanelRoutinesOfTarget);

PanelRoutines ChoosePanelRoutines() { return HWY_DYNAMIC_DISPATCH(PanelRoutinesOfTarget)(); }

}  // namespace isotrace::kernels
#endif
