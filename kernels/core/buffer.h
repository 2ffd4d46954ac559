// What kernels compute on: typed memory that they do not own.
#ifndef ISOTRACE_KERNELS_CORE_BUFFER_H_
#define ISOTRACE_KERNELS_CORE_BUFFER_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "isotrace/ir/dtype.h"

namespace isotrace {

using Extents = absl::InlinedVector<int64_t, 6>;

// A dense row-major array. Kernels only read their inputs, although `data` is not const.
struct Buffer {
  DType dtype = DType::kFloat32;
  Extents sizes;
  void* data = nullptr;

  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  int64_t numel() const {
    int64_t count = 1;
    for (const int64_t size : sizes) count *= size;
    return count;
  }
  size_t bytes() const { return static_cast<size_t>(numel()) * ByteSize(dtype); }

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace isotrace

#endif  // ISOTRACE_KERNELS_CORE_BUFFER_H_
