// Loads, stores and conversions, for every dtype.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "isotrace/kernels/simd/loop/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/loop/transfers.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/loop/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// Keeps the low bits.
template <typename D, typename V>
HWY_INLINE hn::Vec<D> Wrap(D tag, V x) {
  const auto bits = hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
  return hn::BitCast(tag, hn::TruncateTo(hn::RebindToUnsigned<D>(), bits));
}

// How elements of type `Stored` come into a register of type T, and go back. They move as `Bits`.
template <typename Stored, typename T>
struct Element {
  using Bits = hwy::UnsignedFromSize<sizeof(Stored)>;
  using BitsTag = hn::Rebind<Bits, TagOf<T>>;

  static HWY_INLINE VecOf<T> Widen(hn::Vec<BitsTag> bits) {
    const TagOf<T> tag;
    if constexpr (std::is_same_v<Stored, T>) {
      return hn::BitCast(tag, bits);
    } else if constexpr (std::is_same_v<Stored, bool>) {
      const auto truth = hn::Min(bits, hn::Set(BitsTag(), 1));
      if constexpr (sizeof(T) == 1) {
        return truth;
      } else {
        return hn::ConvertTo(tag, hn::PromoteTo(TagOf<int32_t>(), truth));
      }
    } else if constexpr (std::is_integral_v<Stored> && !std::is_integral_v<T>) {
      return hn::ConvertTo(tag, Element<Stored, int32_t>::Widen(bits));
    } else {
      return Widened(tag, hn::BitCast(hn::Rebind<Stored, TagOf<T>>(), bits));
    }
  }

  static HWY_INLINE hn::Vec<BitsTag> Narrow(VecOf<T> x) {
    if constexpr (std::is_same_v<Stored, T>) {
      return hn::BitCast(BitsTag(), x);
    } else if constexpr (sizeof(T) == 1) {
      return Widen(x);
    } else if constexpr (std::is_same_v<Stored, bool>) {
      const TagOf<int32_t> ints;
      return Wrap(BitsTag(),
                  hn::IfThenZeroElse(hn::RebindMask(ints, hn::Eq(x, Splat(0))), hn::Set(ints, 1)));
    } else if constexpr (std::is_integral_v<T>) {
      return Wrap(BitsTag(), x);
    } else {
      return hn::BitCast(BitsTag(), hn::DemoteTo(hn::Rebind<Stored, TagOf<T>>(), x));
    }
  }

  static void Load(const TileLoop& given, const TileView* arguments) {
    const TileLoop loop = given;
    const TileView array = *arguments;
    for (int64_t row = 0; row < loop.rows; ++row)
      LoadRow<kAhead>(RowOf<Bits>(array, row), array.step, loop, RowOf<T>(loop.out, row));
  }

  static void Gather(const TileLoop& given, const TileView* arguments) {
    const TileLoop loop = given;
    const TileView table = arguments[0], indices = arguments[1];
    const IndexedDim along = *loop.indexed;
    if (indices.step == 0 && table.step == 1) PrefetchRows(loop, table, indices, sizeof(Bits));
    for (int64_t row = 0; row < loop.rows; ++row) {
      const Bits* from = RowOf<Bits>(table, row);
      const int64_t* index = RowOf<int64_t>(indices, row);
      T* out = RowOf<T>(loop.out, row);
      if (indices.step == 0) {
        LoadRow(from + along.OffsetOf(*index), table.step, loop, out);
      } else {
        const int64_t near =
            table.step == 0 ? GatherNear(from, along, index, loop.columns, out) : 0;
        TileLoop rest = loop;
        rest.columns -= near;
        rest.width -= near;
        LoadEach(rest, out + near,
                 [=](int64_t i) { return from[i * table.step + along.OffsetOf(index[near + i])]; });
      }
    }
  }

  static void Store(const TileLoop& given, const TileView* arguments) {
    const TileLoop loop = given;
    for (int64_t row = 0; row < loop.rows; ++row) {
      StoreRow<kAhead>(AnyRow<T>(*arguments, row), loop.out.step == 0 ? 1 : loop.columns,
                       RowOf<Bits>(loop.out, row), loop.out.step);
    }
  }

  static void Scatter(const TileLoop& given, const TileView* arguments) {
    const TileLoop loop = given;
    const TileView indices = arguments[1];
    const IndexedDim along = *loop.indexed;
    for (int64_t row = 0; row < loop.rows; ++row) {
      const AnyRow<T> x(arguments[0], row);
      const int64_t* index = RowOf<int64_t>(indices, row);
      Bits* table = RowOf<Bits>(loop.out, row);
      if (indices.step == 0) {
        StoreRow(x, loop.columns, table + along.OffsetOf(*index), loop.out.step);
      } else {
        StoreEach(x, loop.columns,
                  [=](int64_t i) { return table + i * loop.out.step + along.OffsetOf(index[i]); });
      }
    }
  }

 private:
  // Scalars and vectors meet in a buffer so long that no load waits for the store before it.
  static constexpr int64_t kChunk = 256;

  // For as long as the indices of each vector lie within two vectors of a dense table, as when it
  // is resized or padded. Gives how many it has taken.
  static HWY_INLINE int64_t GatherNear(const Bits* table, IndexedDim along, const int64_t* index,
                                       int64_t count, T* out) {
    int64_t i = 0;
    if constexpr (sizeof(Stored) == 4 && kLanes >= 8) {
      const TagOf<uint64_t> wide;
      const BitsTag tag;
      for (; along.stride == 1 && along.size >= 2 * kLanes && i + kLanes <= count; i += kLanes) {
        const int64_t first = std::clamp<int64_t>(std::min(index[i], index[i + kLanes - 1]), 0,
                                                  along.size - 2 * kLanes);
        const auto offsets = [&](int64_t at) HWY_ATTR {
          return hn::Sub(hn::BitCast(wide, hn::LoadU(TagOf<int64_t>(), index + at)),
                         hn::Set(wide, first));
        };
        const auto low = offsets(i), high = offsets(i + kLanes / 2);
        if (!hn::AllTrue(wide, hn::Lt(hn::Or(low, high), hn::Set(wide, 2 * kLanes)))) break;
        const auto lanes = hn::IndicesFromVec(
            tag, hn::ConcatEven(tag, hn::BitCast(tag, high), hn::BitCast(tag, low)));
        hn::StoreU(Widen(hn::TwoTablesLookupLanes(tag, hn::LoadU(tag, table + first),
                                                  hn::LoadU(tag, table + first + kLanes), lanes)),
                   TagOf<T>(), out + i);
      }
    }
    return i;
  }

  // A stream of narrow elements has no arithmetic step to fetch it, so it fetches this far ahead.
  static constexpr int64_t kAhead = sizeof(Stored) < sizeof(T) ? 4096 / sizeof(Stored) : 0;

  template <int64_t kFetch = 0>
  static HWY_INLINE void LoadRow(const Bits* from, int64_t step, const TileLoop& loop, T* out) {
    constexpr int64_t kStep = kLanesOf<T>;
    int64_t i = 0;
    if (step == 1) {
      for (; i + kStep <= loop.columns; i += kStep) {
        if constexpr (kFetch > 0) __builtin_prefetch(from + i + kFetch, 0, 2);
        hn::StoreU(Widen(hn::LoadU(BitsTag(), from + i)), TagOf<T>(), out + i);
      }
      for (; i < loop.width; i += kStep) {
        const int64_t count = std::max<int64_t>(loop.columns - i, 0);
        hn::StoreU(Widen(hn::LoadN(BitsTag(), from + i, count)), TagOf<T>(), out + i);
      }
    } else if (step == 0) {
      hn::StoreU(Widen(hn::Set(BitsTag(), *from)), TagOf<T>(), out);
    } else {
      LoadStrided(from, step, loop, out);
    }
  }

  static HWY_NOINLINE void LoadStrided(const Bits* from, int64_t step, TileLoop loop, T* out) {
    constexpr int64_t kStep = kLanesOf<T>;
    int64_t i = 0;
    for (; step == -1 && i + kStep <= loop.columns; i += kStep) {
      const VecOf<T> x = Widen(hn::LoadU(BitsTag(), from - i - (kStep - 1)));
      hn::StoreU(hn::Reverse(TagOf<T>(), x), TagOf<T>(), out + i);
    }
    // These read the elements between too, and so stop short of the last.
    for (; (step == 2 || step == 4) && i + kStep < loop.columns; i += kStep) {
      const auto evens = [&](int64_t first) HWY_ATTR {
        return hn::ConcatEven(BitsTag(), hn::LoadU(BitsTag(), from + first + kStep),
                              hn::LoadU(BitsTag(), from + first));
      };
      auto bits = evens(i * step);
      if (step == 4) bits = hn::ConcatEven(BitsTag(), evens(i * step + 2 * kStep), bits);
      hn::StoreU(Widen(bits), TagOf<T>(), out + i);
    }
    loop.columns -= i;
    loop.width -= i;
    LoadEach(loop, out + i, [=](int64_t j) { return from[(i + j) * step]; });
  }

  template <typename Read>
  static HWY_INLINE void LoadEach(const TileLoop& loop, T* out, Read read) {
    HWY_ALIGN std::array<Bits, kChunk> chunk;
    for (int64_t first = 0; first < loop.width; first += kChunk) {
      const int64_t count = std::clamp<int64_t>(loop.columns - first, 0, kChunk);
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) chunk[i] = read(first + i);
      for (int64_t i = 0; i < std::min(kChunk, loop.width - first); i += kLanesOf<T>) {
        // On NEON, FirstN wraps a count that a signed lane cannot hold.
        const auto valid = hn::FirstN(BitsTag(), std::clamp<int64_t>(count - i, 0, kLanesOf<T>));
        const auto bits = hn::IfThenElseZero(valid, hn::Load(BitsTag(), &chunk[i]));
        hn::StoreU(Widen(bits), TagOf<T>(), out + first + i);
      }
    }
  }

  template <int64_t kFetch = 0>
  static HWY_INLINE void StoreRow(AnyRow<T> x, int64_t columns, Bits* out, int64_t step) {
    if (columns == 1) {
      *out = hn::GetLane(Narrow(x[0]));
      return;
    }
    if (step != 1) return StoreStrided(x, columns, out, step);
    int64_t i = 0;
    for (; i + kLanesOf<T> <= columns; i += kLanesOf<T>) {
      if constexpr (kFetch > 0) __builtin_prefetch(out + i + kFetch, 0, 2);
      hn::StoreU(Narrow(x[i]), BitsTag(), out + i);
    }
    if (i < columns) hn::StoreN(Narrow(x[i]), BitsTag(), out + i, columns - i);
  }

  static HWY_NOINLINE void StoreStrided(AnyRow<T> x, int64_t columns, Bits* out, int64_t step) {
    StoreEach(x, columns, [=](int64_t i) { return out + i * step; });
  }

  template <typename Place>
  static HWY_INLINE void StoreEach(AnyRow<T> x, int64_t columns, Place place) {
    HWY_ALIGN std::array<Bits, kChunk> chunk;
    for (int64_t first = 0; first < columns; first += kChunk) {
      const int64_t count = std::min(columns - first, kChunk);
      for (int64_t i = 0; i < count; i += kLanesOf<T>)
        hn::Store(Narrow(x[first + i]), BitsTag(), &chunk[i]);
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) * place(first + i) = chunk[i];
    }
  }
};

void Position(const TileLoop& given, const TileView* arguments) {
  const TileLoop loop = given;
  const TileView view = *arguments;
  const TagOf<int64_t> tag;
  const auto lanes = hn::Mul(hn::Iota(tag, 0), hn::Set(tag, view.step));
  for (int64_t row = 0; row < loop.rows; ++row) {
    const int64_t first = std::bit_cast<int64_t>(view.data) + row * view.row;
    for (int64_t i = 0; i < loop.width; i += kLanesOf<int64_t>) {
      hn::StoreU(hn::Add(lanes, hn::Set(tag, first + i * view.step)), tag,
                 RowOf<int64_t>(loop.out, row) + i);
    }
  }
}

template <typename Stored>
struct Round {
  template <typename V>
  HWY_INLINE V operator()(V x) const {
    using E = Element<Stored, hn::TFromV<V>>;
    return E::Widen(E::Narrow(x));
  }
};

// A real is truncated and then wraps around. NaN and a real beyond i64 count as the least i64.
template <typename D, typename V>
HWY_NOINLINE hn::Vec<D> Truncated(D tag, V x) {
  HWY_ALIGN std::array<hn::TFromV<V>, hn::MaxLanes(D())> reals;
  HWY_ALIGN std::array<hn::TFromD<D>, hn::MaxLanes(D())> integers;
  hn::Store(x, hn::DFromV<V>(), reals.data());
  for (size_t i = 0; i < reals.size(); ++i) {
    integers[i] = static_cast<hn::TFromD<D>>(std::abs(reals[i]) < 0x1p63
                                                 ? static_cast<int64_t>(reals[i])
                                                 : std::numeric_limits<int64_t>::min());
  }
  return hn::Load(tag, integers.data());
}

template <typename D, typename V>
HWY_INLINE hn::Vec<D> Converted(D tag, V x) {
  using To = hn::TFromD<D>;
  using From = hn::TFromV<V>;
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const hn::Rebind<int32_t, D> ints;
    const hn::DFromV<V> reals;
    if (HWY_UNLIKELY(!hn::AllTrue(reals, hn::Lt(hn::Abs(x), hn::Set(reals, 0x1p31)))))
      return Truncated(tag, x);
    if constexpr (sizeof(From) == 4) {
      return Converted(tag, hn::ConvertInRangeTo(ints, x));
    } else {
      return Converted(tag, hn::DemoteInRangeTo(ints, x));
    }
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::ConvertTo(tag, x);
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(tag, x);
  } else if constexpr (std::is_integral_v<To>) {
    return Wrap(tag, x);
  } else {
    return hn::DemoteTo(tag, x);
  }
}

// It may write over its argument, unless the elements grow.
template <typename From, typename To>
void Convert(const TileLoop& given, const TileView* arguments) {
  const TileLoop loop = given;
  const TileView x = *arguments;
  constexpr int64_t kStep = sizeof(From) + sizeof(To) == 8 ? kLanes : kLanesOf<double>;
  const hn::CappedTag<From, kStep> from;
  const hn::CappedTag<To, kStep> to;
  for (int64_t row = 0; row < loop.rows; ++row) {
    auto y = hn::Zero(to);
    for (int64_t i = 0; i < loop.width; i += kStep) {
      if (i == 0 || x.step != 0) y = Converted(to, hn::LoadU(from, RowOf<From>(x, row) + i));
      hn::StoreU(y, to, RowOf<To>(loop.out, row) + i);
    }
  }
}

template <typename Stored, typename T>
void AddDType(Transfers& transfers, DType dtype) {
  transfers.load[dtype] = Element<Stored, T>::Load;
  transfers.store[dtype] = Element<Stored, T>::Store;
  if constexpr (std::is_same_v<T, int32_t> && sizeof(Stored) < 4)
    transfers.load_real[dtype] = Element<Stored, float>::Load;
  if constexpr (sizeof(T) > 1) {
    transfers.gather[dtype] = Element<Stored, T>::Gather;
    transfers.scatter[dtype] = Element<Stored, T>::Scatter;
  }
  if constexpr (!std::is_same_v<Stored, T>)
    transfers.round[dtype] = MapOf<Form::kVectors, Round<Stored>, T>();
}

template <typename From, typename... To>
TypedRoutines ConversionsFrom(TypeList<To...> /*types*/) {
  TypedRoutines routines;
  ((routines[DTypeOf<To>()] = Convert<From, To>), ...);
  return routines;
}

template <typename... T>
Transfers MakeTransfers(TypeList<T...> types) {
  static_assert(std::array{DTypeOf<T>()...} == kRegisterTypes);
  Transfers transfers{.target = {HWY_TARGET, kLanes},
                      .position = Position,
                      .convert = {ConversionsFrom<T>(types)...}};
  (AddDType<T, T>(transfers, DTypeOf<T>()), ...);
  AddDType<bool, float>(transfers, DType::kBool);
  AddDType<uint8_t, int32_t>(transfers, DType::kUInt8);
  AddDType<int8_t, int32_t>(transfers, DType::kInt8);
  AddDType<int16_t, int32_t>(transfers, DType::kInt16);
  AddDType<hwy::float16_t, float>(transfers, DType::kFloat16);
  AddDType<hwy::bfloat16_t, float>(transfers, DType::kBFloat16);
  return transfers;
}

Transfers MakeByteTransfers() {
  Transfers transfers{.target = {HWY_TARGET, kLanesOf<uint8_t>}, .in_bytes = true};
  AddDType<bool, uint8_t>(transfers, DType::kBool);
  AddDType<uint8_t, uint8_t>(transfers, DType::kUInt8);
  return transfers;
}

}  // namespace

const Transfers* TransfersOfTarget(bool in_bytes) {
  static const Transfers words = MakeTransfers(kAll), bytes = MakeByteTransfers();
  return in_bytes ? &bytes : &words;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(TransfersOfTarget);

const Transfers& ChooseTransfers(bool in_bytes) {
  return *HWY_DYNAMIC_DISPATCH(TransfersOfTarget)(in_bytes);
}

TileRoutine Transfers::Conversion(DType from, DType to) const {
  return convert[std::ranges::find(kRegisterTypes, from) - kRegisterTypes.begin()][to];
}

}  // namespace isotrace::kernels
#endif
