#include "isotrace/tests/examples/small_bert.h"

#include <cstdint>
#include <fstream>
#include <vector>

#include "isotrace/examples/models/bert.h"
#include "isotrace/ir/error.h"

namespace isotrace::examples {
namespace {

// Uniform in [-1, 1), from a generator that is as short to write in Python.
Tensor Seeded(const std::string& name, const Shape& shape) {
  uint32_t state = 0;
  for (const char letter : name) state = state * 31 + letter;
  std::vector<float> values(NumElements(shape).value());
  for (float& value : values) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>(state * 0x1p-31 - 1);
  }
  return Tensor::FromVector(values, shape);
}

}  // namespace

SmallBert::SmallBert()
    : config(R"({"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12,
                 "vocab_size": 20, "max_position_embeddings": 12, "type_vocab_size": 2,
                 "num_hidden_layers": 2, "num_attention_heads": 2,
                 "hidden_size": 8, "intermediate_size": 16})") {
  const Bert asks_for_each_weight({20, 12, 2, 2, 2, 8, 16, 1e-12},
                                  [&](const std::string& name, const Shape& shape) {
                                    return weights.tensors[name] = Seeded(name, shape);
                                  });
}

void SmallBert::WriteTo(const std::filesystem::path& folder) const {
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "config.json") << config;
  ThrowIfError(SaveSafetensors(folder / "model.safetensors", weights));
}

}  // namespace isotrace::examples
