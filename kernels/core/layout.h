// Where the elements of a strided array are, and how to walk several such arrays together.
#ifndef ISOTRACE_KERNELS_CORE_LAYOUT_H_
#define ISOTRACE_KERNELS_CORE_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "isotrace/kernels/core/buffer.h"

namespace isotrace::kernels {

// It stops at INT64_MAX, which a window's volume or a count of operations can exceed.
int64_t Product(const Extents& sizes);

// Strides count elements and are never negative. A stride of 0 repeats an element.
struct Layout {
  Extents sizes;
  Extents strides;

  // Row-major.
  static Layout Dense(const Extents& sizes);
  // Without gaps, with the dimensions in `order` from outermost to innermost.
  static Layout Dense(const Extents& sizes, const Extents& order);

  size_t rank() const { return sizes.size(); }
  int64_t numel() const { return Product(sizes); }

  // Whether both put every element in the same place. The sizes must be equal.
  bool SameAs(const Layout& other) const;
  bool IsRowMajor() const { return SameAs(Dense(sizes)); }
  // Row-major after some permutation.
  bool IsCompact() const { return SameAs(Dense(sizes, Order())); }

  // Whether some element stands in several positions.
  bool Repeats() const;
  // Not counting those that a stride of 0 repeats.
  int64_t DistinctElements() const;
  // The dimensions from outermost to innermost. Those of size 1 or stride 0 keep their place.
  Extents Order() const;

  Layout Permuted(const Extents& order) const;
  // By ATen's broadcasting rule, which `target` must satisfy.
  Layout BroadcastTo(const Extents& target) const;
  // This matrix, or batch of them, broadcast to the batch sizes of `target`.
  Layout InBatchOf(Extents target) const;
  // Empty if no strides give the same elements in that shape.
  std::optional<Layout> Reshaped(const Extents& target) const;
};

// f32 elements at `data[i * row + j * column]`.
struct StridedMatrix {
  const float* data;
  int64_t row;
  int64_t column;

  StridedMatrix At(int64_t i, int64_t j) const {
    return {data + i * row + j * column, row, column};
  }
  StridedMatrix Transposed() const { return {data, column, row}; }
};

// Nested loops over several arrays of one shape, outermost first.
struct LoopNest {
  Extents sizes;
  std::vector<Extents> strides;  // Of each array.

  void Permute(const Extents& order);
  // Drops loops of size 1 and merges neighbours that all arrays step through evenly, except for
  // the last `fixed` loops. Then adds outer loops of size 1 until there are `min_rank`.
  void Simplify(size_t min_rank, size_t fixed = 0);
};

// The offset of the `index`th position, in row-major order, of the first `rank` dimensions.
inline int64_t OffsetOf(int64_t index, const Extents& sizes, const Extents& strides, size_t rank) {
  int64_t offset = 0;
  for (; rank > 1 && index != 0; --rank) {
    offset += index % sizes[rank - 1] * strides[rank - 1];
    index /= sizes[rank - 1];
  }
  return rank == 0 ? 0 : offset + index * strides[0];
}

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_CORE_LAYOUT_H_
