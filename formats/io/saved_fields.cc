#include "isotrace/formats/io/saved_fields.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "isotrace/ir/base/limits.h"

namespace isotrace::formats {

std::string_view RawHeader(std::string_view file) {
  uint64_t length = 0;
  if (file.size() <= sizeof(length) || file[sizeof(length)] != '{') return {};
  std::memcpy(&length, file.data(), sizeof(length));
  return file.substr(0, sizeof(length) + std::min<uint64_t>(length, limits::kHeaderBytes.most));
}

// No string in the header can hold the opening, since its quotes would be escaped.
std::optional<std::string_view> FindRawField(std::string_view header, std::string_view field) {
  const std::string opening = absl::StrCat("\"", field, "\":\"");
  const size_t start = header.find(opening);
  if (start == std::string_view::npos) return std::nullopt;
  header.remove_prefix(start + opening.size());
  const size_t end = header.find('"');
  if (end == std::string_view::npos) return std::nullopt;
  return header.substr(0, end);
}

bool IsSavedProgram(std::string_view file) {
  const std::string_view header = RawHeader(file);
  return FindRawField(header, kDataChecksumField) || FindRawField(header, kVersionField);
}

}  // namespace isotrace::formats
