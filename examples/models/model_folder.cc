#include "isotrace/examples/models/model_folder.h"

#include <fstream>
#include <limits>
#include <system_error>

#include "absl/strings/str_split.h"
#include "isotrace/formats/safetensors.h"

namespace isotrace::examples {

using Json = nlohmann::json;

ModelConfig::ModelConfig(const std::filesystem::path& folder, const char* name)
    : path_(folder / name) {
  std::ifstream file(path_);
  if (!file) FailWith(absl::StatusCode::kNotFound, path_, ": cannot open the file");
  json_ = Json::parse(file, nullptr, /*allow_exceptions=*/false);
  if (!json_.is_object()) Refuse("not a JSON object");
}

const Json* ModelConfig::Find(const std::string& key) const {
  const Json* value = &json_;
  for (const std::string_view part : absl::StrSplit(key, '.')) {
    const auto field = value->find(part);
    if (field == value->end()) return nullptr;
    value = &*field;
  }
  return value;
}

void ModelConfig::Require(const Json& supported) const {
  for (const auto& [key, only] : supported.items()) {
    if (const Json* value = Find(key); value != nullptr && *value != only) {
      Refuse(key, " is ", value->dump(), ", but only ", only.dump(), " is supported");
    }
  }
}

int64_t ModelConfig::Count(const std::string& key, std::optional<int64_t> fallback) const {
  const Json* value = Find(key);
  if (fallback && (value == nullptr || value->is_null())) return *fallback;
  if (value == nullptr || !value->is_number_integer() || *value < 1 ||
      *value > std::numeric_limits<int32_t>::max()) {
    Refuse(key, " must be a positive integer of 32 bits");
  }
  return *value;
}

double ModelConfig::Positive(const std::string& key, double fallback) const {
  const Json* value = Find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number() || *value <= 0) Refuse(key, " must be a number above 0");
  return *value;
}

bool ModelConfig::Flag(const std::string& key, bool fallback) const {
  const Json* value = Find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) Refuse(key, " must be true or false");
  return *value;
}

std::string ModelConfig::Text(const std::string& key) const {
  const Json* value = Find(key);
  if (value == nullptr || !value->is_string()) Refuse(key, " must be a string");
  return *value;
}

std::vector<int64_t> ModelConfig::Ids(const std::string& key) const {
  const Json* value = Find(key);
  std::vector<int64_t> ids;
  if (value == nullptr) return ids;
  // Null iterates as no element, and a number as one.
  for (const Json& id : *value) {
    if (!id.is_number_integer()) Refuse(key, " must be an integer or a list of them");
    ids.push_back(id);
  }
  return ids;
}

std::map<std::string, Tensor> LoadCheckpoint(const std::filesystem::path& folder) {
  const std::filesystem::path whole = folder / "model.safetensors";
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  std::error_code ignored;
  const bool sharded = !exists(whole, ignored) && exists(index, ignored);
  return ValueOrThrow(LoadSafetensors(sharded ? index : whole)).tensors;
}

}  // namespace isotrace::examples
