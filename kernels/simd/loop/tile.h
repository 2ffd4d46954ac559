// The vector routines behind a loop program. Each does one step for one cache-sized tile.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// What registers hold. Every other dtype computes in one of these, with 0 and 1 for a bool.
inline constexpr std::array kRegisterTypes = {DType::kFloat32, DType::kFloat64, DType::kInt32,
                                              DType::kInt64};

constexpr DType RegisterTypeOf(DType dtype) {
  if (dtype == DType::kFloat64 || dtype == DType::kInt64) return dtype;
  return IsInteger(dtype) ? DType::kInt32 : DType::kFloat32;
}

// What a total of values in such a register is gathered in.
constexpr DType AccumulatorTypeOf(DType type) {
  return IsFloating(type) ? DType::kFloat64 : DType::kInt64;
}

// Totals of rows up to this long are taken a vector of rows at a time.
inline constexpr int64_t kShortColumns = 128;

// Where a tile's elements are, in a register or in an array. A register's rows are padded to whole
// vectors, and its `step` is 1. Or it is 0, for a value that is constant along a row and takes one
// splatted vector for it. With a `row` of 0 too, one loop serves every kind of broadcast.
struct TileView {
  void* data;
  int64_t row;   // Elements from one row to the next.
  int64_t step;  // Elements from one column to the next.
};

// The dimension of a table that an index moves along.
struct IndexedDim {
  bool operator==(const IndexedDim&) const = default;

  // Throws for an index outside [0, size).
  int64_t OffsetOf(int64_t index) const {
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) Refuse(index, dim, size);
    return index * stride;
  }
  [[noreturn]] static void Refuse(int64_t index, int64_t dim, int64_t size);

  int64_t dim = 0;  // For messages.
  int64_t size = 0;
  int64_t stride = 0;
};

struct TileLoop {
  int64_t rows;
  int64_t columns;
  int64_t width;  // Of a register that is written: the columns and their padding.
  TileView out;
  // Memory to fetch meanwhile, an element for each one computed, so that waiting for the next tile
  // overlaps with arithmetic.
  const void* upcoming = nullptr;
  const IndexedDim* indexed = nullptr;  // For a gather or a scatter.
};

using TileRoutine = void (*)(const TileLoop& loop, const TileView* arguments);

// A routine for each dtype, or null.
class TypedRoutines {
 public:
  TileRoutine& operator[](DType dtype) { return routines_[static_cast<size_t>(dtype)]; }
  TileRoutine operator[](DType dtype) const { return routines_[static_cast<size_t>(dtype)]; }

 private:
  std::array<TileRoutine, static_cast<size_t>(DType::kFloat64) + 1> routines_ = {};
};

// Its arguments and its result all have one register type.
struct Instruction {
  // That of the op that it carries out, and then each of the op's strings and integers after a
  // colon.
  std::string_view name;
  // Rough cycles for one element, to choose the number of threads.
  double cycles = 0;
  // The result is 0, 1 or an argument, and so needs no rounding to a narrow dtype.
  bool exact = false;
  // For a reduction they give each row's result, as a value that is constant along the row.
  TypedRoutines routines;
  // The rest is only for a reduction. These give one row, of each column's result.
  TypedRoutines down_columns;
  // These combine a tile into an array of accumulators.
  TypedRoutines accumulate;
  // These combine it into a table of its own type, at the i64 indices of a second argument.
  TypedRoutines scatter;
  double identity = 0;

  bool reduces() const { return accumulate[DType::kFloat32] != nullptr; }
};

// What moves values between arrays, registers and dtypes. All convert as ATen's `to` does.
struct Transfers {
  TargetInfo target;
  // Registers hold u8, and there are only loads, stores and roundings of u8 and bool.
  bool in_bytes = false;
  // Between an array of that dtype and its register type. A load pads with zeros.
  TypedRoutines load;
  TypedRoutines store;
  // From narrow integers straight to f32.
  TypedRoutines load_real;
  // The same, for a table and i64 indices, which are the second argument.
  TypedRoutines gather;
  TypedRoutines scatter;
  // Gives as i64 the addresses of a view of bytes.
  TileRoutine position = nullptr;
  // Rounds or wraps a register to what that dtype can hold.
  TypedRoutines round;
  // From one register type to another, by the position of the first in kRegisterTypes.
  std::array<TypedRoutines, kRegisterTypes.size()> convert;

  DType RegisterOf(DType dtype) const { return in_bytes ? DType::kUInt8 : RegisterTypeOf(dtype); }
  // The elements of that size in a vector.
  int64_t LanesOf(int64_t bytes) const { return target.lanes * (in_bytes ? 1 : 4) / bytes; }
  TileRoutine Conversion(DType from, DType to) const;
};

// For the instruction set in use. They live forever.
absl::Span<const Instruction> Instructions();
const Transfers& ChooseTransfers(bool in_bytes);

// Null if there is none.
const Instruction* FindInstruction(std::string_view name);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_
