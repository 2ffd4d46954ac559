// Between a tensor and its bytes in a file.
#ifndef ISOTRACE_FORMATS_IO_STORED_TENSOR_H_
#define ISOTRACE_FORMATS_IO_STORED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "isotrace/formats/io/file.h"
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

// Shares the memory if the elements are in row-major order and aligned, and copies them otherwise.
// `first` is the element at the offset, and strides may be negative. `what` is for messages.
Tensor ShareOrCopy(std::string_view what, const Type& type, const Layout& layout,
                   std::shared_ptr<const void> first);

// The same for elements in `storage`. Throws if they lie outside it.
Tensor ReadTensor(std::string_view what, DType dtype, const Layout& layout,
                  const MappedFile& storage);

// Throws if the tensor has no data, or is being traced.
void RequirePlainData(std::string_view what, const Tensor& tensor, std::string_view verb = "save");

// The data of a tensor that is to be saved. Throws too if it could not be read back.
std::string_view BytesOf(std::string_view what, const Tensor& tensor);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_STORED_TENSOR_H_
