#include "isotrace/examples/models/load_bert.h"

#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "isotrace/examples/models/model_folder.h"
#include "isotrace/ir/error.h"

namespace isotrace::examples {
namespace {

BertConfig ReadConfig(const ModelConfig& file) {
  file.Require({{"model_type", "bert"},
                {"hidden_act", "gelu"},
                {"position_embedding_type", "absolute"},
                {"is_decoder", false}});
  const BertConfig config = {.vocabulary = file.Count("vocab_size"),
                             .max_length = file.Count("max_position_embeddings"),
                             .token_types = file.Count("type_vocab_size"),
                             .layers = file.Count("num_hidden_layers"),
                             .heads = file.Count("num_attention_heads"),
                             .width = file.Count("hidden_size"),
                             .mlp_width = file.Count("intermediate_size"),
                             .epsilon = file.Positive("layer_norm_eps", 1e-12)};
  if (config.width % config.heads != 0) file.Refuse("num_attention_heads must divide hidden_size");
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
    const BertConfig config = ReadConfig(ModelConfig(folder));
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, tensor] : LoadCheckpoint(folder)) tensors[PlainName(name)] = tensor;
    return Bert(config, StoredWeights(std::move(tensors)));
  });
}

}  // namespace isotrace::examples
