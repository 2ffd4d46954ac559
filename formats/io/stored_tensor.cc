#include "isotrace/formats/io/stored_tensor.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::formats {
namespace {

// Copies the elements of dimensions `dim` and up, and returns the end of what it wrote.
char* Gather(const Layout& layout, size_t dim, ptrdiff_t width, const char* from, char* to) {
  if (dim == layout.sizes.size()) return std::copy_n(from, width, to);
  if (dim + 1 == layout.sizes.size() && layout.strides[dim] == 1) {
    return std::copy_n(from, layout.sizes[dim] * width, to);
  }
  for (int64_t i = 0; i < layout.sizes[dim]; ++i) {
    if (dim == 0 && i % 1024 == 0) ThrowIfStopped();
    to = Gather(layout, dim + 1, width, from + i * layout.strides[dim] * width, to);
  }
  return to;
}

void CheckBools(std::string_view what, const Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  const auto* const first = static_cast<const uint8_t*>(tensor.data());
  if (std::any_of(first, first + ByteCount(tensor.type()), [](uint8_t byte) { return byte > 1; })) {
    Fail(what, " is bool, but has a byte other than 0 and 1");
  }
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

Tensor ShareOrCopy(std::string_view what, const Type& type, const Layout& layout,
                   std::shared_ptr<const void> first) {
  const size_t width = ByteSize(type.dtype()), alignment = ByteSize(RealDType(type.dtype()));
  Tensor tensor;
  if (layout.IsRowMajor() && reinterpret_cast<uintptr_t>(first.get()) % alignment == 0) {
    tensor = Tensor::FromMemory(type.dtype(), type.shape(), std::move(first));
  } else {
    tensor = Tensor::Uninitialized(type);
    Gather(layout.Coalesced(), 0, static_cast<ptrdiff_t>(width),
           static_cast<const char*>(first.get()), static_cast<char*>(tensor.mutable_data()));
  }
  CheckBools(what, tensor);
  return tensor;
}

Tensor ReadTensor(std::string_view what, DType dtype, const Layout& layout,
                  const MappedFile& storage) {
  const size_t width = ByteSize(dtype);
  const Type type(dtype, Shape(layout.sizes.begin(), layout.sizes.end()));
  const absl::StatusOr<int64_t> needed = Catch([&] {
    Layout::RowMajor(layout.sizes).End();
    const int64_t bytes = (SymInt(layout.End()) * width).value();
    ByteCount(type);
    return bytes;
  });
  if (!needed.ok()) {
    FailWith(needed.status().code(), what, " cannot be ", type, ": ", needed.status().message());
  }
  if (std::cmp_greater(*needed, storage.bytes.size())) {
    FailWith(absl::StatusCode::kDataLoss, what, " is ", type, " and needs ", *needed,
             " bytes, but has ", storage.bytes.size());
  }
  if (*needed == 0) return Tensor::Uninitialized(type);
  return ShareOrCopy(what, type, layout,
                     {storage.owner, storage.bytes.data() + layout.offset * width});
}

void RequirePlainData(std::string_view what, const Tensor& tensor, std::string_view verb) {
  if (!tensor.type().is_tensor() || !tensor.has_data()) Fail(what, " has no data to ", verb);
  if (tensor.handle() != nullptr) {
    Fail(what, " belongs to a trace or a transform; ", verb, " it from outside");
  }
}

std::string_view BytesOf(std::string_view what, const Tensor& tensor) {
  RequirePlainData(what, tensor);
  CheckBools(what, tensor);
  return {static_cast<const char*>(tensor.data()), ByteCount(tensor.type())};
}

}  // namespace isotrace::formats
