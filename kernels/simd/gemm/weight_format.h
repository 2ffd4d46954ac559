// What a matrix product needs to know of constant weights that take fewer bits than f32.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_WEIGHT_FORMAT_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_WEIGHT_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/simd/gemm/panel.h"

namespace isotrace::kernels {

// Rows that share their scales. Fewer follow the weights more closely, and cost more memory.
inline constexpr int64_t kGroupRows = 32;
// Up to this many rows of a, weights are unpacked in registers. For more, they are unpacked once.
inline constexpr int64_t kFewRows = 3;

// A group of integers is a row of scales, perhaps a row of f32 zero points, and rows of 32-bit
// words. A word has a byte for each of 4 rows of its column, and with 4 bits the high halves of
// those bytes hold the next 4. A weight is (its unsigned field - offset() - zero point) * scale.
struct IntegerLayout {
  friend bool operator==(const IntegerLayout&, const IntegerLayout&) = default;

  constexpr int offset() const { return 1 << (bits - 1); }
  // Where a row's field begins in its word.
  constexpr int BitOf(int64_t row) const {
    return static_cast<int>((row & 3) * 8 + (bits == 4 ? row & 4 : 0));
  }
  // For each column, before its words.
  constexpr int64_t header_bytes() const {
    return (has_f32_scales ? 4 : 2) + (has_zero_points ? 4 : 0);
  }

  int bits = 0;
  bool has_f32_scales = false;  // Otherwise they are bf16.
  bool has_zero_points = false;
};

// A packed matrix is a row of panels that all have the full width, and a panel is a column of
// groups. A format says how it holds a group: kGroupRows rows of a panel, with zeros as padding.
struct WeightFormat {
  // `k` is a multiple of kGroupRows, and `column` of the width.
  int64_t OffsetOf(int64_t depth, int64_t k, int64_t column) const {
    return (column / width * CeilDiv(depth, kGroupRows) + k / kGroupRows) * group_bytes;
  }
  int64_t BytesOf(int64_t depth, int64_t columns) const {
    return OffsetOf(depth, 0, RoundUp(columns, width));
  }

  std::string_view name;
  // The dtype whose values it holds exactly. One that quantises has none.
  std::optional<DType> holds;
  int64_t width;
  int64_t group_bytes;

  // From dense rows.
  void (*pack)(const float* rows, std::byte* group);
  // To dense rows. Here and below, `groups` points into one panel.
  void (*unpack)(const std::byte* groups, int64_t depth, float* rows);
  // Takes the place of the product's b, for at most kFewRows rows. It leaves out the finish.
  void (*multiply)(const PanelProduct& product, const std::byte* groups);

  // Its `bits` are 0 unless the format holds integers.
  IntegerLayout integers = {};
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_WEIGHT_FORMAT_H_
