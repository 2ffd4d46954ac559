// Transposes a square in registers. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_TRANSPOSE_INL_H_
#undef ISOTRACE_KERNELS_SIMD_TRANSPOSE_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_TRANSPOSE_INL_H_
#endif

#include <array>
#include <cstddef>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// Each round interleaves the upper half of the vectors with the lower.
template <typename V, size_t kSide>
HWY_INLINE void TransposeSquare(std::array<V, kSide>& square) {
  const hn::DFromV<V> tag;
  ISOTRACE_UNROLL
  for (size_t round = 1; round < kSide; round *= 2) {
    std::array<V, kSide> next;
    ISOTRACE_UNROLL
    for (size_t i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(tag, square[i], square[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(tag, square[i], square[i + kSide / 2]);
    }
    ISOTRACE_UNROLL
    for (size_t i = 0; i < kSide; ++i) square[i] = next[i];
  }
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_TRANSPOSE_INL_H_
