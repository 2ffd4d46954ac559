#include "isotrace/kernels/simd/quant/narrow_panel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "hwy/detect_compiler_arch.h"
#if HWY_ARCH_X86
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quant/integer_panel.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/quant/integers-inl.h"
#include "isotrace/kernels/simd/quant/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Terms = NarrowRow::Terms;
using Outlier = NarrowRow::Outlier;
using Ints = hn::Vec<decltype(kInts)>;

constexpr hn::Repartition<uint8_t, Tag> kUnsigned;
constexpr hn::Repartition<int8_t, Tag> kSigned;
constexpr hn::Repartition<int16_t, Tag> kShorts;

// Lists the activations above a limit, and gives it. That is NaN or infinite if one of them is.
float FindOutliers(const float* x, const NarrowRow& row, Outlier* outliers) {
  // A normal distribution has nothing that far out, and transformers have a few in each row.
  constexpr float kTimesTheMean = 12;
  const int64_t depth = row.depth;
  std::array<Vec, 2> sums = {Splat(0), Splat(0)};
  Vec largest = Splat(0);
  for (int64_t i = 0; i < depth; i += kLanes) {
    const Vec magnitudes = hn::Abs(LoadUpTo(x + i, depth - i));
    sums = {sums[1], hn::Add(sums[0], magnitudes)};
    largest = hn::Max(largest, magnitudes);
  }
  float limit =
      hn::ReduceSum(kTag, hn::Add(sums[0], sums[1])) / static_cast<float>(depth) * kTimesTheMean;
  if (limit == 0) limit = INFINITY;
  int64_t count = 0;
  for (; hn::ReduceMax(kTag, largest) > limit; limit *= 2, count = 0) {
    for (int64_t i = 0; i < depth && count <= row.most_outliers; i += kLanes) {
      if (hn::AllFalse(kTag, hn::Gt(hn::Abs(LoadUpTo(x + i, depth - i)), Splat(limit)))) continue;
      for (int64_t j = i; j < std::min(depth, i + kLanes); ++j) {
        outliers[std::min(count, row.most_outliers)] = {static_cast<int32_t>(j), x[j]};
        count += std::abs(x[j]) > limit ? 1 : 0;
      }
    }
    if (count <= row.most_outliers) break;
  }
  outliers[count].index = -1;
  return limit;
}

HWY_INLINE Vec LoadInliers(const float* x, int64_t count, float limit) {
  const Vec values = LoadUpTo(x, count);
  return hn::IfThenZeroElse(hn::Gt(hn::Abs(values), Splat(limit)), values);
}

HWY_INLINE float Reach(const float* x, int64_t count, float limit) {
  // As integers, so that NaN is the largest.
  Ints reach = hn::Zero(kInts);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec values = LoadInliers(x + i, count - i, limit);
    const Vec pairs = hn::Add(values, hn::Reverse2(kTag, values));
    reach = hn::Max(
        reach, hn::Max(hn::BitCast(kInts, hn::Abs(values)), hn::BitCast(kInts, hn::Abs(pairs))));
  }
  return std::bit_cast<float>(hn::ReduceMax(kInts, reach));
}

void QuantizeRow(const float* x, const NarrowRow& row, const Grid* grid, std::byte* out) {
  constexpr hn::Rebind<int8_t, Tag> kBytes;
  constexpr float kLargest = 127;
  const int64_t depth = row.depth, block = row.block;
  auto* integers = reinterpret_cast<int8_t*>(out);
  auto* terms = reinterpret_cast<Terms*>(out + row.value_bytes());
  const float limit =
      row.most_outliers == 0
          ? INFINITY
          : FindOutliers(x, row, reinterpret_cast<Outlier*>(out + row.outliers_at()));
  // In a loop of their own, the reductions overlap.
  for (int64_t first = 0, i = 0; first < depth; first += block, ++i) {
    terms[i].scale = grid != nullptr
                         ? grid->scale
                         : Reach(x + first, std::min(block, depth - first), limit) / kLargest;
  }
  const float zero_point = grid != nullptr ? grid->zero_point : 0;
  for (int64_t first = 0; first < depth; first += block, ++terms) {
    const float inverse = 1 / terms->scale;
    const Vec factor = Splat(std::isinf(inverse) ? 0 : inverse);
    Ints sums = hn::Zero(kInts);
    for (int64_t i = first; i < std::min(first + block, depth); i += kLanes) {
      Vec values = hn::Mul(LoadInliers(x + i, depth - i, limit), factor);
      if (grid != nullptr) {
        values = hn::Add(values, Splat(zero_point));
        values = hn::IfThenElseZero(hn::FirstN(kTag, std::min(depth - i, kLanes)), values);
      }
      const Ints whole = hn::NearestInt(Clamp(values, Splat(-kLargest - 1), Splat(kLargest)));
      sums = hn::Add(sums, whole);
      hn::StoreU(hn::DemoteTo(kBytes, whole), kBytes, integers + i);
    }
    const int32_t sum = hn::ReduceSum(kInts, sums);
    const float scale = std::isfinite(terms->scale) ? terms->scale : NAN;
    // After NaN the sum is anything, and may wrap.
    *terms = {scale, scale * zero_point, sum, static_cast<int32_t>(-int64_t{row.offset} * sum)};
  }
  std::fill(integers + RoundUp(depth, kLanes), integers + row.value_bytes(), 0);
}

// Each of these adds the products of four unsigned weights with four activations to every lane.

struct ExactDot {
  static HWY_INLINE Ints Start(int32_t start) { return hn::Set(kInts, start); }
  static HWY_INLINE Ints Add(Ints sums, Ints weights, Ints a) {
    return hn::SumOfMulQuadAccumulate(kInts, hn::BitCast(kUnsigned, weights),
                                      hn::BitCast(kSigned, a), sums);
  }
  static HWY_INLINE Ints Total(Ints sums, int32_t /*start*/) { return sums; }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

// Written out, since Highway has it only in further targets, for which all kernels would be built.
struct VnniDot : ExactDot {
  static HWY_INLINE Ints Add(Ints sums, Ints weights, Ints a) {
    auto raw = sums.raw;
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(weights.raw), "x"(a.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(weights.raw), "v"(a.raw));
#endif
    return Ints{raw};
  }
};

bool HasVnni() {
  // Asking is slow in a virtual machine.
  static const bool kHas = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(7, HWY_TARGET == HWY_AVX2 ? 1 : 0, &a, &b, &c, &d);
    return (HWY_TARGET == HWY_AVX2 ? a & (1U << 4) : c & (1U << 11)) != 0;
  }();
  return kHas;
}

HWY_INLINE auto Pairs(Ints weights, Ints a) {
  return hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kUnsigned, weights),
                                    hn::BitCast(kSigned, a));
}

HWY_INLINE Ints Quads(hn::Vec<decltype(kShorts)> pairs) {
  return hn::WidenMulPairwiseAdd(kInts, pairs, hn::Set(kShorts, 1));
}

// A pair's sum saturates at 32,767, which is above 255 * 128. QuantizeRow sees to the 128.
struct PairDot : ExactDot {
  static HWY_INLINE Ints Add(Ints sums, Ints weights, Ints a) {
    return hn::Add(sums, Quads(Pairs(weights, a)));
  }
};

// The 16 products that a half of a lane gets from a group come to at most 16 * 15 * 128.
struct NibbleDot {
  static HWY_INLINE Ints Start(int32_t /*start*/) { return hn::Zero(kInts); }
  static HWY_INLINE Ints Add(Ints sums, Ints weights, Ints a) {
    return hn::BitCast(kInts, hn::Add(hn::BitCast(kShorts, sums), Pairs(weights, a)));
  }
  static HWY_INLINE Ints Total(Ints sums, int32_t start) {
    return hn::Add(Quads(hn::BitCast(kShorts, sums)), hn::Set(kInts, start));
  }
};

#else

using VnniDot = ExactDot;
using PairDot = ExactDot;
using NibbleDot = ExactDot;
bool HasVnni() { return false; }

#endif

// Without it, GCC keeps a second copy of each sum under another vector type, and spills both.
HWY_INLINE Ints Pinned(Ints x) {
#if HWY_ARCH_X86
  auto raw = x.raw;
  asm volatile("" : "+v"(raw));
  x.raw = raw;
#endif
  return x;
}

// Adds to dense rows of a panel's width.
template <typename Dot, int kBits, int kRows>
HWY_NOINLINE void MultiplyTile(const NarrowProduct& p, const std::byte* a, Fetch fetch,
                               float* HWY_RESTRICT totals) {
  const IntegerLayout layout = p.format->integers;
  const int64_t header = layout.header_bytes() * kPanelWidth;
  const int64_t depth = p.row.value_bytes(), block = p.row.block;
  const size_t a_row = p.row.bytes();
  const std::byte* words = p.groups + header;
  const std::byte* terms = a + depth;
  const auto terms_of = [&](int i) { return reinterpret_cast<const Terms*>(terms + i * a_row); };
  for (int64_t k = 0; k < depth; terms += sizeof(Terms)) {
    Registers<Registers<Ints, kPanelVectors>, kRows> sums;
    ISOTRACE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ISOTRACE_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) sums[i][j] = Dot::Start(terms_of(i)->start);
    }
    const std::byte* const first = words - header;
    const int64_t end = std::min(k + block, depth);
    do {
      ISOTRACE_UNROLL
      for (int i = 0; i < FetchesFor(kRows); ++i, fetch.data += fetch.stride)
        __builtin_prefetch(fetch.data, 0, 2);
      ISOTRACE_UNROLL
      for (int half = 0; half < 8 / kBits; ++half, k += 4) {
        Registers<Ints, kPanelVectors> weights;
        ISOTRACE_UNROLL
        for (int j = 0; j < kPanelVectors; ++j) {
          weights[j] = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(words) + j * kLanes);
          if (half == 1) weights[j] = hn::ShiftRight<4>(weights[j]);
          if (kBits == 4) weights[j] = hn::And(weights[j], hn::Set(kInts, 0x0f0f0f0f));
        }
        ISOTRACE_UNROLL
        for (int i = 0; i < kRows; ++i) {
          int32_t four;
          std::memcpy(&four, a + i * a_row + k, sizeof four);
          ISOTRACE_UNROLL
          for (int j = 0; j < kPanelVectors; ++j)
            sums[i][j] = Pinned(Dot::Add(sums[i][j], weights[j], hn::Set(kInts, four)));
        }
      }
      words += kPanelWidth * sizeof(int32_t) + ((k & (kGroupRows - 1)) == 0 ? header : 0);
    } while (k != end);
    ISOTRACE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ISOTRACE_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) sums[i][j] = Pinned(sums[i][j]);
    }
    ISOTRACE_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      const Vec scales = ScalesOf(first, layout, j);
      ISOTRACE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        float* total = totals + i * kPanelWidth + j * kLanes;
        const Vec sum = hn::ConvertTo(kTag, Dot::Total(sums[i][j], terms_of(i)->start));
        hn::Store(
            hn::MulAdd(hn::Mul(sum, Splat(terms_of(i)->scale)), scales, hn::Load(kTag, total)),
            kTag, total);
      }
    }
    for (int j = 0; layout.has_zero_points && j < kPanelVectors; ++j) {
      const Vec shifts = hn::Mul(ScalesOf(first, layout, j), ZeroPointsOf(first, j));
      for (int i = 0; i < kRows; ++i) {
        float* total = totals + i * kPanelWidth + j * kLanes;
        const Vec sum = Splat(static_cast<float>(terms_of(i)->sum) * terms_of(i)->scale);
        hn::Store(hn::NegMulAdd(sum, shifts, hn::Load(kTag, total)), kTag, total);
      }
    }
  }
}

template <typename Dot, int kBits, int... kIndex>
constexpr auto TileFunctions(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&MultiplyTile<Dot, kBits, kIndex + 1>...};
}

using Tiles = decltype(TileFunctions<ExactDot, 8>(std::make_integer_sequence<int, kMostRows>()));

void AddOutlier(const NarrowProduct& p, Outlier outlier, float* HWY_RESTRICT totals) {
  const IntegerLayout layout = p.format->integers;
  const int row = outlier.index & (kGroupRows - 1);
  const std::byte* group = p.groups + outlier.index / kGroupRows * p.format->group_bytes;
  const int32_t* words =
      reinterpret_cast<const int32_t*>(group + layout.header_bytes() * kPanelWidth) +
      row * layout.bits / 32 * kPanelWidth;
  ISOTRACE_UNROLL
  for (int j = 0; j < kPanelVectors; ++j, totals += kLanes) {
    const Ints word = hn::ShiftRightSame(hn::LoadU(kInts, words + j * kLanes), layout.BitOf(row));
    const Ints field = hn::And(word, hn::Set(kInts, (1 << layout.bits) - 1));
    Vec weights = hn::ConvertTo(kTag, hn::Sub(field, hn::Set(kInts, layout.offset())));
    if (layout.has_zero_points) weights = hn::Sub(weights, ZeroPointsOf(group, j));
    weights = hn::Mul(weights, ScalesOf(group, layout, j));
    hn::Store(hn::MulAdd(weights, Splat(outlier.value), hn::Load(kTag, totals)), kTag, totals);
  }
}

void MultiplyPanel(const Tiles& functions, const NarrowProduct& p, const PanelRoutines& floats) {
  HWY_ALIGN std::array<float, kPanelWidth> column_sums = {};
  if (p.ones != nullptr) functions[0](p, p.ones, {}, column_sums.data());
  const int64_t steps = p.row.padded_depth() * p.format->integers.bits / 32;
  for (PanelTiles tile(p, steps); tile.Next();) {
    for (int64_t i = 0; i < tile.rows; ++i) {
      const auto* terms =
          reinterpret_cast<const Terms*>(tile.a + i * p.row.bytes() + p.row.value_bytes());
      ISOTRACE_UNROLL
      for (int64_t j = 0; j < kPanelWidth; j += kLanes) {
        hn::Store(hn::NegMulAdd(Splat(terms->shift), hn::Load(kTag, &column_sums[j]), Splat(0)),
                  kTag, &tile.totals[i * kPanelWidth + j]);
      }
    }
    functions[tile.rows - 1](p, tile.a, tile.fetch, tile.totals.data());
    for (int64_t i = 0; p.row.most_outliers > 0 && i < tile.rows; ++i) {
      const auto* outlier =
          reinterpret_cast<const Outlier*>(tile.a + i * p.row.bytes() + p.row.outliers_at());
      for (; outlier->index >= 0; ++outlier) AddOutlier(p, *outlier, &tile.totals[i * kPanelWidth]);
    }
    tile.Store(floats);
  }
}

template <typename Dot, int kBits>
void Multiply(const NarrowProduct& p, const PanelRoutines& floats) {
  static constexpr Tiles kFunctions =
      TileFunctions<Dot, kBits>(std::make_integer_sequence<int, kMostRows>());
  MultiplyPanel(kFunctions, p, floats);
}

}  // namespace

NarrowRoutines IntegerRoutinesOfTarget(int bits, bool has_grid, bool use_vnni) {
  auto* multiply = bits == 4 ? Multiply<NibbleDot, 4> : Multiply<PairDot, 8>;
  // Given integers may be any, and so could saturate a pair.
  if (bits == 8 && has_grid) multiply = Multiply<ExactDot, 8>;
  if (use_vnni && HasVnni()) multiply = bits == 4 ? Multiply<VnniDot, 4> : Multiply<VnniDot, 8>;
  constexpr bool kIsFast = HWY_TARGET == HWY_NEON_BF16 || !std::is_same_v<PairDot, ExactDot>;
  return {{HWY_TARGET, kLanes}, kMostRows, kIsFast, QuantizeRow, multiply};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(IntegerRoutinesOfTarget);

NarrowRoutines ChooseIntegerRoutines(int bits, bool has_grid, bool use_vnni) {
  return HWY_DYNAMIC_DISPATCH(IntegerRoutinesOfTarget)(bits, has_grid, use_vnni);
}

}  // namespace isotrace::kernels
#endif
