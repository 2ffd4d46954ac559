// Between a tensor and its bytes in a file.
#ifndef ISOTRACE_FORMATS_STORED_TENSOR_H_
#define ISOTRACE_FORMATS_STORED_TENSOR_H_

#include <cstdint>
#include <string_view>

#include "isotrace/formats/file.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::formats {

// Where a tensor's elements are in a storage. Strides and the offset count elements.
struct Layout {
  static Layout RowMajor(Dims sizes);

  // The fewest dimensions that visit the same places in the same order.
  Layout Coalesced() const;
  bool IsRowMajor() const;
  // One past the last place, or 0 if there are no elements. Throws on overflow or a negative
  // number.
  int64_t End() const;

  friend bool operator==(const Layout&, const Layout&) = default;

  Dims sizes, strides;
  int64_t offset = 0;
};

// Shares `storage` if the elements are in row-major order and aligned, and copies them otherwise.
// Throws if they lie outside it. `what` names the tensor in messages.
Tensor ReadTensor(std::string_view what, DType dtype, const Layout& layout,
                  const MappedFile& storage);

// The data of a tensor that is to be saved. Throws if it has none, or is being traced.
std::string_view BytesOf(std::string_view what, const Tensor& tensor);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_STORED_TENSOR_H_
