// Vectors of f32 or f64 in which each lane is a problem of its own. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_LANES_INL_H_
#undef ISOTRACE_KERNELS_SIMD_LANES_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_LANES_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

template <typename T>
using TagOf = hn::CappedTag<T, 64 / sizeof(T)>;
template <typename T>
using VecOf = hn::Vec<TagOf<T>>;
template <typename T>
inline constexpr int64_t kLanesOf = hn::MaxLanes(TagOf<T>());

template <typename T>
HWY_INLINE VecOf<T> Get(const T* data) {
  return hn::LoadU(TagOf<T>(), data);
}
template <typename T>
HWY_INLINE void Put(VecOf<T> x, T* data) {
  hn::StoreU(x, TagOf<T>(), data);
}
template <typename T>
HWY_INLINE VecOf<T> All(T value) {
  return hn::Set(TagOf<T>(), value);
}

// Element (i, j) of `from` goes to (j, i) of `to`. The pitches are those of their rows.
template <typename T>
void Transpose(const T* from, int64_t from_pitch, int64_t rows, int64_t columns, T* to,
               int64_t to_pitch) {
  constexpr int64_t kSide = kLanesOf<T>;
  const TagOf<T> tag;
  for (int64_t i = 0; i < rows; i += kSide) {
    for (int64_t j = 0; j < columns; j += kSide) {
      const int64_t high = std::min(kSide, rows - i), wide = std::min(kSide, columns - j);
      std::array<VecOf<T>, kSide> square;
      ISOTRACE_UNROLL
      for (int64_t k = 0; k < kSide; ++k) {
        const T* row = from + (i + std::min(k, high - 1)) * from_pitch + j;
        square[k] = wide == kSide ? Get(row) : hn::LoadN(tag, row, wide);
      }
      TransposeSquare(square);
      ISOTRACE_UNROLL
      for (int64_t k = 0; k < kSide; ++k) {
        if (k >= wide) break;
        T* row = to + (j + k) * to_pitch + i;
        high == kSide ? Put(square[k], row) : hn::StoreN(square[k], tag, row, high);
      }
    }
  }
}

// A vector for each of the `length` elements of up to a vector's worth of rows. Spare lanes are 0.
template <typename T>
void ToLanes(const T* from, int64_t pitch, int64_t rows, int64_t length, T* lanes) {
  if (rows < kLanesOf<T>) std::fill_n(lanes, length * kLanesOf<T>, T{0});
  Transpose(from, pitch, rows, length, lanes, kLanesOf<T>);
}

template <typename T>
void FromLanes(const T* lanes, int64_t rows, int64_t length, T* to, int64_t pitch) {
  Transpose(lanes, kLanesOf<T>, length, rows, to, pitch);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LANES_INL_H_
