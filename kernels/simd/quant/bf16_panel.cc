// Products of bf16, summed in f32.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "isotrace/kernels/simd/quant/narrow_panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quant/bf16_panel.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/quant/integers-inl.h"
#include "isotrace/kernels/simd/quant/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

namespace {

// Each of these rounds a row, and adds the products of two pairs of bf16 to every lane.

struct EmulatedDot {
  static void Round(const float* x, const NarrowRow& row, const Grid* /*grid*/, std::byte* out) {
    constexpr hn::Rebind<hwy::bfloat16_t, Tag> kHalves;
    auto* halves = reinterpret_cast<hwy::bfloat16_t*>(out);
    for (int64_t i = 0; i < row.padded_depth(); i += kLanes) {
      const Vec values = i < row.depth ? LoadUpTo(x + i, row.depth - i) : Splat(0);
      hn::StoreU(hn::DemoteTo(kHalves, values), kHalves, halves + i);
    }
  }

  static HWY_INLINE Vec Add(Vec sums, Vec weights, Vec a) {
    const auto low = [](Vec pairs) HWY_ATTR {
      return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::BitCast(kInts, pairs)));
    };
    const Vec high = hn::BitCast(kTag, hn::Set(kInts, ~0xffff));
    return hn::MulAdd(low(weights), low(a),
                      hn::MulAdd(hn::And(weights, high), hn::And(a, high), sums));
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// Written out, since Highway has them only in further targets, for which all kernels would be
// built. Both instructions take subnormal numbers for 0.
struct NativeDot {
  static void Round(const float* x, const NarrowRow& row, const Grid* /*grid*/, std::byte* out) {
    const int64_t depth = row.depth;
    for (int64_t i = 0; i < depth; i += 2 * kLanes) {
      const Vec low = LoadUpTo(x + i, depth - i);
      const Vec high = i + kLanes < depth ? LoadUpTo(x + i + kLanes, depth - i - kLanes) : Splat(0);
      auto pairs = low.raw;
      asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(low.raw), "v"(high.raw));
      hn::StoreU(Vec{pairs}, kTag, reinterpret_cast<float*>(out + 2 * i));
    }
  }

  static HWY_INLINE Vec Add(Vec sums, Vec weights, Vec a) {
    auto raw = sums.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(weights.raw), "v"(a.raw));
    return Vec{raw};
  }
};

bool HasNativeDot() { return __builtin_cpu_supports("avx512bf16") != 0; }

#else

using NativeDot = EmulatedDot;
bool HasNativeDot() { return false; }

#endif

template <typename Dot, int kVectors, int kRows>
HWY_NOINLINE void MultiplyBf16Tile(const NarrowProduct& p, const std::byte* a, Fetch fetch,
                                   float* HWY_RESTRICT totals) {
  const size_t a_row = p.row.bytes();
  const auto* words = reinterpret_cast<const float*>(p.groups);
  Registers<Registers<Vec, kVectors>, kRows> sums;
  ISOTRACE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kVectors; ++j) sums[i][j] = Splat(0);
  }
  const std::byte* const end = a + 2 * RoundUp<int64_t>(p.row.depth, 2);
  do {
    ISOTRACE_UNROLL
    for (int i = 0; i < FetchesFor(kRows); ++i, fetch.data += fetch.stride)
      __builtin_prefetch(fetch.data, 0, 2);
    Registers<Vec, kVectors> weights;
    ISOTRACE_UNROLL
    for (int j = 0; j < kVectors; ++j) weights[j] = hn::LoadU(kTag, words + j * kLanes);
    ISOTRACE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      float two;
      std::memcpy(&two, a + i * a_row, sizeof two);
      const Vec pair = Splat(two);
      ISOTRACE_UNROLL
      for (int j = 0; j < kVectors; ++j) sums[i][j] = Dot::Add(sums[i][j], weights[j], pair);
    }
    words += kPanelWidth;
    a += sizeof(float);
  } while (a != end);
  ISOTRACE_UNROLL
  for (int i = 0; i < kRows; ++i) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kVectors; ++j)
      hn::Store(sums[i][j], kTag, totals + i * kPanelWidth + j * kLanes);
  }
}

template <typename Dot, int... kIndex>
constexpr auto Bf16Tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&MultiplyBf16Tile<Dot, kIndex / kMostRows + 1, kIndex % kMostRows + 1>...};
}

template <typename Dot>
void MultiplyBf16(const NarrowProduct& p, const PanelRoutines& floats) {
  static constexpr auto kFunctions =
      Bf16Tiles<Dot>(std::make_integer_sequence<int, kPanelVectors * kMostRows>());
  const auto* functions = &kFunctions[(CeilDiv(p.columns, kLanes) - 1) * kMostRows];
  for (PanelTiles tile(p, CeilDiv<int64_t>(p.row.depth, 2)); tile.Next();) {
    functions[tile.rows - 1](p, tile.a, tile.fetch, tile.totals.data());
    tile.Store(floats);
  }
}

}  // namespace

NarrowRoutines Bf16RoutinesOfTarget() {
  const TargetInfo target = {HWY_TARGET, kLanes};
  if (HasNativeDot()) return {target, kMostRows, true, NativeDot::Round, MultiplyBf16<NativeDot>};
  return {target, kMostRows, false, EmulatedDot::Round, MultiplyBf16<EmulatedDot>};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(Bf16RoutinesOfTarget);

NarrowRoutines ChooseBf16Routines() { return HWY_DYNAMIC_DISPATCH(Bf16RoutinesOfTarget)(); }

}  // namespace isotrace::kernels
#endif
