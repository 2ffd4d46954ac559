// Each format is a class that packs and reads one group, and a line of the table.
#include "isotrace/kernels/simd/quant/formats.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quant/formats.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/quant/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Tag> kInts;

// Dense rows of bf16 or f16.
template <typename T>
class HalfGroup {
 public:
  static constexpr int64_t kBytes = kGroupRows * kPanelWidth * sizeof(T);

  static void Pack(const float* rows, std::byte* group) {
    for (int64_t i = 0; i < kGroupRows * kPanelWidth; i += kLanes) {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kTag, rows + i)), kHalves,
                 reinterpret_cast<T*>(group) + i);
    }
  }

  HWY_INLINE explicit HalfGroup(const std::byte* group)
      : rows_(reinterpret_cast<const T*>(group)) {}

  HWY_INLINE Vec At(int64_t row, int vector) const {
    return Widened(kTag, hn::LoadU(kHalves, rows_ + row * kPanelWidth + vector * kLanes));
  }

 private:
  static constexpr hn::Rebind<T, Tag> kHalves{};

  const T* rows_;
};

// A row of bf16 scales, and then dense rows of integers. A weight is its integer times the scale
// above it.
class Int8Group {
 public:
  static constexpr int64_t kScaleBytes = kPanelWidth * sizeof(hwy::bfloat16_t);
  static constexpr int64_t kBytes = kScaleBytes + kGroupRows * kPanelWidth;

  static void Pack(const float* rows, std::byte* group) {
    for (int64_t j = 0; j < kPanelWidth; j += kLanes) {
      const Vec scale = ScaleOf(rows + j);
      hn::StoreU(hn::DemoteTo(kScales, scale), kScales,
                 reinterpret_cast<hwy::bfloat16_t*>(group) + j);
      for (int64_t at = j; at < kGroupRows * kPanelWidth; at += kPanelWidth) {
        const Vec ratio = hn::IfThenElseZero(
            hn::Gt(scale, Splat(0)), Within(hn::Div(hn::LoadU(kTag, rows + at), scale), kLargest));
        const auto nearest =
            hn::ConvertInRangeTo(kInts, hn::Add(ratio, hn::CopySignToAbs(Splat(0.5F), ratio)));
        hn::StoreU(hn::DemoteTo(kIntegers, nearest), kIntegers,
                   reinterpret_cast<int8_t*>(group + kScaleBytes) + at);
      }
    }
  }

  HWY_INLINE explicit Int8Group(const std::byte* group)
      : rows_(reinterpret_cast<const int8_t*>(group + kScaleBytes)) {
    const auto* scales = reinterpret_cast<const hwy::bfloat16_t*>(group);
    ISOTRACE_UNROLL
    for (int j = 0; j < kPanelVectors; ++j)
      scales_[j] = hn::PromoteTo(kTag, hn::LoadU(kScales, scales + j * kLanes));
  }

  HWY_INLINE Vec At(int64_t row, int vector) const {
    const auto integers = hn::LoadU(kIntegers, rows_ + row * kPanelWidth + vector * kLanes);
    return hn::Mul(hn::ConvertTo(kTag, hn::PromoteTo(kInts, integers)), scales_[vector]);
  }

 private:
  static constexpr float kLargest = 127;
  static constexpr hn::Rebind<hwy::bfloat16_t, Tag> kScales{};
  static constexpr hn::Rebind<int8_t, Tag> kIntegers{};

  // Rounded up to a bf16, so that no integer is out of range. An infinity or a NaN makes it NaN.
  static Vec ScaleOf(const float* columns) {
    Vec largest = Splat(0);
    for (int64_t row = 0; row < kGroupRows; ++row)
      largest = Maximum(largest, hn::Abs(hn::LoadU(kTag, columns + row * kPanelWidth)));
    const auto bits = hn::BitCast(kInts, hn::Div(largest, Splat(kLargest)));
    const auto dropped = hn::Set(kInts, 0xffff);
    return hn::IfThenElse(hn::IsFinite(largest),
                          hn::BitCast(kTag, hn::AndNot(dropped, hn::Add(bits, dropped))),
                          hn::NaN(kTag));
  }

  const int8_t* rows_;
  std::array<Vec, kPanelVectors> scales_;
};

}  // namespace

absl::Span<const WeightFormat> WeightFormatsOfTarget() {
  static const std::array kTable = {
      FormatOf<HalfGroup<hwy::bfloat16_t>>("bf16", DType::kBFloat16),
      FormatOf<HalfGroup<hwy::float16_t>>("f16", DType::kFloat16),
      FormatOf<Int8Group>("i8"),
  };
  return kTable;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(WeightFormatsOfTarget);

absl::Span<const WeightFormat> WeightFormats() {
  return HWY_DYNAMIC_DISPATCH(WeightFormatsOfTarget)();
}

const WeightFormat* FindWeightFormat(std::string_view name) {
  const WeightFormat* found = std::ranges::find(WeightFormats(), name, &WeightFormat::name);
  return found == WeightFormats().end() ? nullptr : found;
}

const WeightFormat* WeightFormatThatHolds(DType dtype) {
  for (const WeightFormat& format : WeightFormats()) {
    if (format.holds == dtype) return &format;
  }
  return nullptr;
}

}  // namespace isotrace::kernels
#endif
