// The routines of a weight format, made from a class for its groups. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_QUANT_MULTIPLY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_QUANT_MULTIPLY_INL_H_
#undef ISOTRACE_KERNELS_SIMD_QUANT_MULTIPLY_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_QUANT_MULTIPLY_INL_H_
#endif

#include <algorithm>
#include <array>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// Loops over rows are unrolled this far, so that a row's place in its word is a constant.
inline constexpr int kStepRows = 8;

// That row's share of a later group. With few rows the weights come from memory at full speed, and
// this hides its latency.
template <typename Group>
HWY_INLINE void FetchAhead(const std::byte* group, int64_t row) {
  constexpr int64_t kDistance = 4096;
  constexpr size_t kRowBytes = Group::kBytes / kGroupRows;
  ISOTRACE_UNROLL
  for (size_t line = 0; line < std::max<size_t>(kRowBytes / kAlignment, 1); ++line) {
    __builtin_prefetch(group + kDistance + row * kRowBytes + line * kAlignment, 0, 2);
  }
}

template <typename Group, int kRows>
void MultiplyRows(const PanelProduct& p, const std::byte* groups) {
  // A lone row has two sets of sums, which take turns, to hide the latency of a multiply-add.
  constexpr int kSets = kRows == 1 ? 2 : 1;
  Registers<Registers<Vec, kPanelVectors>, kRows * kSets> sums;
  for (auto& row : sums) {
    for (Vec& sum : row) sum = Splat(0);
  }
  const StridedMatrix a = p.a;
  for (int64_t first = 0; first < p.depth; first += kGroupRows, groups += Group::kBytes) {
    const Group group(groups);
    const int64_t rows = std::min(kGroupRows, p.depth - first);
    for (int64_t k = 0; k < rows; k += kStepRows) {
      ISOTRACE_UNROLL
      for (int step = 0; step < kStepRows; ++step) {
        if (k + step == rows) break;
        FetchAhead<Group>(groups, k + step);
        ISOTRACE_UNROLL
        for (int j = 0; j < kPanelVectors; ++j) {
          const Vec weights = group.At(k + step, j);
          ISOTRACE_UNROLL
          for (int i = 0; i < kRows; ++i) {
            Vec& sum = sums[i + step % kSets][j];
            sum = hn::MulAdd(Splat(*a.At(i, first + k + step).data), weights, sum);
          }
        }
      }
    }
  }
  ISOTRACE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const int64_t count = p.columns - j * kLanes;
      if (count <= 0) break;
      float* out = p.out + i * p.out_row + j * kLanes;
      const Vec sum = kSets == 1 ? sums[i][j] : hn::Add(sums[0][j], sums[kSets - 1][j]);
      StoreUpTo(p.accumulate ? hn::Add(sum, LoadUpTo(out, count)) : sum, out, count);
    }
  }
}

template <typename Group>
void MultiplyFew(const PanelProduct& p, const std::byte* groups) {
  static constexpr std::array kByRows = {&MultiplyRows<Group, 1>, &MultiplyRows<Group, 2>,
                                         &MultiplyRows<Group, 3>};
  static_assert(kByRows.size() == kFewRows);
  kByRows[p.rows - 1](p, groups);
}

template <typename Group>
void Unpack(const std::byte* groups, int64_t depth, float* out) {
  for (int64_t first = 0; first < depth; first += kGroupRows, groups += Group::kBytes) {
    const Group group(groups);
    const int64_t rows = std::min(kGroupRows, depth - first);
    for (int64_t k = 0; k < rows; k += kStepRows) {
      ISOTRACE_UNROLL
      for (int step = 0; step < kStepRows; ++step, out += kPanelWidth) {
        if (k + step == rows) break;
        ISOTRACE_UNROLL
        for (int j = 0; j < kPanelVectors; ++j)
          hn::StoreU(group.At(k + step, j), kTag, out + j * kLanes);
      }
    }
  }
}

// A Group has `kBytes`, `Pack(rows, group)`, a constructor from a group's bytes, and
// `At(row, vector)`, which gives one of the kPanelVectors vectors of a row.
template <typename Group>
WeightFormat FormatOf(std::string_view name, std::optional<DType> holds = std::nullopt) {
  return {name, holds, kPanelWidth, Group::kBytes, Group::Pack, Unpack<Group>, MultiplyFew<Group>};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_MULTIPLY_INL_H_
