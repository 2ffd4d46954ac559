// Each format is a class that packs and reads one group, and a line of the table.
#include "isotrace/kernels/simd/quant/formats.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quant/formats.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/quant/integers-inl.h"
#include "isotrace/kernels/simd/quant/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// A word has the same column of two rows, which is also how oneDNN's products of bf16 take them.
class Bf16Group {
 public:
  static constexpr int64_t kBytes = kGroupRows * kPanelWidth * sizeof(hwy::bfloat16_t);

  static void Pack(const float* rows, std::byte* group) {
    constexpr hn::Rebind<hwy::bfloat16_t, Tag> kHalves;
    const auto bits_at = [&](int64_t i) {
      return hn::BitCast(kInts,
                         hn::PromoteTo(kTag, hn::DemoteTo(kHalves, hn::LoadU(kTag, rows + i))));
    };
    auto* words = reinterpret_cast<int32_t*>(group);
    for (int64_t first = 0; first < kGroupRows * kPanelWidth; first += 2 * kPanelWidth) {
      for (int64_t i = first; i < first + kPanelWidth; i += kLanes, words += kLanes) {
        const auto low = hn::And(hn::ShiftRight<16>(bits_at(i)), hn::Set(kInts, 0xffff));
        hn::StoreU(hn::Or(low, bits_at(i + kPanelWidth)), kInts, words);
      }
    }
  }

  HWY_INLINE explicit Bf16Group(const std::byte* group)
      : words_(reinterpret_cast<const int32_t*>(group)) {}

  HWY_INLINE Vec At(int64_t row, int vector) const {
    const auto word = hn::LoadU(kInts, words_ + row / 2 * kPanelWidth + vector * kLanes);
    return hn::BitCast(
        kTag, row % 2 == 0 ? hn::ShiftLeft<16>(word) : hn::And(word, hn::Set(kInts, ~0xffff)));
  }

 private:
  const int32_t* words_;
};

// Dense rows.
class F16Group {
 public:
  using T = hwy::float16_t;

  static constexpr int64_t kBytes = kGroupRows * kPanelWidth * sizeof(T);

  static void Pack(const float* rows, std::byte* group) {
    for (int64_t i = 0; i < kGroupRows * kPanelWidth; i += kLanes) {
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kTag, rows + i)), kHalves,
                 reinterpret_cast<T*>(group) + i);
    }
  }

  HWY_INLINE explicit F16Group(const std::byte* group) : rows_(reinterpret_cast<const T*>(group)) {}

  HWY_INLINE Vec At(int64_t row, int vector) const {
    return Widened(kTag, hn::LoadU(kHalves, rows_ + row * kPanelWidth + vector * kLanes));
  }

 private:
  static constexpr hn::Rebind<T, Tag> kHalves{};

  const T* rows_;
};

// As IntegerLayout describes it.
template <int kBits, typename Scale, bool kHasZeroPoints = false>
class IntegerGroup {
 public:
  static constexpr IntegerLayout kLayout = {kBits, sizeof(Scale) == 4, kHasZeroPoints};
  static constexpr int64_t kHeaderBytes = kLayout.header_bytes() * kPanelWidth;
  static constexpr int64_t kBytes = kHeaderBytes + kGroupRows * kPanelWidth * kBits / 8;

  // From the signed integers, a row of scales and a row of zero points.
  static void Pack(const float* rows, std::byte* group) {
    const float* scales = rows + kGroupRows * kPanelWidth;
    std::transform(scales, scales + kPanelWidth, reinterpret_cast<Scale*>(group),
                   [](float scale) { return hwy::ConvertScalarTo<Scale>(scale); });
    if constexpr (kHasZeroPoints)
      std::copy_n(scales + kPanelWidth, kPanelWidth, reinterpret_cast<float*>(group) + kPanelWidth);
    auto* words = reinterpret_cast<int32_t*>(group + kHeaderBytes);
    for (int64_t first = 0; first < kGroupRows; first += kWordRows) {
      for (int64_t j = 0; j < kPanelWidth; j += kLanes, words += kLanes) {
        auto word = hn::Zero(kInts);
        for (int64_t row = first; row < first + kWordRows; ++row) {
          const Vec field =
              hn::Add(hn::LoadU(kTag, rows + row * kPanelWidth + j), Splat(kLayout.offset()));
          word = hn::Or(word,
                        hn::ShiftLeftSame(hn::ConvertInRangeTo(kInts, field), kLayout.BitOf(row)));
        }
        hn::StoreU(word, kInts, words);
      }
    }
  }

  HWY_INLINE explicit IntegerGroup(const std::byte* group) : group_(group) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) scales_[j] = ScalesOf(group, kLayout, j);
  }

  HWY_INLINE Vec At(int64_t row, int vector) const {
    auto word = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(group_ + kHeaderBytes) +
                                     row / kWordRows * kPanelWidth + vector * kLanes);
    if (kLayout.BitOf(row) >= 16) word = hn::ShiftRight<16>(word);
    // In the fraction of this power of 2, the field counts whole numbers where it lies.
    const int bit = kLayout.BitOf(row) % 16;
    const auto power = static_cast<float>(1 << (23 - bit));
    const auto mask = hn::Set(kInts, ((1 << kBits) - 1) << bit);
    Vec x = hn::Sub(hn::OrAnd(Splat(power), hn::BitCast(kTag, word), hn::BitCast(kTag, mask)),
                    Splat(power + kLayout.offset()));
    if constexpr (kHasZeroPoints) x = hn::Sub(x, ZeroPointsOf(group_, vector));
    return hn::Mul(x, scales_[vector]);
  }

 private:
  static constexpr int64_t kWordRows = 32 / kBits;

  const std::byte* group_;
  Registers<Vec, kPanelVectors> scales_;
};

// Rounds the weights to 8 bits as it packs them.
class Int8Group : public IntegerGroup<8, hwy::bfloat16_t> {
 public:
  HWY_INLINE explicit Int8Group(const std::byte* group) : IntegerGroup(group) {}

  static void Pack(const float* rows, std::byte* group) {
    std::array<float, (kGroupRows + 1) * kPanelWidth> integers;
    for (int64_t j = 0; j < kPanelWidth; j += kLanes) {
      const Vec scale = ScaleOf(rows + j);
      hn::StoreU(scale, kTag, &integers[kGroupRows * kPanelWidth + j]);
      for (int64_t at = j; at < kGroupRows * kPanelWidth; at += kPanelWidth) {
        const Vec ratio = hn::IfThenElseZero(
            hn::Gt(scale, Splat(0)), Within(hn::Div(hn::LoadU(kTag, rows + at), scale), kLargest));
        hn::StoreU(hn::Trunc(hn::Add(ratio, hn::CopySignToAbs(Splat(0.5F), ratio))), kTag,
                   &integers[at]);
      }
    }
    IntegerGroup::Pack(integers.data(), group);
  }

 private:
  static constexpr float kLargest = 127;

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
};

template <typename Group>
WeightFormat IntegerFormatOf(std::string_view name) {
  WeightFormat format = FormatOf<Group>(name);
  format.integers = Group::kLayout;
  return format;
}

}  // namespace

absl::Span<const WeightFormat> WeightFormatsOfTarget() {
  static const std::array kTable = {
      FormatOf<Bf16Group>("bf16", DType::kBFloat16),
      FormatOf<F16Group>("f16", DType::kFloat16),
      FormatOf<Int8Group>("i8"),
  };
  return kTable;
}

// Each holds whatever those before it, of its bits, do.
absl::Span<const WeightFormat> IntegerFormatsOfTarget() {
  static const std::array kTable = {
      IntegerFormatOf<IntegerGroup<8, hwy::bfloat16_t>>("i8"),
      IntegerFormatOf<IntegerGroup<8, float>>("i8"),
      IntegerFormatOf<IntegerGroup<8, float, true>>("i8"),
      IntegerFormatOf<IntegerGroup<4, hwy::bfloat16_t>>("i4"),
      IntegerFormatOf<IntegerGroup<4, float, true>>("i4"),
  };
  return kTable;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(WeightFormatsOfTarget);
HWY_EXPORT(IntegerFormatsOfTarget);

absl::Span<const WeightFormat> WeightFormats() {
  return HWY_DYNAMIC_DISPATCH(WeightFormatsOfTarget)();
}

const WeightFormat* FindWeightFormat(std::string_view name) {
  const absl::Span<const WeightFormat> formats = WeightFormats();
  const WeightFormat* found = std::ranges::find(formats, name, &WeightFormat::name);
  return found == formats.end() ? nullptr : found;
}

const WeightFormat* WeightFormatThatHolds(DType dtype) {
  for (const WeightFormat& format : WeightFormats()) {
    if (format.holds == dtype) return &format;
  }
  return nullptr;
}

const WeightFormat* FormatForIntegers(absl::Span<const ColumnBlock> blocks) {
  for (const WeightFormat& format : HWY_DYNAMIC_DISPATCH(IntegerFormatsOfTarget)()) {
    const auto fits = [&, layout = format.integers](const ColumnBlock& block) {
      const bool is_symmetric = block.zero_point.data == nullptr && block.dtype == DType::kInt8;
      return layout.bits == block.bits && (layout.has_zero_points || is_symmetric) &&
             (layout.has_f32_scales || block.scale.dtype == DType::kBFloat16);
    };
    if (std::ranges::all_of(blocks, fits)) return &format;
  }
  return nullptr;
}

}  // namespace isotrace::kernels
#endif
