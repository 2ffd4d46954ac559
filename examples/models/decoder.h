// Traces a causal language model as one program that reads and extends a key/value cache.
#ifndef ISOTRACE_EXAMPLES_MODELS_DECODER_H_
#define ISOTRACE_EXAMPLES_MODELS_DECODER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/tracer/program.h"

namespace isotrace::examples {

struct DecoderSizes {
  int64_t vocabulary, max_length;
  int64_t layers, heads, key_heads, head_width;
  int64_t width, mlp_width;
};

// The positions of a call whose logits it computes.
enum class Logits : uint8_t { kLast, kAll };

// A model's view of one call, while that is traced.
class DecoderCall {
 public:
  DecoderCall(Tensor ids, Tensor positions, std::vector<Tensor> caches, Logits logits);

  const Tensor& ids() const { return ids_; }              // i64[1, n]
  const Tensor& positions() const { return positions_; }  // i64[n]
  // The keys and then the values of each layer, as f32[1, key heads, capacity, head width].
  const std::vector<Tensor>& caches() const { return caches_; }

  // Adds the new keys and values to the layer's caches, and attends to all that those hold. Takes
  // [1, heads, n, head width], and gives the Needed rows of [1, n, heads * head width].
  Tensor Attend(int64_t layer, const Tensor& query, const Tensor& key, const Tensor& value);
  // The rows of `x` that matter after this layer's attention. In the last layer, those are only
  // the ones whose logits are wanted.
  Tensor Needed(int64_t layer, const Tensor& x) const;

 private:
  Tensor ids_, positions_;
  std::vector<Tensor> caches_;
  Logits logits_;
  Tensor visible_;
};

struct Decoder {
  DecoderSizes sizes;
  // From the ids, the positions and the caches to f32[1 or n, vocabulary] and the new caches, for
  // every n and every capacity. Positions are data, so all steps of one token have the same shapes.
  Program program;
  // The tokens that end a text.
  std::vector<int64_t> stop_ids;
};

// `model` gives the logits of the rows that are Needed after its last layer. Throws on failure.
Decoder TraceDecoder(const DecoderSizes& sizes, Logits logits,
                     absl::FunctionRef<Tensor(DecoderCall&)> model);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_DECODER_H_
