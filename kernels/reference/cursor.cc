#include "isotrace/kernels/reference/cursor.h"

#include <iterator>

namespace isotrace::reference {

Extents DenseStrides(const Extents& sizes) {
  Extents strides(sizes.size(), 1);
  for (int64_t dim = std::ssize(sizes) - 1; dim > 0; --dim) {
    strides[dim - 1] = strides[dim] * sizes[dim];
  }
  return strides;
}

Extents BroadcastStrides(const Extents& sizes, int64_t rank) {
  Extents strides(rank, 0);
  int64_t stride = 1;
  for (int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    --rank;
    if (sizes[dim] != 1) strides[rank] = stride;
    stride *= sizes[dim];
  }
  return strides;
}

Axis::Axis(const Extents& sizes, int64_t dim) {
  if (dim < 0) dim += std::ssize(sizes);
  for (int64_t other = 0; other < std::ssize(sizes); ++other) {
    (other < dim ? outer : other == dim ? size : inner) *= sizes[other];
  }
}

}  // namespace isotrace::reference
