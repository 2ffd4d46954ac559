// Reads the files of a model as Hugging Face publishes it. Errors are thrown, and name the file.
#ifndef ISOTRACE_EXAMPLES_MODELS_MODEL_FOLDER_H_
#define ISOTRACE_EXAMPLES_MODELS_MODEL_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/tensor.h"
#include "nlohmann/json.hpp"

namespace isotrace::examples {

// A file of settings. A key with dots names a field of a field, and an absent one gives the
// fallback.
class ModelConfig {
 public:
  explicit ModelConfig(const std::filesystem::path& folder, const char* name = "config.json");

  // For settings whose other values would load without complaint, and give wrong results. Each
  // field of `supported` must be absent or have that value.
  void Require(const nlohmann::json& supported) const;

  // Small enough that the product of two cannot overflow. Null counts as absent.
  int64_t Count(const std::string& key, std::optional<int64_t> fallback = {}) const;
  double Positive(const std::string& key, double fallback) const;
  bool Flag(const std::string& key, bool fallback) const;
  std::string Text(const std::string& key) const;
  // None, one or a list.
  std::vector<int64_t> Ids(const std::string& key) const;

  template <typename... Parts>
  [[noreturn]] void Refuse(const Parts&... parts) const {
    Fail(path_, ": ", parts...);
  }

 private:
  const nlohmann::json* Find(const std::string& key) const;

  std::string path_;
  nlohmann::json json_;
};

// Maps model.safetensors, or the shards that model.safetensors.index.json lists.
std::map<std::string, Tensor> LoadCheckpoint(const std::filesystem::path& folder);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_MODEL_FOLDER_H_
