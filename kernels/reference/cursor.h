// Index arithmetic. It shares nothing with the fast kernels, so that they cannot share a mistake.
#ifndef ISOTRACE_KERNELS_REFERENCE_CURSOR_H_
#define ISOTRACE_KERNELS_REFERENCE_CURSOR_H_

#include <cstdint>
#include <utility>

#include "isotrace/kernels/core/buffer.h"

namespace isotrace::reference {

Extents DenseStrides(const Extents& sizes);
// The strides that repeat a dense array of `sizes` over a shape of `rank` that it broadcasts to.
Extents BroadcastStrides(const Extents& sizes, int64_t rank);

// Walks the positions of `sizes` in row-major order, and gives each one's offset under `strides`.
class Cursor {
 public:
  Cursor() = default;
  Cursor(const Extents& sizes, Extents strides, int64_t start = 0)
      : sizes_(sizes), strides_(std::move(strides)), position_(sizes.size(), 0), offset_(start) {}

  const Extents& position() const { return position_; }

  // Returns the offset of this position, and moves to the next.
  int64_t Next() {
    const int64_t offset = offset_;
    for (size_t dim = sizes_.size(); dim-- > 0;) {
      offset_ += strides_[dim];
      if (++position_[dim] < sizes_[dim]) break;
      offset_ -= strides_[dim] * sizes_[dim];
      position_[dim] = 0;
    }
    return offset;
  }

 private:
  Extents sizes_;
  Extents strides_;
  Extents position_;
  int64_t offset_ = 0;
};

// A shape seen as [outer, size, inner] around the dimension `dim`, which may be negative.
struct Axis {
  Axis(const Extents& sizes, int64_t dim);

  int64_t Offset(int64_t before, int64_t index, int64_t after) const {
    return (before * size + index) * inner + after;
  }

  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_CURSOR_H_
