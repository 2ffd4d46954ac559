#include "isotrace/examples/models/gpt2.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace isotrace::examples {

Tensor Gpt2(const Gpt2Config& config, const Weights& stored, DecoderCall& call) {
  const DecoderSizes& sizes = config.sizes;
  const int64_t width = sizes.width;
  const Weights weights = AsFloat32(stored);
  const auto norm = [&](const std::string& name, const Tensor& x) {
    return LayerNorm::Create(weights, name, width, config.epsilon)(x);
  };
  // Its checkpoints hold the transposes of a Linear's weights.
  const auto dense = [&](const std::string& name, const Tensor& x, int64_t out) {
    const Tensor product = matmul(x, weights(name + ".weight", {x.size(-1), out}));
    return product + weights(name + ".bias", {out});
  };

  Tensor x = Embed(stored("wte.weight", {sizes.vocabulary, width}), call.ids());
  x += Embed(stored("wpe.weight", {sizes.max_length, width}), call.positions());
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    const std::string prefix = absl::StrCat("h.", layer, ".");
    std::vector<Tensor> parts =
        chunk(dense(prefix + "attn.c_attn", norm(prefix + "ln_1", x), 3 * width), 3, -1);
    for (Tensor& part : parts) part = SplitHeads(part, sizes.heads);
    const Tensor attended = call.Attend(layer, parts[0], parts[1], parts[2]);
    x = call.Needed(layer, x);
    x += dense(prefix + "attn.c_proj", attended, width);

    const Tensor hidden = dense(prefix + "mlp.c_fc", norm(prefix + "ln_2", x), sizes.mlp_width);
    x += dense(prefix + "mlp.c_proj", gelu(hidden, "tanh"), width);
  }
  x = norm("ln_f", x);
  return linear(x, weights("lm_head.weight", {sizes.vocabulary, width}));
}

}  // namespace isotrace::examples
