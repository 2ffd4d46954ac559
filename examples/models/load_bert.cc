#include "isotrace/examples/models/load_bert.h"

#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/ir/error.h"
#include "nlohmann/json.hpp"

namespace isotrace::examples {
namespace {

using Json = nlohmann::json;

BertConfig ReadConfig(const std::string& path) {
  std::ifstream file(path);
  if (!file) FailWith(absl::StatusCode::kNotFound, path, ": cannot open the file");
  Json json = Json::parse(file, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) Fail(path, ": not a JSON object");

  // Other values would load without complaint, and give wrong results.
  const Json supported = {{"model_type", "bert"},
                          {"hidden_act", "gelu"},
                          {"position_embedding_type", "absolute"},
                          {"is_decoder", false}};
  for (const auto& [key, value] : supported.items()) {
    if (json.value(key, value) != value) {
      Fail(path, ": ", key, " is ", json[key].dump(), ", but only ", value.dump(), " is supported");
    }
  }

  const auto count = [&](const char* key) {
    const Json& value = json[key];
    if (!value.is_number_integer() || value.get<int64_t>() < 1) {
      Fail(path, ": ", key, " must be a positive integer");
    }
    return value.get<int64_t>();
  };
  const Json epsilon = json.value("layer_norm_eps", Json(1e-12));
  if (!epsilon.is_number()) Fail(path, ": layer_norm_eps must be a number");
  const BertConfig config = {.vocabulary = count("vocab_size"),
                             .max_length = count("max_position_embeddings"),
                             .token_types = count("type_vocab_size"),
                             .layers = count("num_hidden_layers"),
                             .heads = count("num_attention_heads"),
                             .width = count("hidden_size"),
                             .mlp_width = count("intermediate_size"),
                             .epsilon = epsilon.get<double>()};
  if (config.width % config.heads != 0) Fail(path, ": num_attention_heads must divide hidden_size");
  return config;
}

// Models with a head put "bert." before the encoder's weights, and old ones say gamma and beta.
std::string PlainName(const std::string& name) {
  return absl::StrReplaceAll(absl::StripPrefix(name, "bert."),
                             {{".gamma", ".weight"}, {".beta", ".bias"}});
}

}  // namespace

absl::StatusOr<Bert> LoadBert(const std::filesystem::path& folder) {
  return Catch([&] {
    const BertConfig config = ReadConfig(folder / "config.json");
    const Safetensors file = ValueOrThrow(LoadSafetensors(folder / "model.safetensors"));
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, tensor] : file.tensors) tensors[PlainName(name)] = tensor;
    return Bert(config, StoredWeights(std::move(tensors)));
  });
}

}  // namespace isotrace::examples
