#include "isotrace/tests/examples/small_models.h"

#include <cstdint>
#include <fstream>
#include <functional>
#include <vector>

#include "isotrace/examples/models/bert.h"
#include "isotrace/examples/models/gpt2.h"
#include "isotrace/examples/models/llama.h"
#include "isotrace/ir/error.h"

namespace isotrace::examples {
namespace {

// Uniform in [-bound, bound), from a generator that is as short to write in Python.
Tensor Seeded(const std::string& name, const Shape& shape, double bound = 1) {
  uint32_t state = 0;
  for (const char letter : name) state = state * 31 + letter;
  std::vector<float> values(NumElements(shape).value());
  for (float& value : values) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>((state * 0x1p-31 - 1) * bound);
  }
  return Tensor::FromVector(values, shape);
}

// Adds each weight that a model asks for. Matrices are scaled down, or attention would see one key.
Weights DecoderWeights(ModelFiles& files, const std::string& body) {
  return [&files, body](const std::string& name, const Shape& shape) {
    const std::string stored = name == "lm_head.weight" ? name : body + name;
    return files.weights.tensors[stored] = Seeded(stored, shape, shape.size() > 1 ? 0.25 : 1);
  };
}

}  // namespace

ModelFiles SmallBert() {
  ModelFiles files = {R"({"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12,
      "vocab_size": 20, "max_position_embeddings": 12, "type_vocab_size": 2,
      "num_hidden_layers": 2, "num_attention_heads": 2,
      "hidden_size": 8, "intermediate_size": 16})"};
  const Bert asks_for_each_weight({20, 12, 2, 2, 2, 8, 16, 1e-12},
                                  [&](const std::string& name, const Shape& shape) {
                                    return files.weights.tensors[name] = Seeded(name, shape);
                                  });
  return files;
}

ModelFiles SmallGpt2() {
  ModelFiles files = {R"({"model_type": "gpt2", "activation_function": "gelu_new",
      "vocab_size": 40, "n_positions": 48, "n_layer": 2, "n_head": 2, "n_embd": 64,
      "n_inner": null})"};
  const Gpt2Config config = {{40, 48, 2, 2, 2, 32, 64, 256}, 1e-5};
  TraceDecoder(config.sizes, Logits::kLast,
               std::bind_front(Gpt2, config, DecoderWeights(files, "transformer.")));
  files.weights.tensors.erase("lm_head.weight");
  return files;
}

ModelFiles SmallLlama() {
  ModelFiles files = {R"({"model_type": "llama", "rope_theta": 500, "rope_scaling": null,
      "vocab_size": 40, "max_position_embeddings": 48, "num_hidden_layers": 2,
      "num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 16,
      "hidden_size": 64, "intermediate_size": 96, "eos_token_id": 0})"};
  const LlamaConfig config = {{40, 48, 2, 8, 2, 16, 64, 96}, 1e-6, 500};
  TraceDecoder(config.sizes, Logits::kLast,
               std::bind_front(Llama, config, DecoderWeights(files, "model.")));
  return files;
}

void ModelFiles::WriteTo(const std::filesystem::path& folder) const {
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "config.json") << config;
  ThrowIfError(SaveSafetensors(folder / "model.safetensors", weights));
}

}  // namespace isotrace::examples
