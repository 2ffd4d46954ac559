#include "isotrace/kernels/simd/quant/integer_panel.h"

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
#include "isotrace/kernels/simd/gemm/finish-inl.h"
#include "isotrace/kernels/simd/quant/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Terms = IntegerRow::Terms;
using Ints = hn::Vec<decltype(kInts)>;

constexpr hn::Repartition<uint8_t, Tag> kUnsigned;
constexpr hn::Repartition<int8_t, Tag> kSigned;
constexpr hn::Repartition<int16_t, Tag> kShorts;
constexpr int kMostRows = HWY_REGISTERS >= 32 ? 6 : 4;

HWY_INLINE float Reach(const float* x, int64_t count) {
  // As integers, so that NaN is the largest.
  Ints reach = hn::Zero(kInts);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec values = LoadUpTo(x + i, count - i);
    const Vec pairs = hn::Add(values, hn::Reverse2(kTag, values));
    reach = hn::Max(
        reach, hn::Max(hn::BitCast(kInts, hn::Abs(values)), hn::BitCast(kInts, hn::Abs(pairs))));
  }
  return std::bit_cast<float>(hn::ReduceMax(kInts, reach));
}

void Quantize(const float* x, const IntegerRow& row, const Grid* grid, std::byte* out) {
  constexpr hn::Rebind<int8_t, Tag> kBytes;
  constexpr float kLargest = 127;
  const auto [depth, block, offset] = row;
  auto* integers = reinterpret_cast<int8_t*>(out);
  auto* terms = reinterpret_cast<Terms*>(out + row.integers());
  // In a loop of their own, the reductions overlap.
  for (int64_t first = 0, i = 0; first < depth; first += block, ++i) {
    terms[i].scale =
        grid != nullptr ? grid->scale : Reach(x + first, std::min(block, depth - first)) / kLargest;
  }
  const float zero_point = grid != nullptr ? grid->zero_point : 0;
  for (int64_t first = 0; first < depth; first += block, ++terms) {
    const float inverse = 1 / terms->scale;
    const Vec factor = Splat(std::isinf(inverse) ? 0 : inverse);
    Ints sums = hn::Zero(kInts);
    for (int64_t i = first; i < std::min(first + block, depth); i += kLanes) {
      Vec values = hn::Mul(LoadUpTo(x + i, depth - i), factor);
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
    *terms = {scale, scale * zero_point, sum, static_cast<int32_t>(-int64_t{offset} * sum)};
  }
  std::fill(integers + RoundUp(depth, kLanes), integers + row.integers(), 0);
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

// A pair's sum saturates at 32,767, which is above 255 * 128. Quantize sees to the 128.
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

// What a tile fetches, a few addresses for each row of words. The fewer rows of activations, the
// sooner it is through the weights.
struct Fetch {
  const std::byte* data;
  int64_t stride;
};

constexpr int FetchesFor(int64_t rows) {
  return static_cast<int>(CeilDiv<int64_t>(kPanelWidth * 5, rows <= 3 ? 64 : 160));
}

// Adds to dense rows of a panel's width.
template <typename Dot, int kBits, int kRows>
HWY_NOINLINE void MultiplyTile(const IntegerProduct& p, const std::byte* a, Fetch fetch,
                               float* HWY_RESTRICT totals) {
  const IntegerLayout layout = p.format->integers;
  const int64_t header = layout.header_bytes() * kPanelWidth;
  const int64_t depth = p.row.integers(), block = p.row.block;
  const size_t a_row = p.row.bytes();
  const std::byte* words = p.groups + header;
  const std::byte* terms = a + depth;
  const auto terms_of = [&](int i) { return reinterpret_cast<const Terms*>(terms + i * a_row); };
  for (int64_t k = 0; k < depth; terms += sizeof(Terms)) {
    std::array<std::array<Ints, kPanelVectors>, kRows> sums;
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
        std::array<Ints, kPanelVectors> weights;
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

HWY_INLINE void Store(const Finish& finish, const float* totals, int64_t rows, int64_t column,
                      int64_t count, float* out, int64_t out_row) {
  const ChannelFinish channels(finish, column, count);
  for (int64_t i = 0; i < rows; ++i)
    channels.Store(hn::Load(kTag, totals + i * kPanelWidth + column), out, i * out_row + column);
}

void MultiplyPanel(const Tiles& functions, const IntegerProduct& p, const PanelRoutines& floats) {
  constexpr int64_t kFetchDistance = 4096;
  HWY_ALIGN std::array<float, kPanelWidth> column_sums = {};
  if (p.ones != nullptr) functions[0](p, p.ones, {}, column_sums.data());
  const int64_t tiles = CeilDiv<int64_t>(p.rows, kMostRows);
  const int64_t bytes = p.row.integers() / kGroupRows * p.format->group_bytes;
  const int64_t steps = p.row.integers() * p.format->integers.bits / 32;
  // A lone tile fetches just ahead of itself. Several share the next panel between them.
  const std::byte* ahead = p.groups + (tiles == 1 ? kFetchDistance : bytes);
  const int64_t share = CeilDiv(bytes, tiles);
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile, ahead += share) {
    const int64_t rows = CeilDiv(p.rows - row, tiles - tile);
    const std::byte* a = p.a + row * p.row.bytes();
    const Finish finish = p.finish.At(row * p.out_row, 0);
    const float* residual = finish.before != nullptr ? finish.before : finish.after;
    float* out = p.out + row * p.out_row;
    HWY_ALIGN std::array<float, kMostRows * kPanelWidth> totals;
    for (int64_t i = 0; i < rows; ++i) {
      const auto* terms = reinterpret_cast<const Terms*>(a + i * p.row.bytes() + p.row.integers());
      ISOTRACE_UNROLL
      for (int64_t j = 0; j < kPanelWidth; j += kLanes) {
        __builtin_prefetch(out + i * p.out_row + j);
        if (residual != nullptr) __builtin_prefetch(residual + i * p.out_row + j);
        hn::Store(hn::NegMulAdd(Splat(terms->shift), hn::Load(kTag, &column_sums[j]), Splat(0)),
                  kTag, &totals[i * kPanelWidth + j]);
      }
    }
    functions[rows - 1](p, a, {ahead, CeilDiv(share, steps * FetchesFor(rows))}, totals.data());
    int64_t j = 0;
    for (; j + kLanes <= p.columns; j += kLanes)
      Store(finish, totals.data(), rows, j, kLanes, out, p.out_row);
    if (j < p.columns) Store(finish, totals.data(), rows, j, p.columns - j, out, p.out_row);
    if (finish.activation.is_smooth()) floats.apply_smooth(finish, out, p.out_row, rows, p.columns);
    row += rows;
  }
}

template <typename Dot, int kBits>
void Multiply(const IntegerProduct& p, const PanelRoutines& floats) {
  static constexpr Tiles kFunctions =
      TileFunctions<Dot, kBits>(std::make_integer_sequence<int, kMostRows>());
  MultiplyPanel(kFunctions, p, floats);
}

}  // namespace

IntegerRoutines IntegerRoutinesOfTarget(int bits, bool has_grid, bool use_vnni) {
  auto* multiply = bits == 4  ? Multiply<NibbleDot, 4>
                   : has_grid ? Multiply<ExactDot, 8>
                              : Multiply<PairDot, 8>;
  if (use_vnni && HasVnni()) multiply = bits == 4 ? Multiply<VnniDot, 4> : Multiply<VnniDot, 8>;
  return {{HWY_TARGET, kLanes}, kMostRows, !std::is_same_v<PairDot, ExactDot>, Quantize, multiply};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(IntegerRoutinesOfTarget);

IntegerRoutines ChooseIntegerRoutines(int bits, bool has_grid, bool use_vnni) {
  return HWY_DYNAMIC_DISPATCH(IntegerRoutinesOfTarget)(bits, has_grid, use_vnni);
}

}  // namespace isotrace::kernels
#endif
