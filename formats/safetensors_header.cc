#include "isotrace/formats/safetensors_header.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/foreign_file.h"
#include "isotrace/formats/saved_fields.h"
#include "isotrace/formats/text.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/limits.h"
#include "isotrace/ir/type.h"
#include "nlohmann/json.hpp"

namespace isotrace::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

using Json = nlohmann::json;

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr char kMetadataKey[] = "__metadata__";

constexpr std::pair<std::string_view, DType> kDTypes[] = {
    {"BOOL", DType::kBool},   {"U8", DType::kUInt8},      {"I8", DType::kInt8},
    {"I16", DType::kInt16},   {"I32", DType::kInt32},     {"I64", DType::kInt64},
    {"F16", DType::kFloat16}, {"BF16", DType::kBFloat16}, {"F32", DType::kFloat32},
    {"F64", DType::kFloat64},
};

template <typename... Parts>
[[noreturn]] void FailCutOff(const Parts&... parts) {
  FailWith(absl::StatusCode::kDataLoss, "the file is cut off: ", parts...);
}

// Finds what Json::parse would let through: a key that hides an earlier one, and deep nesting.
// The parser's callback could too, but it takes time quadratic in the number of tensors.
class HeaderChecker final : public nlohmann::json_sax<Json> {
 public:
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }
  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) Fail("the header has the key ", Quoted(name), " twice");
    return true;
  }
  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    Fail("the header is not valid JSON, at its byte ", position);
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(Json::binary_t&) override { return true; }

 private:
  bool Enter() {
    limits::kJsonDepth.Check(keys_.size() + 1);
    keys_.emplace_back();
    return true;
  }
  bool Leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

std::map<std::string, std::string> ParseMetadata(const Json& fields) {
  if (fields.is_null()) return {};
  if (!fields.is_object() || !std::ranges::all_of(fields, &Json::is_string)) {
    Fail(kMetadataKey, " must map strings to strings");
  }
  return fields.get<std::map<std::string, std::string>>();
}

// Reads the header's entry for one tensor.
class EntryParser {
 public:
  EntryParser(const std::string& name, const Json& fields) : name_(name), fields_(fields) {}

  SafetensorsIndex::Entry Parse(std::string_view data) const {
    const DType dtype = ParseDType();
    std::vector<int64_t> sizes = Counts("shape");
    const std::vector<int64_t> offsets = Counts("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      Refuse("needs data_offsets that are a start and an end");
    }
    const int64_t bytes = offsets[1] - offsets[0];
    if (const int64_t needed = ByteCount(dtype, sizes); needed != bytes) {
      Refuse("is ", dtype, "[", absl::StrJoin(sizes, ", "), "] and needs ", needed,
             " bytes, but has ", bytes);
    }
    if (std::cmp_greater(offsets[1], data.size())) {
      FailCutOff("tensor ", Quoted(name_), " ends at byte ", offsets[1], " of the data, which has ",
                 data.size());
    }
    return {name_, dtype, std::move(sizes), data.substr(offsets[0], bytes)};
  }

 private:
  template <typename... Parts>
  [[noreturn]] void Refuse(const Parts&... parts) const {
    Fail("tensor ", Quoted(name_), " ", parts...);
  }

  const Json& Field(const char* key) const {
    const auto found = fields_.find(key);
    if (found == fields_.end()) Refuse("has no ", key);
    return *found;
  }

  DType ParseDType() const {
    const auto* const name = Field("dtype").get_ptr<const std::string*>();
    if (name == nullptr) Refuse("needs a string as its dtype");
    for (const auto& [known, dtype] : kDTypes) {
      if (known == *name) return dtype;
    }
    Refuse("has the unsupported dtype ", Quoted(*name));
  }

  std::vector<int64_t> Counts(const char* key) const {
    const auto is_count = [](const Json& value) {
      return value.is_number_unsigned() && std::in_range<int64_t>(value.get<uint64_t>());
    };
    const Json& list = Field(key);
    if (!list.is_array() || !std::ranges::all_of(list, is_count)) {
      Refuse("needs a list of integers from 0 to 2^63 - 1 as its ", key);
    }
    return list.get<std::vector<int64_t>>();
  }

  int64_t ByteCount(DType dtype, const std::vector<int64_t>& sizes) const {
    try {
      limits::kRank.Check(sizes.size());
      return static_cast<int64_t>(isotrace::ByteCount(Type(dtype, sizes)));
    } catch (const Error& error) {
      FailWith(error.status().code(), "tensor ", Quoted(name_), ": ", error.status().message());
    }
  }

  const std::string& name_;
  const Json& fields_;
};

void SortAndCheckTiling(std::vector<SafetensorsIndex::Entry>& entries, std::string_view data) {
  std::ranges::sort(entries, {}, [](const SafetensorsIndex::Entry& entry) {
    return std::pair(entry.data.data(), entry.data.size());
  });
  const char* end = data.data();
  for (const SafetensorsIndex::Entry& entry : entries) {
    if (entry.data.data() < end) Fail("tensor ", Quoted(entry.name), " overlaps another");
    if (entry.data.data() > end) Fail("there is a gap before tensor ", Quoted(entry.name));
    end += entry.data.size();
  }
  if (const ptrdiff_t rest = data.data() + data.size() - end; rest != 0) {
    FailWith(absl::StatusCode::kDataLoss, "there are ", rest, " stray bytes after the last tensor");
  }
}

std::string Dump(const Json& json, int indent) {
  try {
    return json.dump(indent);
  } catch (const Json::type_error&) {
    Fail("names and metadata must be valid UTF-8");
  }
}

}  // namespace

std::string_view SafetensorsHeaderText(std::string_view file, std::string_view expected) {
  uint64_t length = 0;
  if (!file.empty()) std::memcpy(&length, file.data(), std::min(file.size(), kLengthBytes));
  const bool has_text = file.size() > kLengthBytes;
  const bool plausible =
      std::in_range<uint32_t>(length) && (!has_text || file[kLengthBytes] == '{');
  if (!plausible || !has_text) {
    const std::optional<std::string_view> kind = DescribeForeignFile(file);
    if (kind && !IsSavedProgram(file)) Fail("not ", expected, ": it is ", *kind);
    if (!plausible) Fail("not ", expected, ": it starts with ", Quoted(file.substr(0, 16)));
  }
  if (has_text) limits::kHeaderBytes.Check(length);
  if (!has_text || length > file.size() - kLengthBytes) {
    FailCutOff("it ends within its header, after ", file.size(), " bytes");
  }
  return file.substr(kLengthBytes, length);
}

SafetensorsIndex ParseSafetensors(std::string_view file) {
  const std::string_view text = SafetensorsHeaderText(file, "a safetensors file");
  const std::string_view data = file.substr(kLengthBytes + text.size());
  // The parser would take a NUL for the end of the text, and let anything follow it.
  if (const size_t nul = text.find('\0'); nul != std::string_view::npos) {
    Fail("the header is not valid JSON, at its byte ", nul + 1);
  }
  HeaderChecker checker;
  Json::sax_parse(text, &checker);

  // It is an object, since the text starts with a brace.
  const Json header = Json::parse(text);
  SafetensorsIndex index;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) {
      index.metadata = ParseMetadata(fields);
    } else {
      index.entries.push_back(EntryParser(name, fields).Parse(data));
    }
  }
  SortAndCheckTiling(index.entries, data);
  return index;
}

std::string SafetensorsHeader(const SafetensorsIndex& index) {
  Json header = Json::object();
  if (!index.metadata.empty()) header[kMetadataKey] = index.metadata;
  size_t offset = 0;
  for (const SafetensorsIndex::Entry& entry : index.entries) {
    if (entry.name == kMetadataKey) Fail("the name ", kMetadataKey, " is reserved");
    Json& fields = header[entry.name];
    fields["dtype"] =
        std::ranges::find(kDTypes, entry.dtype, [](auto& row) { return row.second; })->first;
    fields["shape"] = entry.sizes;
    fields["data_offsets"] = std::vector{offset, offset + entry.data.size()};
    offset += entry.data.size();
  }

  std::string text = Dump(header, -1);
  text.append(-(kLengthBytes + text.size()) % 64, ' ');
  const uint64_t length = text.size();
  limits::kHeaderBytes.Check(length);
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

std::string ShardIndexText(const std::map<std::string, std::string>& shards, size_t total_bytes) {
  Json index;
  index["metadata"]["total_size"] = total_bytes;
  index["weight_map"] = shards;
  return Dump(index, 2) + "\n";
}

}  // namespace isotrace::formats
