#include "isotrace/kernels/simd/loop/tile.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/loop/tile.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// The loops of one step.
struct Loop {
  int64_t rows;
  int64_t width;  // Whole vectors.
  float* out;
  int64_t out_row;
  // Memory to fetch meanwhile, a vector for each one computed, so that waiting for the next tile
  // overlaps with arithmetic.
  const float* upcoming;
};

HWY_INLINE Vec Read(const TileValue& value, int64_t row, int64_t vector) {
  return hn::LoadU(kTag, value.data + row * value.row + vector * value.step);
}

// Ways to read one row of a value: any value, one that varies, and one that does not.
struct AnyRow {
  HWY_INLINE AnyRow(const TileValue& value, int64_t row)
      : data(value.data + row * value.row), step(value.step) {}
  HWY_INLINE Vec operator[](int64_t vector) const { return hn::LoadU(kTag, data + vector * step); }

  const float* data;
  int64_t step;
};

struct WideRow {
  HWY_INLINE WideRow(const TileValue& value, int64_t row) : data(value.data + row * value.row) {}
  HWY_INLINE Vec operator[](int64_t vector) const {
    return hn::LoadU(kTag, data + vector * kLanes);
  }

  const float* data;
};

struct NarrowRow {
  HWY_INLINE NarrowRow(const TileValue& value, int64_t row) : splat(Read(value, row, 0)) {}
  HWY_INLINE Vec operator[](int64_t /*vector*/) const { return splat; }

  Vec splat;
};

template <int kUnroll, typename Function, typename... Rows>
HWY_INLINE void MapRow(Function function, int64_t vectors, float* out, const float* upcoming,
                       const Rows&... rows) {
  int64_t i = 0;
  for (; kUnroll > 1 && i + kUnroll <= vectors; i += kUnroll) {
    ISOTRACE_UNROLL
    for (int j = 0; j < kUnroll; ++j) {
      __builtin_prefetch(upcoming + (i + j) * kLanes, 0, 2);
      hn::StoreU(function(rows[i + j]...), kTag, out + (i + j) * kLanes);
    }
  }
  for (; i < vectors; ++i) {
    __builtin_prefetch(upcoming + i * kLanes, 0, 2);
    hn::StoreU(function(rows[i]...), kTag, out + i * kLanes);
  }
}

template <int kUnroll, typename... Rows, typename Function, typename... Values>
HWY_NOINLINE void MapRows(Loop loop, Function function, Values... values) {
  int64_t vectors = loop.width / kLanes;
  if (loop.out_row == loop.width && ((values.row == vectors * values.step) && ...)) {
    vectors *= loop.rows;
    loop.rows = 1;
  }
  for (int64_t row = 0; row < loop.rows; ++row) {
    MapRow<kUnroll>(function, vectors, loop.out + row * loop.out_row,
                    loop.upcoming + row * loop.width, Rows(values, row)...);
  }
}

template <typename Function, typename... Values>
HWY_INLINE void Map(const Loop& loop, Function function, const Values&... values) {
  MapRows<1, std::conditional_t<true, AnyRow, Values>...>(loop, function, values...);
}

// For one or two instructions a vector, where the loop itself would be most of the cost.
template <typename... Rows, typename Function, typename... Values>
HWY_INLINE void MapCheap(const Loop& loop, Function function, const Values&... values) {
  if constexpr (sizeof...(Rows) == sizeof...(Values)) {
    MapRows<4, Rows...>(loop, function, values...);
  } else if (std::get<sizeof...(Rows)>(std::tie(values...)).step == 0) {
    MapCheap<Rows..., NarrowRow>(loop, function, values...);
  } else {
    MapCheap<Rows..., WideRow>(loop, function, values...);
  }
}

HWY_NOINLINE Vec EachLane(Vec x, float (*function)(float)) {
  HWY_ALIGN std::array<float, kLanes> lanes;
  hn::Store(x, kTag, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return hn::Load(kTag, lanes.data());
}

// Highway's functions hold on an interval only. The C library takes the rest, NaN included.
HWY_INLINE bool AllWithin(Vec x, float low, float high) {
  return hn::AllTrue(kTag, hn::And(hn::Ge(x, Splat(low)), hn::Le(x, Splat(high))));
}

HWY_NOINLINE Vec Pow(Vec base, Vec exponent) {
  HWY_ALIGN std::array<float, kLanes> bases;
  HWY_ALIGN std::array<float, kLanes> exponents;
  hn::Store(base, kTag, bases.data());
  hn::Store(exponent, kTag, exponents.data());
  for (int64_t i = 0; i < kLanes; ++i) bases[i] = std::pow(bases[i], exponents[i]);
  return hn::Load(kTag, bases.data());
}

HWY_INLINE Vec Truth(hn::Mask<Tag> mask) { return hn::IfThenElseZero(mask, Splat(1)); }
HWY_INLINE hn::Mask<Tag> IsZero(Vec x) { return hn::Eq(x, Splat(0)); }

HWY_INLINE Vec SumBlock(const float* data, int64_t step, int64_t vectors) {
  Vec even = Splat(0);
  Vec odd = vectors % 2 == 0 ? Splat(0) : hn::LoadU(kTag, data + (vectors - 1) * step);
  for (int64_t i = 0; i + 1 < vectors; i += 2) {
    even = hn::Add(even, hn::LoadU(kTag, data + i * step));
    odd = hn::Add(odd, hn::LoadU(kTag, data + (i + 1) * step));
  }
  return hn::Add(even, odd);
}

constexpr int64_t kSumBlock = 64;

// Sums blocks pairwise, so that the error grows only with the logarithm of their number.
HWY_NOINLINE Vec SumBlocks(const float* data, int64_t step, int64_t vectors) {
  if (vectors <= kSumBlock) return SumBlock(data, step, vectors);
  const int64_t half = vectors / 2;
  return hn::Add(SumBlocks(data, step, half), SumBlocks(data + half * step, step, vectors - half));
}

HWY_INLINE Vec RowSum(const TileValue& x, int64_t row, int64_t columns) {
  const int64_t whole = columns / kLanes;
  const float* data = x.data + row * x.row;
  Vec sum = whole <= kSumBlock ? SumBlock(data, x.step, whole) : SumBlocks(data, x.step, whole);
  if (const int64_t rest = columns % kLanes; rest != 0) {
    sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kTag, rest), Read(x, row, whole)));
  }
  return hn::SumOfLanes(kTag, sum);
}

// The minimum is the negated maximum of the negated values: `sign` is -0 for that, else 0.
HWY_INLINE Vec RowExtreme(const TileValue& x, int64_t row, int64_t columns, Vec sign) {
  const int64_t last = (columns - 1) / kLanes;
  Vec best = hn::IfThenElse(hn::FirstN(kTag, columns - last * kLanes),
                            hn::Xor(Read(x, row, last), sign), Splat(-kInfinity));
  auto nan = hn::IsNaN(best);
  for (int64_t i = 0; i < last; i += 2) {
    // Pairs halve the chain of dependent instructions. An odd vector is paired with itself.
    const Vec even = hn::Xor(Read(x, row, i), sign);
    const Vec odd = hn::Xor(Read(x, row, std::min(i + 1, last - 1)), sign);
    nan = hn::Or(nan, hn::IsEitherNaN(even, odd));
    best = hn::Max(best, hn::Max(even, odd));
  }
  return hn::AllFalse(kTag, nan) ? hn::Xor(hn::MaxOfLanes(kTag, best), sign) : hn::NaN(kTag);
}

void ReduceRows(Opcode opcode, const Loop& loop, const TileValue& x, int64_t columns) {
  const Vec sign = Splat(opcode == Opcode::kRowMin ? -0.0F : 0.0F);
  for (int64_t row = 0; row < loop.rows; ++row) {
    const Vec result =
        opcode == Opcode::kRowSum ? RowSum(x, row, columns) : RowExtreme(x, row, columns, sign);
    hn::StoreU(result, kTag, loop.out + row * loop.out_row);
  }
}

// A lambda does not inherit the target's attributes, so each has to repeat them.
#define ISOTRACE_UNARY(result) Map(loop, [](Vec x) HWY_ATTR { return result; }, a)
#define ISOTRACE_CHEAP(result) MapCheap(loop, [](Vec x, Vec y) HWY_ATTR { return result; }, a, b)
#define ISOTRACE_BINARY(result) Map(loop, [](Vec x, Vec y) HWY_ATTR { return result; }, a, b)

void ComputeUnary(Opcode opcode, const Loop& loop, const TileValue& a) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  // Near larger multiples of pi, Highway's range reduction loses relative accuracy.
  constexpr float kAngle = 1000;
  switch (opcode) {
    case Opcode::kNeg:
      return ISOTRACE_UNARY(hn::Neg(x));
    case Opcode::kAbs:
      return ISOTRACE_UNARY(hn::Abs(x));
    case Opcode::kSign:
      return ISOTRACE_UNARY(hn::Sub(Truth(hn::Gt(x, Splat(0))), Truth(hn::Lt(x, Splat(0)))));
    case Opcode::kSignBit:
      return ISOTRACE_UNARY(Truth(hn::Lt(hn::CopySignToAbs(Splat(1), x), Splat(0))));
    case Opcode::kRelu:
      return ISOTRACE_UNARY(Relu(x));
    case Opcode::kFloor:
      return ISOTRACE_UNARY(hn::Floor(x));
    case Opcode::kCeil:
      return ISOTRACE_UNARY(hn::Ceil(x));
    case Opcode::kSqrt:
      return ISOTRACE_UNARY(hn::Sqrt(x));
    case Opcode::kRsqrt:
      return ISOTRACE_UNARY(hn::Div(Splat(1), hn::Sqrt(x)));
    case Opcode::kExp:
      return ISOTRACE_UNARY(Exp(x));
    case Opcode::kExpm1:
      return ISOTRACE_UNARY(AllWithin(x, -80, 80) ? hn::Expm1(kTag, x) : EachLane(x, expm1f));
    case Opcode::kLog:
      return ISOTRACE_UNARY(AllWithin(x, kLeastNormal, kLargest) ? hn::Log(kTag, x)
                                                                 : EachLane(x, logf));
    case Opcode::kLog1p:
      return ISOTRACE_UNARY(AllWithin(x, -0.99F, 1e30F) ? hn::Log1p(kTag, x) : EachLane(x, log1pf));
    case Opcode::kSin:
      return ISOTRACE_UNARY(AllWithin(x, -kAngle, kAngle) ? hn::Sin(kTag, x) : EachLane(x, sinf));
    case Opcode::kCos:
      return ISOTRACE_UNARY(AllWithin(x, -kAngle, kAngle) ? hn::Cos(kTag, x) : EachLane(x, cosf));
    case Opcode::kTanh:
      return ISOTRACE_UNARY(Tanh(x));
    case Opcode::kSigmoid:
      return ISOTRACE_UNARY(Sigmoid(x));
    case Opcode::kSilu:
      return ISOTRACE_UNARY(Silu(x));
    case Opcode::kGelu:
      return ISOTRACE_UNARY(Gelu(x));
    case Opcode::kGeluTanh:
      return ISOTRACE_UNARY(GeluTanh(x));
    case Opcode::kHardSwish:
      return ISOTRACE_UNARY(HardSwish(x));
    case Opcode::kErf:
      return ISOTRACE_UNARY(Erf(x));
    case Opcode::kIsZero:
      return ISOTRACE_UNARY(Truth(IsZero(x)));
    case Opcode::kIsNonzero:
      return ISOTRACE_UNARY(Truth(hn::Not(IsZero(x))));
    default:
      return ISOTRACE_UNARY(x);
  }
}

void ComputeBinary(Opcode opcode, const Loop& loop, const TileValue& a, const TileValue& b) {
  switch (opcode) {
    case Opcode::kAdd:
      return ISOTRACE_CHEAP(hn::Add(x, y));
    case Opcode::kSub:
      return ISOTRACE_CHEAP(hn::Sub(x, y));
    case Opcode::kMul:
      return ISOTRACE_CHEAP(hn::Mul(x, y));
    case Opcode::kDiv:
      return ISOTRACE_BINARY(hn::Div(x, y));
    case Opcode::kPow:
      return ISOTRACE_BINARY(Pow(x, y));
    case Opcode::kMaximum:
      return ISOTRACE_BINARY(Maximum(x, y));
    case Opcode::kMinimum:
      return ISOTRACE_BINARY(Minimum(x, y));
    case Opcode::kEq:
      return ISOTRACE_BINARY(Truth(hn::Eq(x, y)));
    case Opcode::kNe:
      return ISOTRACE_BINARY(Truth(hn::Not(hn::Eq(x, y))));
    case Opcode::kLt:
      return ISOTRACE_BINARY(Truth(hn::Lt(x, y)));
    case Opcode::kLe:
      return ISOTRACE_BINARY(Truth(hn::Le(x, y)));
    case Opcode::kGt:
      return ISOTRACE_BINARY(Truth(hn::Gt(x, y)));
    case Opcode::kGe:
      return ISOTRACE_BINARY(Truth(hn::Ge(x, y)));
    case Opcode::kAnd:
      return ISOTRACE_BINARY(Truth(hn::Not(hn::Or(IsZero(x), IsZero(y)))));
    default:
      return ISOTRACE_BINARY(Truth(hn::Not(hn::And(IsZero(x), IsZero(y)))));
  }
}

#undef ISOTRACE_UNARY
#undef ISOTRACE_CHEAP
#undef ISOTRACE_BINARY

void ComputeTernary(Opcode opcode, const Loop& loop, const TileValue& a, const TileValue& b,
                    const TileValue& c) {
  if (opcode == Opcode::kMulAdd) {
    MapCheap(loop, [](Vec x, Vec y, Vec z) HWY_ATTR { return hn::MulAdd(x, y, z); }, a, b, c);
  } else {
    Map(
        loop, [](Vec x, Vec y, Vec z) HWY_ATTR { return hn::IfThenElse(IsZero(x), z, y); }, a, b,
        c);
  }
}

// Whether steps can use the array as it stands, with no padded copy.
HWY_INLINE bool IsDirect(const TileArray& array, const Tile& tile) {
  return !array.is_bool && array.column == 1 && tile.columns % kLanes == 0;
}

using Bytes = hn::Rebind<uint8_t, Tag>;
using Ints = hn::RebindToSigned<Tag>;

// `count` elements from `offset` on, and zeros after them.
HWY_INLINE Vec LoadSome(const TileArray& array, int64_t offset, int64_t count) {
  const auto* bytes = static_cast<const uint8_t*>(array.data) + offset;
  const auto* floats = static_cast<const float*>(array.data) + offset;
  if (array.column == 1) {
    if (!array.is_bool) return hn::LoadN(kTag, floats, count);
    return hn::ConvertTo(kTag, hn::PromoteTo(Ints(), hn::LoadN(Bytes(), bytes, count)));
  }
  if (array.column == 0) return Splat(array.is_bool ? static_cast<float>(*bytes) : *floats);
  HWY_ALIGN std::array<float, kLanes> lanes = {};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = i * array.column;
    lanes[i] = array.is_bool ? static_cast<float>(bytes[at]) : floats[at];
  }
  return hn::Load(kTag, lanes.data());
}

void LoadTile(const TileArray& array, const Loop& loop, int64_t columns) {
  for (int64_t row = 0; row < loop.rows; ++row) {
    for (int64_t i = 0; i < loop.width; i += kLanes) {
      const Vec x =
          LoadSome(array, row * array.row + i * array.column, std::min(kLanes, columns - i));
      hn::StoreU(x, kTag, loop.out + row * loop.out_row + i);
    }
  }
}

void StoreTile(const TileValue& x, const TileArray& array, const Tile& tile) {
  const int64_t columns = array.column == 0 ? 1 : tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row) {
    auto* bytes = static_cast<uint8_t*>(array.data) + row * array.row;
    auto* floats = static_cast<float*>(array.data) + row * array.row;
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t count = std::min(kLanes, columns - i);
      const float* lanes = x.data + row * x.row + i / kLanes * x.step;
      if (array.column != 1) {
        for (int64_t j = 0; j < count; ++j) {
          const int64_t at = (i + j) * array.column;
          if (array.is_bool) {
            bytes[at] = static_cast<uint8_t>(lanes[j]);
          } else {
            floats[at] = lanes[j];
          }
        }
      } else if (array.is_bool) {
        const auto truth = hn::ConvertInRangeTo(Ints(), hn::LoadU(kTag, lanes));
        hn::StoreN(hn::DemoteTo(Bytes(), truth), Bytes(), bytes + i, count);
      } else {
        hn::StoreN(hn::LoadU(kTag, lanes), kTag, floats + i, count);
      }
    }
  }
}

// Adds the first `count` lanes to `sums`, `stride` apart.
HWY_INLINE void AddLanes(Vec x, double* sums, int64_t stride, int64_t count) {
  if (stride == 1 && count == kLanes) {
    const hn::Repartition<double, Tag> doubles;
    double* upper = sums + kLanes / 2;
    hn::StoreU(hn::Add(hn::LoadU(doubles, sums), hn::PromoteLowerTo(doubles, x)), doubles, sums);
    hn::StoreU(hn::Add(hn::LoadU(doubles, upper), hn::PromoteUpperTo(doubles, x)), doubles, upper);
    return;
  }
  HWY_ALIGN std::array<float, kLanes> lanes;
  hn::Store(x, kTag, lanes.data());
  for (int64_t i = 0; i < count; ++i) sums[i * stride] += lanes[i];
}

void AccumulateTile(const TileValue& x, const TileArray& array, const Tile& tile) {
  auto* sums = static_cast<double*>(array.data);
  if (array.column == 0) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      sums[row * array.row] += hn::GetLane(RowSum(x, row, tile.columns));
    }
    return;
  }
  const int64_t rows_per_sum = array.row == 0 ? tile.rows : 1;
  for (int64_t row = 0; row < tile.rows; row += rows_per_sum) {
    for (int64_t i = 0; i < tile.columns; i += kLanes) {
      Vec sum = Read(x, row, i / kLanes);
      for (int64_t j = 1; j < rows_per_sum; ++j) sum = hn::Add(sum, Read(x, j, i / kLanes));
      AddLanes(sum, sums + row * array.row + i * array.column, array.column,
               std::min(kLanes, tile.columns - i));
    }
  }
}

HWY_INLINE TileValue Compute(const TileStep& step, const Tile& tile) {
  const auto& [opcode, args, constant] = step.instruction;
  const int64_t width = step.wide ? CeilDiv(tile.columns, kLanes) * kLanes : kLanes;
  Loop loop{tile.rows, width, tile.registers + step.offset, width, tile.registers};
  if (step.prefetch >= 0) {
    const TileArray& array = tile.arrays[step.prefetch];
    loop.upcoming = static_cast<const float*>(array.data) + tile.rows * tile.columns;
  }
  if (step.array >= 0 && IsDirect(tile.arrays[step.array], tile)) {
    loop.out = static_cast<float*>(tile.arrays[step.array].data);
    loop.out_row = tile.arrays[step.array].row;
  }
  const TileValue* values = tile.values;
  if (opcode == Opcode::kInput) {
    const TileArray& array = tile.arrays[args[0]];
    if (IsDirect(array, tile)) return {static_cast<const float*>(array.data), array.row, kLanes};
    if (array.row == 0) loop = {1, width, loop.out, 0, nullptr};
    LoadTile(array, loop, tile.columns);
  } else if (opcode == Opcode::kConstant) {
    hn::StoreU(Splat(constant), kTag, loop.out);
    loop.out_row = 0;
  } else if (IsRowReduction(opcode)) {
    ReduceRows(opcode, loop, values[args[0]], tile.columns);
  } else if (Arity(opcode) == 1) {
    ComputeUnary(opcode, loop, values[args[0]]);
  } else if (Arity(opcode) == 2) {
    ComputeBinary(opcode, loop, values[args[0]], values[args[1]]);
  } else {
    ComputeTernary(opcode, loop, values[args[0]], values[args[1]], values[args[2]]);
  }
  return {loop.out, loop.out_row, step.wide ? kLanes : 0};
}

void RunTile(absl::Span<const TileStep> steps, const Tile& tile) {
  for (const TileStep& step : steps) {
    if (step.kind == TileStep::Kind::kCompute) {
      tile.values[step.value] = Compute(step, tile);
      continue;
    }
    const TileValue& value = tile.values[step.instruction.args[0]];
    const TileArray& array = tile.arrays[step.array];
    if (step.kind == TileStep::Kind::kAccumulate) {
      AccumulateTile(value, array, tile);
    } else if (value.data != array.data) {
      StoreTile(value, array, tile);
    }
  }
}

}  // namespace

TileRoutines TileRoutinesOfTarget() { return {{HWY_TARGET, kLanes}, RunTile}; }

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(TileRoutinesOfTarget);

TileRoutines ChooseTileRoutines() { return HWY_DYNAMIC_DISPATCH(TileRoutinesOfTarget)(); }

}  // namespace isotrace::kernels
#endif
