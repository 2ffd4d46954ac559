#include "isotrace/runtime/execute/output_buffers.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "isotrace/ir/error.h"

namespace isotrace::runtime {

void OutputBuffers::CheckApart(absl::Span<const Tensor> inputs) const {
  struct Extent {
    uintptr_t begin, end;
    bool written;
  };
  absl::InlinedVector<Extent, 8> extents;
  const auto add = [&](const void* data, size_t bytes, bool written) {
    const auto begin = std::bit_cast<uintptr_t>(data);
    if (data == nullptr || bytes == 0) return;
    extents.push_back({begin, begin + std::min(bytes, UINTPTR_MAX - begin), written});
  };
  for (const absl::Span<std::byte> buffer : buffers_) add(buffer.data(), buffer.size(), true);
  for (const Tensor& input : inputs) {
    if (input.has_data()) add(input.data(), ByteCount(input.Peek().type()), false);
  }
  std::ranges::sort(extents, {}, &Extent::begin);
  uintptr_t end_of_any = 0, end_of_written = 0;
  for (const auto& [begin, end, written] : extents) {
    if (begin < (written ? end_of_any : end_of_written)) {
      Fail("an output buffer overlaps an input or another buffer");
    }
    end_of_any = std::max(end_of_any, end);
    if (written) end_of_written = end;
  }
}

Tensor OutputBuffers::View(size_t result, const Type& type) const {
  const absl::Span<std::byte> buffer = buffers_[result];
  if (ByteCount(type) > buffer.size()) {
    Fail("result ", result, " is ", type, " and needs ", ByteCount(type),
         " bytes, but its buffer has ", buffer.size());
  }
  return Tensor::Borrow(type.dtype(), type.shape(), buffer.data());
}

Tensor OutputBuffers::Fill(size_t result, const Tensor& value) const {
  if (!value.type().is_tensor() ||
      (value.IsBorrowed() && value.data() == buffers_[result].data())) {
    return value;
  }
  if (!value.has_data() || value.handle() != nullptr) {
    Fail("result ", result, " is fake or is being traced, so it cannot go into a buffer; use Run");
  }
  Tensor view = View(result, value.type());
  std::memcpy(view.mutable_data(), value.data(), ByteCount(value.type()));
  return view;
}

}  // namespace isotrace::runtime
