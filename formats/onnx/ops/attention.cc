// Attention and rotary embeddings, of the standard and of com.microsoft.
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

// [batch, length, heads * width] as [batch, heads, length, width], and back.
Tensor SplitHeads(const Tensor& x, const SymInt& heads) {
  return transpose(unflatten(WithRank(x, 3), 2, {heads, x.size(2) / heads}), 1, 2);
}
Tensor JoinHeads(const Tensor& x) { return flatten(transpose(x, 1, 2), 2); }

Tensor ForBatch(const Tensor& x) { return reshape(to(x, DType::kInt64), {x.numel(), 1, 1, 1}); }

// All its tensors are [batch, heads, length, width], or broadcast to the scores.
struct Attention {
  Attention(const Call& c, Tensor query, Tensor key, Tensor value)
      : query(std::move(query)),
        key(std::move(key)),
        value(std::move(value)),
        softcap(c.real("softcap", 0)) {
    // com.microsoft writes 0 for the default.
    if (c.has("scale") && (c.real("scale") != 0 || c.version() > 1)) scale = c.real("scale");
  }

  // Returns how many keys there were before.
  SymInt Append(const Tensor& past_key, const Tensor& past_value) {
    if (!past_key.defined()) return 0;
    key = cat({past_key, key}, 2);
    value = cat({past_value, value}, 2);
    return past_key.size(2);
  }
  void Allow(const Tensor& mask) { allowed = allowed.defined() ? allowed && mask : mask; }
  void Add(const Tensor& term) {
    if (term.defined())
      bias = bias.defined() ? bias + to(term, query.dtype()) : to(term, query.dtype());
  }
  // Query i is at `offset` + i, and sees that many keys back and ahead, or with -1 all.
  void Window(const Operand& offset, int64_t back, int64_t ahead) {
    is_causal = back < 0 && ahead == 0 && internal::IsNumber(offset, 0) && !allowed.defined() &&
                !bias.defined() && softcap == 0;
    if (back < 0 && ahead < 0) return;
    const Tensor distance = unsqueeze(arange(query.size(2)), 1) + offset - arange(key.size(2));
    if (back >= 0) Allow(distance <= back);
    if (ahead >= 0) Allow(distance >= -ahead);
  }

  Tensor Mask() const {
    return !bias.defined() ? allowed : allowed.defined() ? where(allowed, bias, -kInfinity) : bias;
  }
  bool is_grouped() const { return !query.size(1).Is(key.size(1)); }
  // The product, then capped, then masked, and then the weights.
  Tensor Scores(int64_t stage) const {
    Tensor scores = attention_scores(query, key, {}, false, scale, is_grouped());
    if (stage >= 1 && softcap > 0) scores = tanh(scores / softcap) * softcap;
    if (stage >= 2 && bias.defined()) scores += bias;
    if (stage >= 2 && allowed.defined()) scores = where(allowed, scores, -kInfinity);
    if (stage < 3) return scores;
    if (sink.defined()) return exp(scores - logaddexp(logsumexp(scores, -1, true), sink));
    return where(amax(scores, -1, true) == -kInfinity, 0, softmax(scores, -1));
  }
  Tensor Run() const {
    if (softcap == 0 && !sink.defined())
      return scaled_dot_product_attention(query, key, to(value, query.dtype()),
                                          is_causal ? Tensor() : Mask(), is_causal, scale,
                                          is_grouped());
    return Weigh(Scores(3));
  }
  Tensor Weigh(const Tensor& weights) const {
    return to(matmul(weights, to(repeat_interleave(value, query.size(1) / value.size(1), 1),
                                 weights.dtype())),
              query.dtype());
  }

  Tensor query, key, value, allowed, bias;
  Tensor sink;  // A further score for each head, of a key that has no value.
  double softcap;
  std::optional<double> scale;
  bool is_causal = false;  // `allowed` says nothing more than that.
};

Result Standard(const Call& c) {
  c.Ignore({"softmax_precision", "q_num_heads", "kv_num_heads"});
  const bool is_packed = c[0].dim() == 3;
  const auto heads = [&](size_t input, std::string_view name) {
    return is_packed ? SplitHeads(c[input], Positive(c, name)) : WithRank(c[input], 4);
  };
  Attention a(c, heads(0, "q_num_heads"), heads(1, "kv_num_heads"), heads(2, "kv_num_heads"));
  Tensor offset = Tensor::Number(a.Append(c.optional(4), c.optional(5)));
  if (c.has_input(3)) {
    const bool selects = c[3].dtype() == DType::kBool;
    const SymInt missing = a.key.size(2) - WithLeastRank(c[3], 1).size(-1);
    const Tensor mask = selects ? c[3] : to(c[3], a.query.dtype());
    const Tensor whole =
        missing.Is(0)
            ? mask
            : constant_pad_nd(mask, {0, missing}, selects ? Scalar(false) : Scalar(-kInfinity));
    selects ? a.Allow(whole) : a.Add(whole);
  }
  if (c.has_input(6)) {
    a.Allow(arange(a.key.size(2)) < ForBatch(c[6]));
    if (!c.has_input(4)) offset = ForBatch(c[6]) - a.query.size(2);
  }
  const int64_t ahead = c.integer("right_window_size", -1),
                stage = c.integer("qk_matmul_output_mode", 0);
  a.Window(offset, c.integer("left_window_size", -1), c.flag("is_causal") ? 0 : ahead);
  return {is_packed ? JoinHeads(a.Run()) : a.Run(), a.key, a.value,
          c.wants(3) ? to(a.Scores(stage), c[0].dtype()) : Tensor()};
}

Result Flex(const Call& c) {
  const Attention a(c, WithRank(c[0], 4), WithRank(c[1], 4), WithRank(c[2], 4));
  const auto modified = [&](std::string_view name, const Tensor& x) {
    return c.has(name) ? c.Run(name, {x}).at(0).tensor : x;
  };
  const Tensor scores = a.Scores(0);
  return a.Weigh(modified(
      "prob_mod",
      softmax(modified("score_mod", to(scores, c.dtype("softmax_precision", scores.dtype()))),
              -1)));
}

// A mask of com.microsoft: 0 and 1 for each key, or the end of each sequence and then perhaps its
// start.
void AddPadding(const Call& c, Attention& a, const Tensor& mask) {
  const double hidden = c.real("mask_filter_value", -10000);
  if (!mask.defined()) return;
  const SymInt batch = a.query.size(0);
  const Tensor keys = arange(a.key.size(2));
  Tensor seen;
  if (mask.dim() == 1) {
    seen = keys < ForBatch(narrow(mask, 0, 0, batch));
    if (mask.size(0).Is(2 * batch)) {
      seen = seen && keys >= ForBatch(narrow(mask, 0, batch, batch));
    } else {
      Check(mask.size(0) == batch);
    }
  } else {
    if (mask.dim() > 3) Refuse("a mask of 4 dimensions");
    seen = unsqueeze(mask.dim() == 2 ? unsqueeze(mask, 1) : mask, 1) > 0;
  }
  a.Add(where(seen, 0, hidden));
}

Result Projected(const Call& c) {
  if (c.flag("do_rotary") || c.flag("past_present_share_buffer"))
    Refuse("do_rotary or past_present_share_buffer", "use GroupQueryAttention");
  c.Ignore({"rotary_embedding_dim"});
  const int64_t heads = Positive(c, "num_heads");
  const Tensor product = matmul(c[0], c[1]), all = c.has_input(2) ? product + c[2] : product;
  const std::vector<Tensor> parts = split_with_sizes(
      all, Attr(c.integers("qkv_hidden_sizes", 3, all.size(-1).value() / 3)).shape(), -1);
  Attention a(c, SplitHeads(parts[0], heads), SplitHeads(parts[1], heads),
              SplitHeads(parts[2], heads));
  const SymInt past = c.has_input(4) ? a.Append(select(c[4], 0, 0), select(c[4], 0, 1)) : 0;
  AddPadding(c, a, c.optional(3));
  a.Add(c.optional(5));
  a.Window(past, -1, c.flag("unidirectional") ? 0 : -1);
  return {JoinHeads(a.Run()), c.wants(1) ? stack({a.key, a.value}) : Tensor()};
}

Result MultiHead(const Call& c) {
  if (c.has_input(8) || c.has_input(9)) Refuse("a shared cache", "use GroupQueryAttention");
  const int64_t heads = Positive(c, "num_heads");
  // Several may be packed as [batch, length, heads, 3 or 2, width].
  std::vector<Tensor> parts;
  for (size_t input = 0; input < 3 && parts.size() < 3; ++input) {
    if (c[input].dim() != 5)
      parts.push_back(c[input].dim() == 4 ? c[input] : SplitHeads(c[input], heads));
    for (const Tensor& part : c[input].dim() == 5 ? unbind(c[input], 3) : std::vector<Tensor>())
      parts.push_back(transpose(part, 1, 2));
  }
  SymInt start = 0;
  for (size_t i = 0; i < 3 && c.has_input(3); start += heads * parts[i++].size(3)) {
    // Keys and values that come split have had theirs.
    if (c.value(i).tensor.dim() != 4)
      parts[i] +=
          reshape(narrow(c[3], 0, start, heads * parts[i].size(3)), {heads, 1, parts[i].size(3)});
  }
  Attention a(c, parts[0], parts[1], parts[2]);
  const SymInt past = a.Append(c.optional(6), c.optional(7));
  AddPadding(c, a, c.optional(4));
  a.Add(c.optional(5));
  a.Window(past, -1, c.flag("unidirectional") ? 0 : -1);
  return {JoinHeads(a.Run()), a.key, a.value};
}

// Turns the first elements of each head in pairs. The angles broadcast to the pairs.
Tensor Rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved) {
  const SymInt half = cosines.size(-1);
  const auto part = [&](int64_t which) {
    return interleaved ? slice(x, -1, which, 2 * half, 2) : narrow(x, -1, half * which, half);
  };
  const std::vector<Tensor> pairs = {part(0) * cosines - part(1) * sines,
                                     part(1) * cosines + part(0) * sines};
  const Tensor turned = interleaved ? flatten(stack(pairs, -1), -2) : cat(pairs, -1);
  return x.size(-1).Is(2 * half) ? turned : cat({turned, slice(x, -1, 2 * half)}, -1);
}

Result Rotary(const Call& c, const Tensor& cosines, const Tensor& sines, const Tensor& positions) {
  const int64_t heads = c.integer("num_heads", 0), turned = c.integer("rotary_embedding_dim", 0);
  const auto angles = [&](const Tensor& table) {
    const Tensor rows = positions.defined() ? embedding(table, positions) : table;
    return unsqueeze(turned > 0 ? slice(rows, -1, 0, turned / 2) : rows, 1);
  };
  const bool is_packed = c[0].dim() == 3;
  const Tensor x = is_packed
                       ? SplitHeads(c[0], heads > 0 ? heads : c[0].size(2) / (2 * cosines.size(-1)))
                       : WithRank(c[0], 4);
  const Tensor y = Rotate(x, angles(cosines), angles(sines), c.flag("interleaved"));
  return is_packed ? JoinHeads(y) : y;
}

Result MicrosoftRotary(const Call& c) {
  if (c.real("scale", 1) != 1 || c.flag("is_packed_batching")) Refuse("a scale or packed batches");
  // One position alone is that of the first token.
  return Rotary(c, c[2], c[3],
                c[1].numel().Is(1) ? reshape(c[1], {1, 1}) + arange(c[0].size(-2)) : c[1]);
}

// Each sequence of the batch has its own length, and the cache may have room to spare.
Result GroupQuery(const Call& c) {
  if (c.values().size() > 12) Refuse("a quantised cache");
  if (c.has_input(3) && !c.wants(1))
    Refuse("a past but no present", "name its outputs present_key and present_value");
  if (c.flag("qk_output")) Refuse("qk_output");
  const int64_t heads = Positive(c, "num_heads"), groups = Positive(c, "kv_num_heads");
  const std::vector<Tensor> parts =
      c.has_input(1)
          ? std::vector{SplitHeads(c[0], heads), SplitHeads(c[1], groups), SplitHeads(c[2], groups)}
          : split_with_sizes(SplitHeads(c[0], heads + 2 * groups), {heads, groups, groups}, 1);
  Attention a(c, parts[0], parts[1], parts[2]);
  const SymInt length = a.query.size(2), total = c.size(6, {});
  // A first prompt starts at 0, and is padded on the right.
  const Tensor ends = ForBatch(c[5]) + 1, past = ends - length,
               start = where(full({}, total) == length, 0, past);
  const Tensor places = start + unsqueeze(arange(length), 1);
  const bool interleaved = c.flag("rotary_interleaved");
  if (c.flag("do_rotary")) {
    const Tensor positions =
        !c.has_input(9)
            ? select(places, 3, 0)
            : unsqueeze(c[9].numel().Is(1) ? reshape(c[9], {1, 1}) + arange(length) : c[9], 1);
    for (Tensor* x : {&a.query, &a.key})
      *x = Rotate(*x, embedding(c[7], positions), embedding(c[8], positions), interleaved);
  }
  const auto stored = [&](const Tensor& cache, const Tensor& x) {
    if (!cache.defined()) return x;
    return scatter(constant_pad_nd(cache, {0, 0, 0, sym_max(total - cache.size(2), 0)}), 2,
                   expand(places, x.shape()), x);
  };
  const Tensor keys = stored(c.optional(3), a.key), values = stored(c.optional(4), a.value);
  a.key = narrow(keys, 2, 0, total);
  a.value = narrow(values, 2, 0, total);
  if (c.has_input(10)) a.Add(narrow(c[10], -1, 0, total));
  if (c.integer("smooth_softmax", 0) == 1) a.sink = zeros({});
  if (c.has_input(11)) a.sink = ForChannels(c[11], 4);
  const int64_t window = c.integer("local_window_size", -1);
  a.Window(start, window > 0 ? window - 1 : -1, 0);
  return {JoinHeads(a.Run()), keys, values};
}

const Family kAttention = {
    {"Attention", Standard},
    {"RotaryEmbedding",
     [](const Call& c) -> Result { return Rotary(c, c[1], c[2], c.optional(3)); }},
    {"preview.FlexAttention", Flex},
    {"ms.Attention", Projected},
    {"ms.GroupQueryAttention", GroupQuery},
    {"ms.MultiHeadAttention", MultiHead},
    {"ms.RotaryEmbedding", MicrosoftRotary},
};

}  // namespace
}  // namespace isotrace::onnx
