// Loads, stores and conversions, for every dtype.
#include <algorithm>
#include <array>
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
      return hn::ConvertTo(tag, hn::PromoteTo(TagOf<int32_t>(), truth));
    } else {
      return Widened(tag, hn::BitCast(hn::Rebind<Stored, TagOf<T>>(), bits));
    }
  }

  static HWY_INLINE hn::Vec<BitsTag> Narrow(VecOf<T> x) {
    if constexpr (std::is_same_v<Stored, T>) {
      return hn::BitCast(BitsTag(), x);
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
    for (int64_t row = 0; row < loop.rows; ++row) {
      const Bits* from = RowOf<Bits>(array, row);
      T* out = RowOf<T>(loop.out, row);
      int64_t i = 0;
      for (; array.step == 1 && i + kLanesOf<T> <= loop.columns; i += kLanesOf<T>) {
        hn::StoreU(Widen(hn::LoadU(BitsTag(), from + i)), TagOf<T>(), out + i);
      }
      for (; i < loop.width; i += kLanesOf<T>) {
        const int64_t count = std::clamp<int64_t>(loop.columns - i, 0, kLanesOf<T>);
        hn::StoreU(Widen(LoadSome(from + i * array.step, array.step, count)), TagOf<T>(), out + i);
      }
    }
  }

  static void Store(const TileLoop& given, const TileView* arguments) {
    const TileLoop loop = given;
    const int64_t columns = loop.out.step == 0 ? 1 : loop.columns;
    for (int64_t row = 0; row < loop.rows; ++row) {
      const AnyRow<T> x(*arguments, row);
      Bits* out = RowOf<Bits>(loop.out, row);
      int64_t i = 0;
      for (; loop.out.step == 1 && i + kLanesOf<T> <= columns; i += kLanesOf<T>) {
        hn::StoreU(Narrow(x[i]), BitsTag(), out + i);
      }
      for (; i < columns; i += kLanesOf<T>) {
        StoreSome(Narrow(x[i]), out + i * loop.out.step, loop.out.step,
                  std::min(kLanesOf<T>, columns - i));
      }
    }
  }

  // `count` elements, and zeros after them.
  static HWY_INLINE hn::Vec<BitsTag> LoadSome(const Bits* from, int64_t step, int64_t count) {
    if (step == 1) return hn::LoadN(BitsTag(), from, count);
    if (step == 0) return hn::Set(BitsTag(), *from);
    HWY_ALIGN std::array<Bits, kLanesOf<T>> lanes = {};
    for (int64_t i = 0; i < count; ++i) lanes[i] = from[i * step];
    return hn::Load(BitsTag(), lanes.data());
  }

  static HWY_INLINE void StoreSome(hn::Vec<BitsTag> x, Bits* out, int64_t step, int64_t count) {
    if (step == 1) return hn::StoreN(x, BitsTag(), out, count);
    HWY_ALIGN std::array<Bits, kLanesOf<T>> lanes;
    hn::Store(x, BitsTag(), lanes.data());
    for (int64_t i = 0; i < count; ++i) out[i * step] = lanes[i];
  }
};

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
HWY_INLINE hn::Vec<D> Converted(D tag, V x) {
  using To = hn::TFromD<D>;
  using From = hn::TFromV<V>;
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const hn::Rebind<int64_t, D> longs;
    const hn::Rebind<double, D> doubles;
    const auto real = Converted(doubles, x);
    const auto fits = hn::RebindMask(longs, hn::Lt(hn::Abs(real), hn::Set(doubles, 0x1p63)));
    return Converted(tag, hn::IfThenElse(fits, hn::ConvertInRangeTo(longs, real),
                                         hn::Set(longs, std::numeric_limits<int64_t>::min())));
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
  constexpr bool kStaysShort = sizeof(From) + sizeof(To) == 8 && !std::is_integral_v<To>;
  constexpr int64_t kStep = kStaysShort ? kLanes : kLanesOf<double>;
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
  Transfers transfers{.target = {HWY_TARGET, kLanes}, .convert = {ConversionsFrom<T>(types)...}};
  (AddDType<T, T>(transfers, DTypeOf<T>()), ...);
  AddDType<bool, float>(transfers, DType::kBool);
  AddDType<uint8_t, int32_t>(transfers, DType::kUInt8);
  AddDType<int8_t, int32_t>(transfers, DType::kInt8);
  AddDType<int16_t, int32_t>(transfers, DType::kInt16);
  AddDType<hwy::float16_t, float>(transfers, DType::kFloat16);
  AddDType<hwy::bfloat16_t, float>(transfers, DType::kBFloat16);
  return transfers;
}

}  // namespace

const Transfers* TransfersOfTarget() {
  static const Transfers transfers = MakeTransfers(kAll);
  return &transfers;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(TransfersOfTarget);

const Transfers& ChooseTransfers() { return *HWY_DYNAMIC_DISPATCH(TransfersOfTarget)(); }

TileRoutine Transfers::Conversion(DType from, DType to) const {
  return convert[std::ranges::find(kRegisterTypes, from) - kRegisterTypes.begin()][to];
}

}  // namespace isotrace::kernels
#endif
