#include "isotrace/examples/models/bert.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace isotrace::examples {

Bert::Bert(const BertConfig& config, const Weights& weights) : config_(config) {
  const int64_t width = config.width;
  words_ = weights("embeddings.word_embeddings.weight", {config.vocabulary, width});
  positions_ = weights("embeddings.position_embeddings.weight", {config.max_length, width});
  token_types_ = weights("embeddings.token_type_embeddings.weight", {config.token_types, width});
  norm_ = LayerNorm::Create(weights, "embeddings.LayerNorm", width, config.epsilon);

  for (int64_t i = 0; i < config.layers; ++i) {
    const std::string prefix = absl::StrCat("encoder.layer.", i, ".");
    const auto dense = [&](const char* name, int64_t in, int64_t out) {
      return Linear::Create(weights, prefix + name, in, out);
    };
    const auto norm = [&](const char* name) {
      return LayerNorm::Create(weights, prefix + name, width, config.epsilon);
    };
    layers_.push_back({
        .query = dense("attention.self.query", width, width),
        .key = dense("attention.self.key", width, width),
        .value = dense("attention.self.value", width, width),
        .projection = dense("attention.output.dense", width, width),
        .attention_norm = norm("attention.output.LayerNorm"),
        .up = dense("intermediate.dense", width, config.mlp_width),
        .down = dense("output.dense", config.mlp_width, width),
        .mlp_norm = norm("output.LayerNorm"),
    });
  }
}

Tensor Bert::operator()(const Tensor& ids, const Tensor& mask) const {
  const SymInt batch = ids.size(0), length = ids.size(1);
  const Tensor visible = reshape(mask != 0, {batch, 1, 1, length});

  // Every token is of the first type, as in a single sentence.
  Tensor x = embedding(words_, ids) + select(token_types_, 0, 0);
  x = norm_(x + narrow(positions_, 0, 0, length));
  for (const Layer& layer : layers_) {
    x = layer.attention_norm(x + Attend(layer, x, visible));
    x = layer.mlp_norm(x + layer.down(gelu(layer.up(x))));
  }
  return x;
}

Tensor Bert::Attend(const Layer& layer, const Tensor& x, const Tensor& visible) const {
  const Tensor query = SplitHeads(layer.query(x), config_.heads);
  const Tensor key = SplitHeads(layer.key(x), config_.heads);
  const Tensor value = SplitHeads(layer.value(x), config_.heads);
  return layer.projection(JoinHeads(scaled_dot_product_attention(query, key, value, visible)));
}

absl::StatusOr<Program> Bert::TraceForAllSizes() const {
  const std::vector<Dim> dims = {Dim::Named("batch"),
                                 Dim::Named("length", {1, config_.max_length})};
  // A symbolic trace needs no data, and an example size of 1 fixes nothing.
  const Tensor example = Tensor::Fake(DType::kInt64, {1, 1});
  return Trace({.mode = TraceMode::kSymbolic,
                .names = {"ids", "mask"},
                .dims = {{"ids", dims}, {"mask", dims}}},
               *this, example, example);
}

}  // namespace isotrace::examples
