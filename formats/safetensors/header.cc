#include "isotrace/formats/safetensors/header.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/io/foreign_file.h"
#include "isotrace/formats/io/json.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/type.h"

namespace isotrace::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr char kMetadataKey[] = "__metadata__";

constexpr std::pair<std::string_view, DType> kDTypes[] = {
    {"BOOL", DType::kBool},
    {"U8", DType::kUInt8},
    {"I8", DType::kInt8},
    {"I16", DType::kInt16},
    {"I32", DType::kInt32},
    {"I64", DType::kInt64},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBFloat16},
    {"F32", DType::kFloat32},
    {"F64", DType::kFloat64},
    {"C64", DType::kComplex64},
    {"U16", DType::kUInt16},
    {"U32", DType::kUInt32},
    {"U64", DType::kUInt64},
    {"F8_E4M3", DType::kFloat8E4M3FN},
    {"F8_E5M2", DType::kFloat8E5M2},
    {"F8_E4M3FNUZ", DType::kFloat8E4M3FNUZ},
    {"F8_E5M2FNUZ", DType::kFloat8E5M2FNUZ},
    {"F8_E8M0", DType::kFloat8E8M0FNU},
};

template <typename... Parts>
[[noreturn]] void FailCutOff(const Parts&... parts) {
  FailWith(absl::StatusCode::kDataLoss, "the file is cut off: ", parts...);
}

// Readers differ on which of two equal keys counts.
void CheckKeysDiffer(const Json& json) {
  if (!json.is_object()) return;
  std::set<std::string_view> keys;
  for (const Json& field : json.fields()) {
    if (!keys.insert(field.key()).second)
      Fail("the header has the key ", Quoted(field.key()), " twice");
    CheckKeysDiffer(field);
  }
}

std::map<std::string, std::string> ParseMetadata(const Json& json) {
  if (json.is_null()) return {};
  if (!json.is_object() || !std::ranges::all_of(json.fields(), &Json::is_string)) {
    Fail(kMetadataKey, " must map strings to strings");
  }
  std::map<std::string, std::string> metadata;
  for (const Json& field : json.fields()) metadata.emplace(field.key(), field.string());
  return metadata;
}

// Reads the header's entry for one tensor.
class EntryParser {
 public:
  explicit EntryParser(const Json& fields) : name_(fields.key()), fields_(fields) {}

  // With `skip`, a tensor of a dtype that we lack is noted as unsupported, and has an entry only
  // for its place.
  void AddTo(SafetensorsIndex& index, std::string_view data, bool skip) const {
    const std::optional<DType> known = ParseDType(skip);
    const DType dtype = known.value_or(DType::kUInt8);
    std::vector<int64_t> sizes = Counts("shape");
    const std::vector<int64_t> offsets = Counts("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      Refuse("needs data_offsets that are a start and an end");
    }
    const int64_t bytes = offsets[1] - offsets[0];
    if (!known) {
      index.unsupported.emplace(name_, Field("dtype").string());
    } else if (const int64_t needed = ByteCount(dtype, sizes); needed != bytes) {
      Refuse("is ", dtype, "[", absl::StrJoin(sizes, ", "), "] and needs ", needed,
             " bytes, but has ", bytes);
    }
    if (std::cmp_greater(offsets[1], data.size())) {
      FailCutOff("tensor ", Quoted(name_), " ends at byte ", offsets[1], " of the data, which has ",
                 data.size());
    }
    index.entries.push_back(
        {std::string(name_), dtype, std::move(sizes), data.substr(offsets[0], bytes)});
  }

 private:
  template <typename... Parts>
  [[noreturn]] void Refuse(const Parts&... parts) const {
    Fail("tensor ", Quoted(name_), " ", parts...);
  }

  const Json& Field(const char* key) const {
    const Json* const found = fields_.is_object() ? fields_.Find(key) : nullptr;
    if (found == nullptr) Refuse("has no ", key);
    return *found;
  }

  std::optional<DType> ParseDType(bool skip) const {
    if (!Field("dtype").is_string()) Refuse("needs a string as its dtype");
    const std::string_view name = Field("dtype").string();
    for (const auto& [known, dtype] : kDTypes) {
      if (known == name) return dtype;
    }
    if (!skip) Refuse("has the unsupported dtype ", Quoted(name));
    return std::nullopt;
  }

  std::vector<int64_t> Counts(const char* key) const {
    const auto is_count = [](const Json& value) {
      return value.is_integer() && value.integer() >= 0;
    };
    const Json& list = Field(key);
    if (!list.is_list() || !std::ranges::all_of(list.list(), is_count)) {
      Refuse("needs a list of integers from 0 to 2^63 - 1 as its ", key);
    }
    std::vector<int64_t> counts;
    for (const Json& count : list.list()) counts.push_back(count.integer());
    return counts;
  }

  int64_t ByteCount(DType dtype, const std::vector<int64_t>& sizes) const {
    try {
      limits::kRank.Check(sizes.size());
      return static_cast<int64_t>(isotrace::ByteCount(Type(dtype, sizes)));
    } catch (const Error& error) {
      FailWith(error.status().code(), "tensor ", Quoted(name_), ": ", error.status().message());
    }
  }

  std::string_view name_;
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

// The fields of an object whose values are all strings.
std::string StringFields(const std::map<std::string, std::string>& fields, std::string_view colon,
                         std::string_view comma) {
  return absl::StrJoin(fields, comma, [&](std::string* text, const auto& field) {
    absl::StrAppend(text, JsonString(field.first), colon, JsonString(field.second));
  });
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

SafetensorsIndex ParseSafetensors(std::string_view file, bool skip) {
  const std::string_view text = SafetensorsHeaderText(file, "a safetensors file");
  const std::string_view data = file.substr(kLengthBytes + text.size());
  const JsonDocument header(text, "the header");
  CheckKeysDiffer(header.root());
  SafetensorsIndex index;
  // It is an object, since the text starts with a brace.
  for (const Json& field : header.root().fields()) {
    if (field.key() == kMetadataKey) {
      index.metadata = ParseMetadata(field);
    } else {
      EntryParser(field).AddTo(index, data, skip);
    }
  }
  SortAndCheckTiling(index.entries, data);
  std::erase_if(index.entries,
                [&](const auto& entry) { return index.unsupported.contains(entry.name); });
  return index;
}

std::string SafetensorsHeader(const SafetensorsIndex& index) {
  std::vector<std::string> fields;
  if (!index.metadata.empty()) {
    fields.push_back(
        absl::StrCat(JsonString(kMetadataKey), ":{", StringFields(index.metadata, ":", ","), "}"));
  }
  size_t offset = 0;
  for (const SafetensorsIndex::Entry& entry : index.entries) {
    if (entry.name == kMetadataKey) Fail("the name ", kMetadataKey, " is reserved");
    const auto* dtype =
        std::ranges::find(kDTypes, entry.dtype, [](auto& row) { return row.second; });
    if (dtype == std::end(kDTypes)) {
      Fail("tensor ", Quoted(entry.name), " is ", entry.dtype,
           ", which safetensors lacks; save its view_as_real");
    }
    fields.push_back(absl::StrCat(JsonString(entry.name), R"(:{"dtype":")", dtype->first,
                                  R"(","shape":[)", absl::StrJoin(entry.sizes, ","),
                                  R"(],"data_offsets":[)", offset, ",", offset + entry.data.size(),
                                  "]}"));
    offset += entry.data.size();
  }

  std::string text = absl::StrCat("{", absl::StrJoin(fields, ","), "}");
  text.append(-(kLengthBytes + text.size()) % 64, ' ');
  const uint64_t length = text.size();
  limits::kHeaderBytes.Check(length);
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

std::string ShardIndexText(const std::map<std::string, std::string>& shards, size_t total_bytes) {
  return absl::StrCat("{\n  \"metadata\": {\n    \"total_size\": ", total_bytes,
                      "\n  },\n  \"weight_map\": {\n    ", StringFields(shards, ": ", ",\n    "),
                      "\n  }\n}\n");
}

}  // namespace isotrace::formats
