// The BERT encoder, written with isotrace's ops.
#ifndef ISOTRACE_EXAMPLES_MODELS_BERT_H_
#define ISOTRACE_EXAMPLES_MODELS_BERT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "isotrace/examples/models/layers.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::examples {

struct BertConfig {
  int64_t vocabulary, max_length, token_types;
  int64_t layers, heads, width, mlp_width;
  double epsilon;
};

class Bert {
 public:
  Bert(const BertConfig& config, const Weights& weights);

  // `ids` and `mask` are i64[batch, length], and the mask is 0 at padding. The result has each
  // token's hidden state, as f32[batch, length, width].
  Tensor operator()(const Tensor& ids, const Tensor& mask) const;

  // One program for every batch size and every length that the model has positions for.
  absl::StatusOr<Program> TraceForAllSizes() const;

 private:
  struct Layer {
    Linear query, key, value, projection;
    LayerNorm attention_norm;
    Linear up, down;
    LayerNorm mlp_norm;
  };

  Tensor Attend(const Layer& layer, const Tensor& x, const Tensor& visible) const;

  BertConfig config_;
  Tensor words_, positions_, token_types_;
  LayerNorm norm_;
  std::vector<Layer> layers_;
};

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_BERT_H_
