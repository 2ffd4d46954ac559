// The reductions: within a tile, into accumulators and into a table. Included once per target.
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

// Combines whole vectors in four chains, which do not wait for each other.
template <typename Reduction, typename T>
HWY_INLINE VecOf<T> OfVectors(const AnyRow<T>& x, int64_t first, int64_t vectors) {
  VecOf<T> a = hn::Set(TagOf<T>(), static_cast<T>(Reduction::kIdentity)), b = a, c = a, d = a;
  const int64_t end = (first + vectors) * kLanesOf<T>;
  int64_t i = first * kLanesOf<T>;
  for (; i + 4 * kLanesOf<T> <= end; i += 4 * kLanesOf<T>) {
    a = Reduction::Combine(a, x[i]);
    b = Reduction::Combine(b, x[i + kLanesOf<T>]);
    c = Reduction::Combine(c, x[i + 2 * kLanesOf<T>]);
    d = Reduction::Combine(d, x[i + 3 * kLanesOf<T>]);
  }
  if (vectors >= 4) a = Reduction::Combine(Reduction::Combine(a, b), Reduction::Combine(c, d));
  for (; i < end; i += kLanesOf<T>) a = Reduction::Combine(a, x[i]);
  return a;
}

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
    VecOf<T> sum = whole <= kBlock ? OfVectors<Sum>(x, 0, whole) : OfBlocks(x, 0, whole);
    if (const int64_t rest = columns % kLanesOf<T>; rest != 0) {
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(tag, rest), x[columns - rest]));
    }
    return hn::SumOfLanes(tag, sum);
  }

 private:
  static constexpr int64_t kBlock = 128;

  // Sums blocks pairwise, so that the error grows only with the logarithm of their number.
  template <typename T>
  static HWY_NOINLINE VecOf<T> OfBlocks(AnyRow<T> x, int64_t first, int64_t vectors) {
    if (vectors <= kBlock) return OfVectors<Sum>(x, first, vectors);
    const int64_t half = vectors / 2;
    return hn::Add(OfBlocks(x, first, half), OfBlocks(x, first + half, vectors - half));
  }
};

struct Product {
  static constexpr double kIdentity = 1;

  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return hn::Mul(a, b);
  }

  template <typename T>
  static HWY_INLINE VecOf<T> OfRow(const AnyRow<T>& x, int64_t columns) {
    const TagOf<T> tag;
    VecOf<T> product = OfVectors<Product>(x, 0, columns / kLanesOf<T>);
    if (const int64_t rest = columns % kLanesOf<T>; rest != 0)
      product = hn::MaskedMulOr(product, hn::FirstN(tag, rest), product, x[columns - rest]);
    // Each round multiplies lanes that are half as far apart.
    const auto lanes = hn::Iota(hn::RebindToSigned<TagOf<T>>(), 0);
    for (int64_t apart = kLanesOf<T> / 2; apart > 0; apart /= 2) {
      const auto others =
          hn::IndicesFromVec(tag, hn::Xor(lanes, Like(lanes, static_cast<double>(apart))));
      product = hn::Mul(product, hn::TableLookupLanes(product, others));
    }
    return product;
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

// Pairs halve the chain of dependent instructions.
template <typename Reduction, typename T>
HWY_INLINE VecOf<T> OfColumns(const TileView& x, int64_t first_row, int64_t rows, int64_t column) {
  const auto at = [&](int64_t row) HWY_ATTR { return AnyRow<T>(x, first_row + row)[column]; };
  VecOf<T> result = rows % 2 == 0 ? Reduction::Combine(at(0), at(1)) : at(0);
  for (int64_t row = 2 - rows % 2; row < rows; row += 2)
    result = Reduction::Combine(result, Reduction::Combine(at(row), at(row + 1)));
  return result;
}

template <typename Reduction, typename T>
void ReduceColumns(const TileLoop& given, const TileView* arguments) {
  const TileLoop loop = given;
  const TileView x = *arguments;
  for (int64_t i = 0; i < loop.width; i += kLanesOf<T>)
    hn::StoreU(OfColumns<Reduction, T>(x, 0, loop.rows, i), TagOf<T>(), RowOf<T>(loop.out, 0) + i);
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

// The results of a vector's worth of rows, one in each lane. It spares reducing across the lanes of
// each, which is most of the work on a short row.
template <typename Reduction, typename T, int64_t kRows = kLanesOf<T>>
HWY_INLINE VecOf<T> OfRows(const TileView& view, int64_t first, int64_t columns) {
  const TagOf<T> tag;
  if constexpr (kRows > 1) {
    const VecOf<T> low = OfRows<Reduction, T, kRows / 2>(view, first, columns);
    const VecOf<T> high = OfRows<Reduction, T, kRows / 2>(view, first + kRows / 2, columns);
    return Reduction::Combine(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
  } else {
    const AnyRow<T> x(view, first);
    const int64_t last = (columns - 1) / kLanesOf<T> * kLanesOf<T>;
    T neutral = *x.data;
    if constexpr (Reduction::kIdentity == 0 || Reduction::kIdentity == 1)
      neutral = static_cast<T>(Reduction::kIdentity);
    VecOf<T> result =
        hn::IfThenElse(hn::FirstN(tag, columns - last), x[last], hn::Set(tag, neutral));
    for (int64_t i = 0; i < last; i += kLanesOf<T>) result = Reduction::Combine(result, x[i]);
    return result;
  }
}

template <typename Reduction, typename T>
void Accumulate(const TileLoop& given, const TileView* arguments) {
  const TileLoop loop = given;
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const TileView x = *arguments;
  const TileView totals = loop.out;
  if (totals.step == 0) {
    const hn::CappedTag<Total, 1> one;
    int64_t row = 0;
    for (; loop.columns <= kShortColumns && row + kLanesOf<T> <= loop.rows; row += kLanesOf<T>) {
      CombineLanes<Reduction>(OfRows<Reduction, T>(x, row, loop.columns), RowOf<Total>(totals, row),
                              totals.row, kLanesOf<T>);
    }
    for (; row < loop.rows; ++row) {
      const T result = hn::GetLane(Reduction::OfRow(AnyRow<T>(x, row), loop.columns));
      CombineInto<Reduction>(one, hn::Set(one, result), RowOf<Total>(totals, row));
    }
    return;
  }
  const int64_t rows_at_once = totals.row == 0 ? loop.rows : 1;
  for (int64_t row = 0; row < loop.rows; row += rows_at_once) {
    for (int64_t i = 0; i < loop.columns; i += kLanesOf<T>) {
      CombineLanes<Reduction>(OfColumns<Reduction, T>(x, row, rows_at_once, i),
                              RowOf<Total>(totals, row) + i * totals.step, totals.step,
                              std::min(kLanesOf<T>, loop.columns - i));
    }
  }
}

template <typename Reduction, typename T>
void CombineAtIndices(const TileLoop& given, const TileView* arguments) {
  const TileLoop loop = given;
  const TileView indices = arguments[1];
  const IndexedDim along = *loop.indexed;
  const TagOf<T> tag;
  const hn::CappedTag<T, 1> one;
  const bool by_rows = indices.step == 0 && loop.out.step == 1;
  if (by_rows) PrefetchRows(loop, loop.out, indices, sizeof(T));
  for (int64_t row = 0; row < loop.rows; ++row) {
    const AnyRow<T> x(arguments[0], row);
    const int64_t* index = RowOf<int64_t>(indices, row);
    T* table = RowOf<T>(loop.out, row);
    int64_t i = 0;
    for (T* to = table + along.OffsetOf(*index); by_rows && i + kLanesOf<T> <= loop.columns;
         i += kLanesOf<T>) {
      CombineInto<Reduction>(tag, x[i], to + i);
    }
    const T* from = x.data + i * x.step;
    table += i * loop.out.step;
    _Pragma("GCC unroll 2") for (; i < loop.columns; ++i, from += x.step, table += loop.out.step,
                                                     index += indices.step) {
      T* to = table + along.OffsetOf(*index);
      if constexpr (std::is_same_v<Reduction, Sum> && std::is_integral_v<T>) {
        *to = static_cast<T>(static_cast<uint64_t>(*to) + static_cast<uint64_t>(*from));
      } else {
        CombineInto<Reduction>(one, hn::LoadU(one, from), to);
      }
    }
  }
}

template <typename Reduction, typename... T>
Instruction Reducing(std::string_view name, TypeList<T...> /*types*/, double cycles) {
  Instruction instruction{.name = name, .cycles = cycles, .identity = Reduction::kIdentity};
  ((instruction.routines[DTypeOf<T>()] = ReduceRows<Reduction, T>), ...);
  ((instruction.down_columns[DTypeOf<T>()] = ReduceColumns<Reduction, T>), ...);
  ((instruction.scatter[DTypeOf<T>()] = CombineAtIndices<Reduction, T>), ...);
  ((instruction.accumulate[DTypeOf<T>()] = Accumulate<Reduction, T>), ...);
  return instruction;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_REDUCE_INL_H_
