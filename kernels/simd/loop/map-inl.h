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
using TagOf = hn::CappedTag<T, kLanes>;
template <typename T>
using VecOf = hn::Vec<TagOf<T>>;
template <typename T>
inline constexpr int64_t kLanesOf = hn::MaxLanes(TagOf<T>());

template <typename T>
HWY_INLINE T* RowOf(const TileView& view, int64_t row) {
  return static_cast<T*>(view.data) + row * view.row;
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

// It never sees the padding, in which an integer division could fail.
template <typename Function, typename T, typename... Views>
HWY_INLINE void MapScalars(const TileLoop& loop, const Views&... views) {
  for (int64_t row = 0; row < loop.rows; ++row) {
    T* out = RowOf<T>(loop.out, row);
    for (int64_t i = 0; i < loop.columns; ++i) {
      out[i] = static_cast<T>(Function()(RowOf<T>(views, row)[i * views.step]...));
    }
    std::fill(out + loop.columns, out + loop.width, out[0]);
  }
}

enum class Form : uint8_t {
  kVectors,
  kUnrolled,  // For one instruction a vector, where the loop itself would be most of the cost.
  kScalars,
};

template <Form kForm, typename Function, typename T, size_t... kIndices>
void Map(const TileLoop& loop, const TileView* arguments) {
  if constexpr (kForm == Form::kScalars) {
    MapScalars<Function, T>(loop, arguments[kIndices]...);
  } else if constexpr (kForm == Form::kUnrolled) {
    MapUnrolled<Function, T>(loop, arguments[kIndices]...);
  } else {
    MapRows<1, Function, T, std::conditional_t<true, AnyRow<T>, decltype(kIndices)>...>(
        loop, arguments[kIndices]...);
  }
}

template <Form kForm, typename Function, typename T>
constexpr TileRoutine MapOf() {
  using X = std::conditional_t<kForm == Form::kScalars, T, VecOf<T>>;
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
inline constexpr TypeList<float, double> kReals;
inline constexpr TypeList<float, double, int32_t, int64_t> kAll;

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
