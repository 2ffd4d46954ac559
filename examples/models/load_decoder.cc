#include "isotrace/examples/models/load_decoder.h"

#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "isotrace/examples/models/gpt2.h"
#include "isotrace/examples/models/llama.h"
#include "isotrace/examples/models/model_folder.h"

namespace isotrace::examples {
namespace {

Gpt2Config ReadGpt2(const ModelConfig& file) {
  file.Require({{"activation_function", "gelu_new"},
                {"scale_attn_weights", true},
                {"scale_attn_by_inverse_layer_idx", false},
                {"add_cross_attention", false}});
  const int64_t width = file.Count("n_embd"), heads = file.Count("n_head");
  if (width % heads != 0) file.Refuse("n_head must divide n_embd");
  return {.sizes = {.vocabulary = file.Count("vocab_size"),
                    .max_length = file.Count("n_positions"),
                    .layers = file.Count("n_layer"),
                    .heads = heads,
                    .key_heads = heads,
                    .head_width = width / heads,
                    .width = width,
                    .mlp_width = file.Count("n_inner", 4 * width)},
          .epsilon = file.Positive("layer_norm_epsilon", 1e-5)};
}

LlamaConfig ReadLlama(const ModelConfig& file) {
  // Since version 5, transformers writes the rotary settings under rope_parameters.
  file.Require({{"hidden_act", "silu"},
                {"attention_bias", false},
                {"mlp_bias", false},
                {"rope_scaling", nullptr},
                {"rope_interleaved", false},
                {"partial_rotary_factor", 1},
                {"rope_parameters.rope_type", "default"},
                {"rope_parameters.type", "default"},
                {"rope_parameters.partial_rotary_factor", 1}});
  const int64_t width = file.Count("hidden_size"), heads = file.Count("num_attention_heads");
  const DecoderSizes sizes = {.vocabulary = file.Count("vocab_size"),
                              .max_length = file.Count("max_position_embeddings"),
                              .layers = file.Count("num_hidden_layers"),
                              .heads = heads,
                              .key_heads = file.Count("num_key_value_heads", heads),
                              .head_width = file.Count("head_dim", width / heads),
                              .width = width,
                              .mlp_width = file.Count("intermediate_size")};
  if (heads % sizes.key_heads != 0) {
    file.Refuse("num_key_value_heads must divide num_attention_heads");
  }
  if (sizes.head_width == 0 || sizes.head_width % 2 != 0) {
    file.Refuse("rotary positions need heads of an even width, not ", sizes.head_width);
  }
  return {.sizes = sizes,
          .epsilon = file.Positive("rms_norm_eps", 1e-6),
          .rotary_base =
              file.Positive("rope_parameters.rope_theta", file.Positive("rope_theta", 10000))};
}

// How the checkpoints of a kind of model are laid out.
struct Layout {
  const char* body;   // What a model with a head puts before the names of its other weights.
  const char* table;  // Of tokens.
  bool tied;          // Unless the config says.
};

// As in transformers, either stands in for the other, and a checkpoint that has both keeps both.
void Tie(std::map<std::string, Tensor>& tensors, const std::string& one, const std::string& other) {
  if (tensors.contains(one)) tensors.emplace(other, tensors.at(one));
  if (tensors.contains(other)) tensors.emplace(one, tensors.at(other));
}

// As in transformers, a generation_config.json has the only say, even if it names no token.
std::vector<int64_t> StopIds(const std::filesystem::path& folder, const ModelConfig& file) {
  constexpr char kName[] = "generation_config.json";
  std::error_code ignored;
  return (exists(folder / kName, ignored) ? ModelConfig(folder, kName) : file).Ids("eos_token_id");
}

}  // namespace

absl::StatusOr<Decoder> LoadDecoder(const std::filesystem::path& folder, Logits logits) {
  return Catch([&] {
    const ModelConfig file(folder);
    const auto load = [&](const auto& model, const auto& config, const Layout& layout) {
      std::map<std::string, Tensor> tensors;
      for (const auto& [name, tensor] : LoadCheckpoint(folder)) {
        tensors.emplace(absl::StripPrefix(name, layout.body), tensor);
      }
      // The trace makes an input for each layer before it asks for any weight.
      if (config.sizes.layers > std::ssize(tensors)) {
        file.Refuse(config.sizes.layers, " layers, but only ", tensors.size(), " weights");
      }
      if (file.Flag("tie_word_embeddings", layout.tied))
        Tie(tensors, layout.table, "lm_head.weight");
      const Weights stored = UnconvertedWeights(std::move(tensors));
      Decoder decoder = TraceDecoder(config.sizes, logits, std::bind_front(model, config, stored));
      decoder.stop_ids = StopIds(folder, file);
      return decoder;
    };
    const std::string type = file.Text("model_type");
    if (type == "gpt2") return load(Gpt2, ReadGpt2(file), {"transformer.", "wte.weight", true});
    if (type == "llama")
      return load(Llama, ReadLlama(file), {"model.", "embed_tokens.weight", false});
    file.Refuse("model_type is \"", type, R"(", but only "gpt2" and "llama" are supported)");
  });
}

}  // namespace isotrace::examples
