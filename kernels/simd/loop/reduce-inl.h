// The reductions, along the rows of a tile and into accumulators. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_
#undef ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/loop/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// A reduction has an identity, combines two vectors, and gives a row's result in every lane.
struct Sum {
  static constexpr double kIdentity = 0;

  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return hn::Add(a, b);
  }

  template <typename T>
  static HWY_INLINE VecOf<T> OfRow(const AnyRow<T>& x, int64_t columns) {
    const TagOf<T> tag;
    const int64_t whole = columns / kLanesOf<T>;
    VecOf<T> sum = whole <= kBlock ? OfBlock(x, 0, whole) : OfBlocks(x, 0, whole);
    if (const int64_t rest = columns % kLanesOf<T>; rest != 0) {
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(tag, rest), x[columns - rest]));
    }
    return hn::SumOfLanes(tag, sum);
  }

 private:
  static constexpr int64_t kBlock = 64;

  template <typename T>
  static HWY_INLINE VecOf<T> OfBlock(const AnyRow<T>& x, int64_t first, int64_t vectors) {
    const int64_t end = first + vectors;
    VecOf<T> even = hn::Zero(TagOf<T>());
    VecOf<T> odd = vectors % 2 == 0 ? even : x[(end - 1) * kLanesOf<T>];
    for (int64_t i = first; i + 1 < end; i += 2) {
      even = hn::Add(even, x[i * kLanesOf<T>]);
      odd = hn::Add(odd, x[(i + 1) * kLanesOf<T>]);
    }
    return hn::Add(even, odd);
  }

  // Sums blocks pairwise, so that the error grows only with the logarithm of their number.
  template <typename T>
  static HWY_NOINLINE VecOf<T> OfBlocks(AnyRow<T> x, int64_t first, int64_t vectors) {
    if (vectors <= kBlock) return OfBlock(x, first, vectors);
    const int64_t half = vectors / 2;
    return hn::Add(OfBlocks(x, first, half), OfBlocks(x, first + half, vectors - half));
  }
};

template <bool kGreatest>
struct Extreme {
  static constexpr double kIdentity =
      (kGreatest ? -1 : 1) * std::numeric_limits<double>::infinity();

  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return kGreatest ? Maximum(a, b) : Minimum(a, b);
  }

  template <typename T>
  static HWY_INLINE VecOf<T> OfRow(const AnyRow<T>& x, int64_t columns) {
    const TagOf<T> tag;
    const int64_t last = (columns - 1) / kLanesOf<T> * kLanesOf<T>;
    VecOf<T> best = hn::IfThenElse(hn::FirstN(tag, columns - last), x[last], hn::Set(tag, *x.data));
    auto nan = hn::Ne(best, best);
    if constexpr (kIsReal<VecOf<T>>) nan = hn::IsNaN(best);
    for (int64_t i = 0; i < last; i += 2 * kLanesOf<T>) {
      // Pairs halve the chain of dependent instructions. An odd vector is paired with itself.
      const VecOf<T> even = x[i];
      const VecOf<T> odd = x[std::min(i + kLanesOf<T>, last - kLanesOf<T>)];
      if constexpr (kIsReal<VecOf<T>>) nan = hn::Or(nan, hn::IsEitherNaN(even, odd));
      best = kGreatest ? hn::Max(best, hn::Max(even, odd)) : hn::Min(best, hn::Min(even, odd));
    }
    if (!hn::AllFalse(tag, nan)) return hn::Set(tag, std::numeric_limits<T>::quiet_NaN());
    return kGreatest ? hn::MaxOfLanes(tag, best) : hn::MinOfLanes(tag, best);
  }
};

template <typename Reduction, typename T>
void ReduceRows(const TileLoop& loop, const TileView* arguments) {
  for (int64_t row = 0; row < loop.rows; ++row) {
    hn::StoreU(Reduction::OfRow(AnyRow<T>(*arguments, row), loop.columns), TagOf<T>(),
               RowOf<T>(loop.out, row));
  }
}

template <typename Reduction, typename D, typename Total>
HWY_INLINE void CombineInto(D tag, hn::Vec<D> x, Total* totals) {
  hn::StoreU(Reduction::Combine(hn::LoadU(tag, totals), x), tag, totals);
}

// The first `count` lanes go into accumulators that are `step` apart.
template <typename Reduction, typename V, typename Total>
HWY_INLINE void CombineLanes(V x, Total* totals, int64_t step, int64_t count) {
  using T = hn::TFromV<V>;
  const TagOf<Total> wide;
  if (step != 1 || count != kLanesOf<T>) {
    const hn::CappedTag<Total, 1> one;
    HWY_ALIGN std::array<T, kLanesOf<T>> lanes;
    hn::Store(x, TagOf<T>(), lanes.data());
    for (int64_t i = 0; i < count; ++i)
      CombineInto<Reduction>(one, hn::Set(one, lanes[i]), totals + i * step);
  } else if constexpr (std::is_same_v<T, Total>) {
    CombineInto<Reduction>(wide, x, totals);
  } else {
    CombineInto<Reduction>(wide, hn::PromoteLowerTo(wide, x), totals);
    CombineInto<Reduction>(wide, hn::PromoteUpperTo(wide, x), totals + kLanesOf<Total>);
  }
}

template <typename Reduction, typename T>
void Accumulate(const TileLoop& loop, const TileView* arguments) {
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const TileView x = *arguments;
  const TileView totals = loop.out;
  if (totals.step == 0) {
    const hn::CappedTag<Total, 1> one;
    for (int64_t row = 0; row < loop.rows; ++row) {
      const T result = hn::GetLane(Reduction::OfRow(AnyRow<T>(x, row), loop.columns));
      CombineInto<Reduction>(one, hn::Set(one, result), RowOf<Total>(totals, row));
    }
    return;
  }
  const int64_t rows_at_once = totals.row == 0 ? loop.rows : 1;
  for (int64_t row = 0; row < loop.rows; row += rows_at_once) {
    for (int64_t i = 0; i < loop.columns; i += kLanesOf<T>) {
      VecOf<T> result = AnyRow<T>(x, row)[i];
      for (int64_t j = 1; j < rows_at_once; ++j)
        result = Reduction::Combine(result, AnyRow<T>(x, j)[i]);
      CombineLanes<Reduction>(result, RowOf<Total>(totals, row) + i * totals.step, totals.step,
                              std::min(kLanesOf<T>, loop.columns - i));
    }
  }
}

template <typename Reduction, typename... T>
Instruction Reducing(std::string_view name, TypeList<T...> /*types*/, double cycles) {
  Instruction instruction{.name = name, .cycles = cycles, .identity = Reduction::kIdentity};
  ((instruction.routines[DTypeOf<T>()] = ReduceRows<Reduction, T>), ...);
  ((instruction.accumulate[DTypeOf<T>()] = Accumulate<Reduction, T>), ...);
  return instruction;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_
