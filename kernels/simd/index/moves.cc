#include "isotrace/kernels/simd/index/moves.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "isotrace/kernels/simd/gemm/repack.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/index/moves.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
class Mover {
 public:
  static MoveRoutine Choose(const CopyTile& tile) {
    if (tile.Interleaves())
      return std::array{Run<Interleave<2>>, Run<Interleave<3>>,
                        Run<Interleave<4>>}[tile.columns - 2];
    if (tile.Deinterleaves())
      return std::array{Run<Deinterleave<2>>, Run<Deinterleave<3>>,
                        Run<Deinterleave<4>>}[tile.rows - 2];
    if (tile.to_column != 1 || tile.columns <= 4) return Run<Each>;
    if (tile.from_column == 1) return Run<Rows>;
    if (tile.from_column == 0) return Run<Fill>;
    return tile.from_row == 1 ? Run<Transpose> : Run<Each>;
  }

 private:
  using D = hn::CappedTag<T, 16>;
  using V = hn::Vec<D>;
  static constexpr int64_t kSide = hn::MaxLanes(D());

  template <void kMove(CopyTile, const T*, T*)>
  static void Run(const CopyTile& tile, const void* from, void* to) {
    kMove(tile, static_cast<const T*>(from), static_cast<T*>(to));
  }

  // Those from that row and column on.
  static HWY_NOINLINE void Rest(CopyTile t, const T* from, T* to, int64_t row, int64_t column) {
    for (int64_t i = row; i < t.rows; ++i) {
      _Pragma("GCC unroll 4") for (int64_t j = column; j < t.columns; ++j) {
        std::memcpy(to + i * t.to_row + j * t.to_column, from + i * t.from_row + j * t.from_column,
                    sizeof(T));
      }
    }
  }

  // The longer side is the inner loop.
  static void Each(CopyTile t, const T* from, T* to) {
    if (t.columns <= 4) t = {t.columns, t.rows, t.from_column, t.from_row, t.to_column, t.to_row};
    Rest(t, from, to, 0, 0);
  }

  static void Rows(CopyTile t, const T* from, T* to) {
    for (int64_t i = 0; i < t.rows; ++i)
      std::memcpy(to + i * t.to_row, from + i * t.from_row, t.columns * sizeof(T));
  }

  static void Fill(CopyTile t, const T* from, T* to) {
    const hn::ScalableTag<T> tag;
    constexpr int64_t kStep = hn::MaxLanes(tag);
    for (int64_t i = 0; i < t.rows; ++i, to += t.to_row) {
      T element;
      std::memcpy(&element, from + i * t.from_row, sizeof(T));
      const auto x = hn::Set(tag, element);
      int64_t j = 0;
      for (; j + kStep <= t.columns; j += kStep) hn::StoreU(x, tag, to + j);
      if (j < t.columns) hn::StoreN(x, tag, to + j, t.columns - j);
    }
  }

  static void Transpose(CopyTile t, const T* from, T* to) {
    if constexpr (sizeof(T) == sizeof(float)) {
      // It goes down the columns, so rows that lie far apart are written a few at a time.
      const int64_t strip = t.to_row > t.from_column ? kSide : t.rows;
      for (int64_t i = 0; i < t.rows; i += strip) {
        ChooseRepackRoutines().transpose(reinterpret_cast<const float*>(from + i), t.from_column,
                                         std::min(strip, t.rows - i), t.columns,
                                         reinterpret_cast<float*>(to + i * t.to_row), t.to_row);
      }
    } else {
      const int64_t rows = t.rows / kSide * kSide, columns = t.columns / kSide * kSide;
      for (int64_t i = 0; i < rows; i += kSide) {
        for (int64_t j = 0; j < columns; j += kSide) {
          std::array<V, kSide> square;
          ISOTRACE_UNROLL
          for (int64_t k = 0; k < kSide; ++k)
            square[k] = hn::LoadU(D(), from + (j + k) * t.from_column + i);
          TransposeSquare(square);
          ISOTRACE_UNROLL
          for (int64_t k = 0; k < kSide; ++k)
            hn::StoreU(square[k], D(), to + (i + k) * t.to_row + j);
        }
      }
      Rest(t, from, to, rows, 0);
      t.rows = rows;
      Rest(t, from, to, 0, columns);
    }
  }

  template <int kCount>
  static void Interleave(CopyTile t, const T* from, T* to) {
    int64_t i = 0;
    for (; i + kSide <= t.rows; i += kSide) {
      const auto at = [&](int j) HWY_ATTR { return hn::LoadU(D(), from + j * t.from_column + i); };
      if constexpr (kCount == 2) hn::StoreInterleaved2(at(0), at(1), D(), to + 2 * i);
      if constexpr (kCount == 3) hn::StoreInterleaved3(at(0), at(1), at(2), D(), to + 3 * i);
      if constexpr (kCount == 4) hn::StoreInterleaved4(at(0), at(1), at(2), at(3), D(), to + 4 * i);
    }
    t.rows -= i;
    Each(t, from + i, to + kCount * i);
  }

  template <int kCount>
  static void Deinterleave(CopyTile t, const T* from, T* to) {
    int64_t j = 0;
    for (; j + kSide <= t.columns; j += kSide) {
      std::array<V, 4> x;
      if constexpr (kCount == 2) hn::LoadInterleaved2(D(), from + 2 * j, x[0], x[1]);
      if constexpr (kCount == 3) hn::LoadInterleaved3(D(), from + 3 * j, x[0], x[1], x[2]);
      if constexpr (kCount == 4) hn::LoadInterleaved4(D(), from + 4 * j, x[0], x[1], x[2], x[3]);
      ISOTRACE_UNROLL
      for (int i = 0; i < kCount; ++i) hn::StoreU(x[i], D(), to + i * t.to_row + j);
    }
    Rest(t, from, to, 0, j);
  }
};

}  // namespace

MoveRoutine MoveOfTarget(const CopyTile& whole, int64_t element_bytes) {
  if (element_bytes == 1) return Mover<uint8_t>::Choose(whole);
  if (element_bytes == 2) return Mover<uint16_t>::Choose(whole);
  return element_bytes == 4 ? Mover<uint32_t>::Choose(whole) : Mover<uint64_t>::Choose(whole);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(MoveOfTarget);

MoveRoutine ChooseMove(const CopyTile& whole, int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(MoveOfTarget)(whole, element_bytes);
}

}  // namespace isotrace::kernels
#endif
