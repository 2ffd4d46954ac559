#include "isotrace/formats/safetensors.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isotrace/formats/file.h"
#include "isotrace/formats/safetensors_header.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

using formats::Quoted;
using Entry = formats::SafetensorsIndex::Entry;

absl::Status WithPath(const std::string& path, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(path, ": ", status.message()));
}

Tensor ToTensor(const Entry& entry, const std::shared_ptr<const void>& mapping) {
  const auto is_bool = [](char byte) { return byte == 0 || byte == 1; };
  if (entry.dtype == DType::kBool && !std::ranges::all_of(entry.data, is_bool)) {
    Fail("tensor ", Quoted(entry.name), " is bool, but has a byte other than 0 and 1");
  }
  const char* const data = entry.data.data();
  if (reinterpret_cast<uintptr_t>(data) % ByteSize(entry.dtype) == 0) {
    return Tensor::FromMemory(entry.dtype, entry.sizes, {mapping, data});
  }
  Tensor copy = Tensor::Uninitialized(Type(entry.dtype, entry.sizes));
  std::ranges::copy(entry.data, static_cast<char*>(copy.mutable_data()));
  return copy;
}

Entry ToEntry(const std::string& name, const Tensor& tensor) {
  if (!tensor.type().is_tensor() || !tensor.has_data()) {
    Fail("tensor ", Quoted(name), " has no data to save");
  }
  if (tensor.handle() != nullptr) {
    Fail("tensor ", Quoted(name), " belongs to a trace or a transform; save it from outside");
  }
  Entry entry = {.name = name, .dtype = tensor.dtype()};
  for (const SymInt& size : tensor.shape()) entry.sizes.push_back(size.value());
  entry.data = {static_cast<const char*>(tensor.data()),
                tensor.numel().value() * ByteSize(entry.dtype)};
  return entry;
}

}  // namespace

absl::StatusOr<Safetensors> LoadSafetensors(const std::string& path) {
  Safetensors content;
  const absl::Status status = Catch([&] {
    const formats::MappedFile file = formats::MapFile(path);
    formats::SafetensorsIndex index = formats::ParseSafetensors(file.bytes);
    content.metadata = std::move(index.metadata);
    for (const Entry& entry : index.entries)
      content.tensors[entry.name] = ToTensor(entry, file.owner);
  });
  if (!status.ok()) return WithPath(path, status);
  return content;
}

absl::Status SaveSafetensors(const std::string& path, const Safetensors& content) {
  const absl::Status status = Catch([&] {
    formats::SafetensorsIndex index = {.metadata = content.metadata};
    for (const auto& [name, tensor] : content.tensors)
      index.entries.push_back(ToEntry(name, tensor));
    // The format allows no padding. With the widest elements first, all are aligned without any.
    std::ranges::stable_sort(index.entries, std::greater(),
                             [](const Entry& entry) { return ByteSize(entry.dtype); });

    const std::string header = formats::SafetensorsHeader(index);
    std::vector<std::string_view> pieces = {header};
    for (const Entry& entry : index.entries) pieces.push_back(entry.data);
    formats::WriteAtomically(path, pieces);
  });
  return WithPath(path, status);
}

}  // namespace isotrace
