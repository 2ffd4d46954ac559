#include "isotrace/kernels/simd/gemm/narrow.h"

#include <algorithm>
#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm/narrow.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// With so few rows the weights come from memory at full speed, and this hides its latency.
constexpr int64_t kFetchAhead = 4096;

template <typename T>
HWY_INLINE Vec LoadWide(const T* data) {
  const auto narrow = hn::LoadU(hn::Rebind<T, Tag>(), data);
  if constexpr (std::is_same_v<T, int8_t>) {
    return hn::ConvertTo(kTag, hn::PromoteTo(hn::RebindToSigned<Tag>(), narrow));
  } else {
    return hn::PromoteTo(kTag, narrow);
  }
}

template <typename T>
class Group {
 public:
  static constexpr bool kScaled = std::is_same_v<T, int8_t>;
  static constexpr int64_t kScaleBytes = kScaled ? kPanelWidth * sizeof(hwy::bfloat16_t) : 0;
  static constexpr int64_t kBytes = kScaleBytes + kGroupRows * kPanelWidth * sizeof(T);

  HWY_INLINE explicit Group(const std::byte* data)
      : rows_(reinterpret_cast<const T*>(data + kScaleBytes)) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const auto* scales = reinterpret_cast<const hwy::bfloat16_t*>(data);
      scales_[j] = kScaled ? LoadWide(scales + j * kLanes) : Splat(1);
    }
  }

  HWY_INLINE Vec At(int64_t row, int vector) const {
    const Vec x = LoadWide(rows_ + row * kPanelWidth + vector * kLanes);
    return kScaled ? hn::Mul(x, scales_[vector]) : x;
  }

  // That row of a later group, and its share of the scales.
  HWY_INLINE void FetchAhead(int64_t row) const {
    const char* line = reinterpret_cast<const char*>(rows_) + row * (kBytes / kGroupRows);
    ISOTRACE_UNROLL
    for (size_t at = 0; at < kPanelWidth * sizeof(T); at += kAlignment) {
      __builtin_prefetch(line + kFetchAhead + at, 0, 2);
    }
  }

 private:
  const T* rows_;
  std::array<Vec, kPanelVectors> scales_;
};

template <typename T, int kRows>
void MultiplyRows(const PanelProduct& p, const std::byte* groups) {
  // A lone row has two sets of sums, which take turns, to hide the latency of a multiply-add.
  constexpr int kSets = kRows == 1 ? 2 : 1;
  std::array<std::array<Vec, kPanelVectors>, kRows * kSets> sums;
  for (auto& row : sums) row.fill(Splat(0));
  const StridedMatrix a = p.a;
  for (int64_t first = 0; first < p.depth; first += kGroupRows, groups += Group<T>::kBytes) {
    const Group<T> group(groups);
    const int64_t rows = std::min(kGroupRows, p.depth - first);
    for (int64_t k = 0; k < rows; k += kSets) {
      ISOTRACE_UNROLL
      for (int set = 0; set < kSets; ++set) {
        if (k + set == rows) break;
        group.FetchAhead(k + set);
        ISOTRACE_UNROLL
        for (int j = 0; j < kPanelVectors; ++j) {
          const Vec weights = group.At(k + set, j);
          ISOTRACE_UNROLL
          for (int i = 0; i < kRows; ++i) {
            Vec& sum = sums[i + set][j];
            sum = hn::MulAdd(Splat(*a.At(i, first + k + set).data), weights, sum);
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

template <typename T>
void Multiply(const PanelProduct& p, const std::byte* groups) {
  static constexpr std::array kByRows = {&MultiplyRows<T, 1>, &MultiplyRows<T, 2>,
                                         &MultiplyRows<T, 3>};
  static_assert(kByRows.size() == kNarrowRows);
  kByRows[p.rows - 1](p, groups);
}

template <typename T>
void Widen(const std::byte* groups, int64_t depth, float* out) {
  for (int64_t first = 0; first < depth; first += kGroupRows, groups += Group<T>::kBytes) {
    const Group<T> group(groups);
    for (int64_t k = 0; k < std::min(kGroupRows, depth - first); ++k, out += kPanelWidth) {
      ISOTRACE_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) hn::StoreU(group.At(k, j), kTag, out + j * kLanes);
    }
  }
}

}  // namespace

NarrowRoutines NarrowRoutinesOfTarget(DType dtype) {
  if (dtype == DType::kInt8) return {Multiply<int8_t>, Widen<int8_t>};
  if (dtype == DType::kFloat16) return {Multiply<hwy::float16_t>, Widen<hwy::float16_t>};
  return {Multiply<hwy::bfloat16_t>, Widen<hwy::bfloat16_t>};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(NarrowRoutinesOfTarget);

NarrowRoutines ChooseNarrowRoutines(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(NarrowRoutinesOfTarget)(dtype);
}

}  // namespace isotrace::kernels
#endif
