#include "isotrace/examples/models/decoder.h"

#include <iterator>
#include <utility>

#include "isotrace/examples/models/layers.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::examples {

DecoderCall::DecoderCall(Tensor ids, Tensor positions, std::vector<Tensor> caches, Logits logits)
    : ids_(std::move(ids)),
      positions_(std::move(positions)),
      caches_(std::move(caches)),
      logits_(logits),
      visible_(arange(caches_[0].size(2)) <= unsqueeze(positions_, 1)) {}

Tensor DecoderCall::Attend(int64_t layer, const Tensor& query, const Tensor& key,
                           const Tensor& value) {
  Tensor& keys = caches_[2 * layer];
  Tensor& values = caches_[2 * layer + 1];
  keys = index_copy(keys, 2, positions_, key);
  values = index_copy(values, 2, positions_, value);
  return JoinHeads(scaled_dot_product_attention(Needed(layer, query), keys, values,
                                                Needed(layer, visible_), /*is_causal=*/false,
                                                /*scale=*/{}, /*enable_gqa=*/true));
}

Tensor DecoderCall::Needed(int64_t layer, const Tensor& x) const {
  const bool is_last = 2 * (layer + 1) == std::ssize(caches_);
  return is_last && logits_ == Logits::kLast ? narrow(x, -2, x.size(-2) - 1, 1) : x;
}

Decoder TraceDecoder(const DecoderSizes& sizes, Logits logits,
                     absl::FunctionRef<Tensor(DecoderCall&)> model) {
  const SymInt n = Symbol("n", {1, sizes.max_length});
  const SymInt capacity = Symbol("capacity", {1, sizes.max_length});
  std::vector<Tensor> empty(2 * sizes.layers);
  for (Tensor& cache : empty) {
    cache = Tensor::Fake(DType::kFloat32, {1, sizes.key_heads, capacity, sizes.head_width});
  }
  const auto step = [&](const Tensor& ids, const Tensor& positions,
                        const std::vector<Tensor>& caches) {
    DecoderCall call(ids, positions, caches, logits);
    const Tensor scores = squeeze(model(call), 0);
    return std::pair(scores, call.caches());
  };
  return {sizes,
          ValueOrThrow(Trace({.mode = TraceMode::kFake, .names = {"ids", "positions", "caches"}},
                             step, Tensor::Fake(DType::kInt64, {1, n}),
                             Tensor::Fake(DType::kInt64, {n}), empty))};
}

}  // namespace isotrace::examples
