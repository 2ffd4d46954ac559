#include "isotrace/examples/models/llama.h"

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace isotrace::examples {
namespace {

// Turns each pair of elements that lie half a head apart, by an angle that grows with the position.
class Rotation {
 public:
  Rotation(const Tensor& positions, int64_t head_width, double base) {
    std::vector<float> rates(head_width / 2);
    for (size_t i = 0; i < rates.size(); ++i) {
      rates[i] = static_cast<float>(
          std::pow(base, -static_cast<double>(i) / static_cast<double>(rates.size())));
    }
    const Tensor angles = outer(to(positions, DType::kFloat32), Tensor::FromVector(rates));
    const Tensor cosines = cos(angles), sines = sin(angles);
    first_column_ = stack({cosines, sines}, 1);
    second_column_ = stack({-sines, cosines}, 1);
  }

  // Of [1, heads, n, head width]. As a sum of the matrix's columns it is one loop, with no `cat`.
  Tensor operator()(const Tensor& x) const {
    const std::vector<Tensor> halves = chunk(unflatten(x, -1, {2, -1}), 2, -2);
    const Tensor first = halves[0] * first_column_;
    return flatten(first + halves[1] * second_column_, -2);
  }

 private:
  Tensor first_column_, second_column_;  // f32[n, 2, head width / 2]
};

}  // namespace

Tensor Llama(const LlamaConfig& config, const Weights& stored, DecoderCall& call) {
  const DecoderSizes& sizes = config.sizes;
  const int64_t width = sizes.width;
  const Weights weights = AsFloat32(stored);
  const auto norm = [&](const std::string& name, const Tensor& x) {
    return rms_norm(x, {width}, weights(name + ".weight", {width}), config.epsilon);
  };
  const auto dense = [&](const std::string& name, const Tensor& x, int64_t out) {
    return linear(x, weights(name + ".weight", {out, x.size(-1)}));
  };

  Tensor x = Embed(stored("embed_tokens.weight", {sizes.vocabulary, width}), call.ids());
  // The checkpoint confirms the width of a head before a table of that width is made.
  stored("layers.0.self_attn.q_proj.weight", {sizes.heads * sizes.head_width, width});
  const Rotation rotate(call.positions(), sizes.head_width, config.rotary_base);
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    const std::string prefix = absl::StrCat("layers.", layer, ".");
    Tensor normed = norm(prefix + "input_layernorm", x);
    const auto project = [&](const char* name, int64_t heads) {
      return SplitHeads(dense(prefix + name, normed, heads * sizes.head_width), heads);
    };
    const Tensor query = rotate(project("self_attn.q_proj", sizes.heads));
    const Tensor key = rotate(project("self_attn.k_proj", sizes.key_heads));
    const Tensor value = project("self_attn.v_proj", sizes.key_heads);
    const Tensor attended = call.Attend(layer, query, key, value);
    x = call.Needed(layer, x);
    x += dense(prefix + "self_attn.o_proj", attended, width);

    normed = norm(prefix + "post_attention_layernorm", x);
    const Tensor gate = dense(prefix + "mlp.gate_proj", normed, sizes.mlp_width);
    const Tensor up = dense(prefix + "mlp.up_proj", normed, sizes.mlp_width);
    x += dense(prefix + "mlp.down_proj", silu(gate) * up, width);
  }
  return dense("lm_head", norm("norm", x), sizes.vocabulary);
}

}  // namespace isotrace::examples
