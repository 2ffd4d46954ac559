#include "isotrace/formats/stored_tensor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "isotrace/ir/error.h"

namespace isotrace::formats {
namespace {

// Copies the elements of dimensions `dim` and up, and returns the end of what it wrote.
char* Gather(const Layout& layout, size_t dim, size_t width, const char* from, char* to) {
  if (dim == layout.sizes.size()) return std::copy_n(from, width, to);
  if (dim + 1 == layout.sizes.size() && layout.strides[dim] == 1) {
    return std::copy_n(from, layout.sizes[dim] * width, to);
  }
  for (int64_t i = 0; i < layout.sizes[dim]; ++i) {
    to = Gather(layout, dim + 1, width, from + i * layout.strides[dim] * width, to);
  }
  return to;
}

}  // namespace

// SymInt's arithmetic throws on overflow.

Layout Layout::RowMajor(Dims sizes) {
  Layout layout = {.sizes = std::move(sizes)};
  layout.strides.resize(layout.sizes.size());
  SymInt stride = 1;
  for (size_t dim = layout.sizes.size(); dim-- > 0;) {
    layout.strides[dim] = stride.value();
    stride *= std::max<int64_t>(layout.sizes[dim], 1);
  }
  return layout;
}

Layout Layout::Coalesced() const {
  Layout result = {.offset = offset};
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1) continue;
    if (!result.sizes.empty() && (SymInt(sizes[dim]) * strides[dim]).Is(result.strides.back())) {
      result.sizes.back() = (SymInt(result.sizes.back()) * sizes[dim]).value();
      result.strides.back() = strides[dim];
    } else {
      result.sizes.push_back(sizes[dim]);
      result.strides.push_back(strides[dim]);
    }
  }
  return result;
}

bool Layout::IsRowMajor() const {
  const Dims steps = Coalesced().strides;
  return steps.empty() || steps == Dims{1} || std::ranges::count(sizes, 0) > 0;
}

int64_t Layout::End() const {
  SymInt last = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] < 0 || strides[dim] < 0) Fail("a size or a stride is negative");
    last += SymInt(sizes[dim] - 1) * strides[dim];
  }
  if (offset < 0) Fail("an offset is negative");
  return std::ranges::count(sizes, 0) > 0 ? 0 : (last + 1).value();
}

Tensor ReadTensor(std::string_view what, DType dtype, const Layout& layout,
                  const MappedFile& storage) {
  const size_t width = ByteSize(dtype);
  const Type type(dtype, Shape(layout.sizes.begin(), layout.sizes.end()));
  const absl::StatusOr<int64_t> needed = Catch([&] {
    Layout::RowMajor(layout.sizes).End();
    return (SymInt(layout.End()) * width).value();
  });
  if (!needed.ok()) Fail(what, " cannot be ", type, ": ", needed.status().message());
  if (std::cmp_greater(*needed, storage.bytes.size())) {
    FailWith(absl::StatusCode::kDataLoss, what, " is ", type, " and needs ", *needed,
             " bytes, but has ", storage.bytes.size());
  }
  if (*needed == 0) return Tensor::Uninitialized(type);

  const char* const first = storage.bytes.data() + layout.offset * width;
  Tensor tensor;
  if (layout.IsRowMajor() && reinterpret_cast<uintptr_t>(first) % width == 0) {
    tensor = Tensor::FromMemory(dtype, type.shape(), {storage.owner, first});
  } else {
    tensor = Tensor::Uninitialized(type);
    Gather(layout.Coalesced(), 0, width, first, static_cast<char*>(tensor.mutable_data()));
  }
  const auto is_bool = [](char byte) { return byte == 0 || byte == 1; };
  if (dtype == DType::kBool && !std::ranges::all_of(BytesOf(what, tensor), is_bool)) {
    Fail(what, " is bool, but has a byte other than 0 and 1");
  }
  return tensor;
}

std::string_view BytesOf(std::string_view what, const Tensor& tensor) {
  if (!tensor.type().is_tensor() || !tensor.has_data()) Fail(what, " has no data to save");
  if (tensor.handle() != nullptr) {
    Fail(what, " belongs to a trace or a transform; save it from outside");
  }
  return {static_cast<const char*>(tensor.data()),
          tensor.numel().value() * ByteSize(tensor.dtype())};
}

}  // namespace isotrace::formats
