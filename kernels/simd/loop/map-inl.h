// Makes an instruction from a function of vectors or of scalars. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_LOOP_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_LOOP_MAP_INL_H_
#undef ISOTRACE_KERNELS_SIMD_LOOP_MAP_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_LOOP_MAP_INL_H_
#endif

#include <algorithm>
#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/loop/tile.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

template <typename T>
using TagOf = hn::CappedTag<T, kLanes * sizeof(float) / sizeof(T)>;
template <typename T>
using VecOf = hn::Vec<TagOf<T>>;
template <typename T>
inline constexpr int64_t kLanesOf = hn::MaxLanes(TagOf<T>());

template <typename V>
HWY_INLINE V Like(V /*x*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename T>
HWY_INLINE T* RowOf(const TileView& view, int64_t row) {
  return static_cast<T*>(view.data) + row * view.row;
}

// Starts fetching the rows of a table that a tile's indices choose, so that the waits overlap.
HWY_INLINE void PrefetchRows(const TileLoop& loop, TileView table, TileView indices,
                             int64_t bytes) {
  constexpr int64_t kLine = 64, kMostLines = 4, kCached = 1 << 18;
  if (loop.indexed->size * loop.indexed->stride * bytes <= kCached) return;
  for (int64_t row = 0; row < loop.rows; ++row) {
    const int64_t offset = row * table.row + loop.indexed->OffsetOf(*RowOf<int64_t>(indices, row));
    for (int64_t at = 0; at < std::min(loop.columns * bytes, kMostLines * kLine); at += kLine)
      __builtin_prefetch(static_cast<const char*>(table.data) + offset * bytes + at);
  }
}

// Ways to read one row of a register: any, one that varies along the row, and one that does not.
template <typename T>
struct AnyRow {
  HWY_INLINE AnyRow(const TileView& view, int64_t row)
      : data(RowOf<T>(view, row)), step(view.step) {}
  HWY_INLINE VecOf<T> operator[](int64_t column) const {
    return hn::LoadU(TagOf<T>(), data + column * step);
  }

  const T* data;
  int64_t step;
};

template <typename T>
struct VaryingRow {
  HWY_INLINE VaryingRow(const TileView& view, int64_t row) : data(RowOf<T>(view, row)) {}
  HWY_INLINE VecOf<T> operator[](int64_t column) const {
    return hn::LoadU(TagOf<T>(), data + column);
  }

  const T* data;
};

template <typename T>
struct UniformRow {
  HWY_INLINE UniformRow(const TileView& view, int64_t row)
      : splat(hn::LoadU(TagOf<T>(), RowOf<T>(view, row))) {}
  HWY_INLINE VecOf<T> operator[](int64_t /*column*/) const { return splat; }

  VecOf<T> splat;
};

template <int kUnroll, typename Function, typename T, typename... Rows>
HWY_INLINE void MapRow(int64_t width, T* out, const T* upcoming, const Rows&... rows) {
  constexpr int64_t kStep = kLanesOf<T>;
  int64_t i = 0;
  for (; kUnroll > 1 && i + kUnroll * kStep <= width; i += kUnroll * kStep) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kUnroll; ++j) {
      __builtin_prefetch(upcoming + i + j * kStep, 0, 2);
      hn::StoreU(Function()(rows[i + j * kStep]...), TagOf<T>(), out + i + j * kStep);
    }
  }
  for (; i < width; i += kStep) {
    __builtin_prefetch(upcoming + i, 0, 2);
    hn::StoreU(Function()(rows[i]...), TagOf<T>(), out + i);
  }
}

template <int kUnroll, typename Function, typename T, typename... Rows, typename... Views>
HWY_NOINLINE void MapRows(TileLoop loop, Views... views) {
  if (loop.out.row == loop.width && ((views.row == loop.width * views.step) && ...)) {
    loop.width *= std::exchange(loop.rows, 1);
  }
  for (int64_t row = 0; row < loop.rows; ++row) {
    MapRow<kUnroll, Function>(loop.width, RowOf<T>(loop.out, row),
                              static_cast<const T*>(loop.upcoming) + row * loop.width,
                              Rows(views, row)...);
  }
}

// Has a loop of its own for each way that the arguments can be broadcast.
template <typename Function, typename T, typename... Rows, typename... Views>
HWY_INLINE void MapUnrolled(const TileLoop& loop, const Views&... views) {
  if constexpr (sizeof...(Rows) == sizeof...(Views)) {
    MapRows<4, Function, T, Rows...>(loop, views...);
  } else if (std::get<sizeof...(Rows)>(std::tie(views...)).step == 0) {
    MapUnrolled<Function, T, Rows..., UniformRow<T>>(loop, views...);
  } else {
    MapUnrolled<Function, T, Rows..., VaryingRow<T>>(loop, views...);
  }
}

// `Function::Try` gives a vector and the mask of the lanes in which that is right. The others go to
// the scalar function, which never sees the padding, where an integer division could fail.
template <typename Function, typename T, typename... Views>
HWY_INLINE void MapOrScalars(TileLoop loop, Views... views) {
  const TagOf<T> tag;
  for (int64_t row = 0; row < loop.rows; ++row) {
    T* out = RowOf<T>(loop.out, row);
    for (int64_t i = 0; i < loop.width; i += kLanesOf<T>) {
      const int64_t count = std::clamp<int64_t>(loop.columns - i, 0, kLanesOf<T>);
      auto [result, right] = Function::Try(AnyRow<T>(views, row)[i]...);
      if (!hn::AllFalse(tag, hn::AndNot(right, hn::FirstN(tag, count)))) {
        HWY_ALIGN std::array<T, kLanesOf<T>> lanes;
        for (int64_t j = 0; j < count; ++j)
          lanes[j] = static_cast<T>(Function()(RowOf<T>(views, row)[(i + j) * views.step]...));
        std::fill(lanes.begin() + count, lanes.end(), lanes[0]);
        result = hn::Load(tag, lanes.data());
      }
      hn::StoreU(result, tag, out + i);
    }
  }
}

enum class Form : uint8_t {
  kVectors,
  kUnrolled,     // For one instruction a vector, where the loop itself would be most of the cost.
  kUnrolledF32,  // The same in the one type for which it is worth the code.
  kOrScalars,
};

template <Form kForm, typename Function, typename T, size_t... kIndices>
void Map(const TileLoop& loop, const TileView* arguments) {
  if constexpr (kForm == Form::kOrScalars) {
    MapOrScalars<Function, T>(loop, arguments[kIndices]...);
  } else if constexpr (kForm == Form::kUnrolled ||
                       (kForm == Form::kUnrolledF32 && std::is_same_v<T, float>)) {
    MapUnrolled<Function, T>(loop, arguments[kIndices]...);
  } else {
    MapRows<1, Function, T, std::conditional_t<true, AnyRow<T>, decltype(kIndices)>...>(
        loop, arguments[kIndices]...);
  }
}

template <Form kForm, typename Function, typename T>
constexpr TileRoutine MapOf() {
  using X = std::conditional_t<kForm == Form::kOrScalars, T, VecOf<T>>;
  if constexpr (std::is_invocable_v<Function, X>) {
    return Map<kForm, Function, T, 0>;
  } else if constexpr (std::is_invocable_v<Function, X, X>) {
    return Map<kForm, Function, T, 0, 1>;
  } else {
    return Map<kForm, Function, T, 0, 1, 2>;
  }
}

// Sets of register types.
template <typename... T>
struct TypeList {};
inline constexpr TypeList<float> kF32;
inline constexpr TypeList<int64_t> kI64;
inline constexpr TypeList<int32_t, int64_t> kIntegers;
inline constexpr TypeList<float, double> kReals;
inline constexpr TypeList<float, double, int32_t, int64_t> kAll;
inline constexpr TypeList<float, double, int32_t, int64_t, uint8_t> kAllAndBytes;

template <Form kForm = Form::kVectors, typename... T, typename Function>
Instruction Pointwise(std::string_view name, TypeList<T...> /*types*/, double cycles,
                      Function /*function*/) {
  Instruction instruction{name, cycles};
  ((instruction.routines[DTypeOf<T>()] = MapOf<kForm, Function, T>()), ...);
  return instruction;
}

inline Instruction Exact(Instruction instruction) {
  instruction.exact = true;
  return instruction;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_MAP_INL_H_
