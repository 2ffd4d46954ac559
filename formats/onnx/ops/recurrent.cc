// Recurrent layers. Each is a Scan.
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace::onnx {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;
// h, and for an LSTM then c.
using State = std::vector<Tensor>;

// Those of all directions. Each takes the next alpha and beta if it has a use for them.
std::vector<Activation> Activations(const Call& c, std::vector<std::string_view> names,
                                    int64_t directions) {
  const size_t count = names.size() * directions;
  if (c.has("activations")) names = c.strings("activations");
  if (names.empty()) Fail("it has no activations");
  const std::vector<double> alphas = c.reals("activation_alpha"),
                            betas = c.reals("activation_beta");
  size_t used_alphas = 0, used_betas = 0;
  const auto alpha = [&](double otherwise) {
    return used_alphas < alphas.size() ? alphas[used_alphas++] : otherwise;
  };
  const auto beta = [&](double otherwise) {
    return used_betas < betas.size() ? betas[used_betas++] : otherwise;
  };
  const auto named = [&](const std::string& name) -> Activation {
    if (name == "relu") return [](const Tensor& x) { return relu(x); };
    if (name == "tanh") return [](const Tensor& x) { return tanh(x); };
    if (name == "sigmoid") return [](const Tensor& x) { return sigmoid(x); };
    if (name == "softsign") return [](const Tensor& x) { return x / (abs(x) + 1); };
    if (name == "softplus") return [](const Tensor& x) { return softplus(x); };
    if (name == "elu") return [a = alpha(1)](const Tensor& x) { return elu(x, a); };
    if (name == "leakyrelu") return [a = alpha(0.01)](const Tensor& x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu")
      return [a = alpha(1)](const Tensor& x) { return where(x > a, x, 0); };
    if (name == "affine") return [a = alpha(1), b = beta(0)](const Tensor& x) { return x * a + b; };
    if (name == "scaledtanh")
      return [a = alpha(1), b = beta(1)](const Tensor& x) { return tanh(x * b) * a; };
    if (name == "hardsigmoid")
      return [a = alpha(0.2), b = beta(0.5)](const Tensor& x) { return clamp(x * a + b, 0, 1); };
    Refuse(absl::StrCat("the activation ", formats::Quoted(name)));
  };
  std::vector<Activation> activations;
  while (activations.size() < count)
    activations.push_back(named(absl::AsciiStrToLower(names[activations.size() % names.size()])));
  return activations;
}

// One direction of a layer.
struct Cell {
  Tensor Clipped(const Tensor& x) const { return std::isinf(clip) ? x : clamp(x, -clip, clip); }

  State Rnn(const Tensor& x, const State& state) const {
    return {f[0](Clipped(x + linear(state[0], hidden)))};
  }

  // Its gates are the update, the reset and the candidate.
  State Gru(const Tensor& x, const State& state) const {
    const Tensor& h = state[0];
    const SymInt size = h.size(1);
    const auto rows = [&](const Tensor& y, int64_t dim, int64_t first, int64_t count) {
      return y.defined() ? narrow(y, dim, size * first, size * count) : y;
    };
    const Tensor from_hidden = resets_after
                                   ? linear(h, hidden, hidden_bias)
                                   : linear(h, rows(hidden, 0, 0, 2), rows(hidden_bias, 0, 0, 2));
    const auto gate = [&](int64_t which) {
      return f[0](Clipped(rows(x, 1, which, 1) + rows(from_hidden, 1, which, 1)));
    };
    const Tensor recalled =
        resets_after ? gate(1) * rows(from_hidden, 1, 2, 1)
                     : linear(gate(1) * h, rows(hidden, 0, 2, 1), rows(hidden_bias, 0, 2, 1));
    const Tensor candidate = f[1](Clipped(rows(x, 1, 2, 1) + recalled));
    return {candidate + gate(0) * (h - candidate)};
  }

  // Its gates are the input, the output, the forget gate and the candidate.
  State Lstm(const Tensor& x, const State& state) const {
    const SymInt size = state[0].size(1);
    const std::vector<Tensor> gates =
        split_with_sizes(x + linear(state[0], hidden), Shape(4, size), 1);
    const auto gate = [&](int64_t which, const Tensor& c) {
      return f[0](Clipped(peepholes.defined()
                              ? gates[which] + narrow(peepholes, 0, size * which, size) * c
                              : gates[which]));
    };
    const Tensor admit = gate(0, state[1]);
    const Tensor c =
        (couples ? 1 - admit : gate(2, state[1])) * state[1] + admit * f[1](Clipped(gates[3]));
    return {gate(1, c) * f[2](c), c};
  }

  const Activation* f;
  Tensor hidden, hidden_bias, peepholes;
  double clip;
  bool resets_after, couples;
};

Result Recurrent(const Call& c) {
  c.Ignore({"hidden_size"});
  const bool is_lstm = c.op() == "LSTM", is_gru = c.op() == "GRU", batch_first = c.flag("layout");
  const std::string_view direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  using Names = std::vector<std::string_view>;
  const std::vector<Activation> activations = Activations(c,
                                                          is_lstm ? Names{"sigmoid", "tanh", "tanh"}
                                                          : is_gru ? Names{"sigmoid", "tanh"}
                                                                   : Names{"tanh"},
                                                          directions);
  const auto time_first = [&](const Tensor& y) { return batch_first ? transpose(y, 0, 1) : y; };
  const Tensor x = time_first(WithRank(c[0], 3));
  const SymInt size = WithRank(c[2], 3).size(2), gates = c[2].size(1);

  std::vector<Tensor> outputs;
  std::vector<State> last(is_lstm ? 2 : 1);
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](size_t input) {
      return c.has_input(input) ? select(c[input], 0, d) : Tensor();
    };
    Cell cell = {&activations[d * activations.size() / directions],
                 own(2),
                 {},
                 own(7),
                 c.real("clip", kInfinity),
                 c.flag("linear_before_reset"),
                 c.flag("input_forget")};
    Tensor bias = own(3);
    if (bias.defined()) {
      cell.hidden_bias = narrow(bias, 0, gates, gates);
      bias = is_gru ? narrow(bias, 0, 0, gates) : narrow(bias, 0, 0, gates) + cell.hidden_bias;
    }
    State first;
    for (size_t i = 0; i < last.size(); ++i)
      first.push_back(c.has_input(5 + i)
                          ? ExpandTo(select(time_first(c[5 + i]), 0, d), {x.size(1), size})
                          : zeros({x.size(1), size}, x.dtype()));
    // The input's terms need no state, so one product gives them for every step.
    std::vector<Tensor> rows = {linear(x, select(c[1], 0, d), bias)};
    if (c.has_input(4)) rows.push_back(unsqueeze(unsqueeze(arange(x.size(0)), 1) < c[4], 2));
    const auto step = [&](const State& state, const std::vector<Tensor>& row) {
      State next = is_lstm  ? cell.Lstm(row[0], state)
                   : is_gru ? cell.Gru(row[0], state)
                            : cell.Rnn(row[0], state);
      const Tensor output = row.size() == 1 ? next[0] : where(row[1], next[0], 0);
      for (size_t i = 0; i < next.size() && row.size() > 1; ++i)
        next[i] = where(row[1], next[i], state[i]);
      return std::pair(next, output);
    };
    const auto [state, output] =
        Scan(step, first, rows, {.reverse = d == 1 || direction == "reverse"});
    outputs.push_back(output);
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(state[i]);
  }
  Result result = batch_first ? transpose(stack(outputs, 2), 0, 1) : stack(outputs, 1);
  for (const State& states : last) result.emplace_back(time_first(stack(states)));
  return result;
}

// Each head has a matrix as its state: [batch, heads, key width, value width].
Result LinearAttention(const Call& c) {
  c.Ignore({"chunk_size"});
  const std::string_view rule =
      c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool decays = rule.starts_with("gated"), corrects = rule.ends_with("delta");
  const int64_t query_heads = Positive(c, "q_num_heads"), key_heads = Positive(c, "kv_num_heads");
  const int64_t heads = c.integer("v_num_heads", 0) == 0 ? key_heads : Positive(c, "v_num_heads");
  const auto split = [&](size_t input, const SymInt& count) {
    return transpose(
        unflatten(to(WithRank(c[input], 3), DType::kFloat32), 2, {count, c[input].size(2) / count}),
        0, 1);
  };
  const auto shared = [&](const Tensor& y) {
    return y.size(2).value() < heads ? repeat_interleave(y, heads / y.size(2).value(), 2) : y;
  };
  const Tensor query = shared(split(0, query_heads)), key = shared(split(1, key_heads)),
               value = split(2, heads);
  const double scale = c.real("scale", 0) != 0
                           ? c.real("scale")
                           : 1 / std::sqrt(static_cast<double>(key.size(3).value()));
  const std::vector<Tensor> rows = {unflatten(query, 2, {heads, query.size(2) / heads}),
                                    unsqueeze(key, 4), unsqueeze(value, 3),
                                    decays ? unsqueeze(exp(split(4, heads)), 4) : Tensor(),
                                    corrects ? unsqueeze(split(5, c[5].size(2)), 4) : Tensor()};
  const auto step = [&](Tensor state, const std::vector<Tensor>& row) {
    if (decays) state *= row[3];
    state += row[1] * (corrects ? row[4] * (row[2] - sum(state * row[1], 2, true)) : row[2]);
    return std::pair(state,
                     std::vector{matmul(row[0], state) * scale, c.wants(2) ? state : Tensor()});
  };
  const DType dtype = c.has_input(3) ? c[3].dtype() : c[0].dtype();
  const Tensor first = c.has_input(3) ? to(c[3], DType::kFloat32)
                                      : zeros({key.size(1), heads, key.size(3), value.size(3)});
  const auto [state, each] = Scan(step, first, rows);
  return {to(flatten(transpose(each[0], 0, 1), 2), c[0].dtype()), to(state, dtype),
          c.wants(2) ? to(transpose(each[1], 0, 1), dtype) : Tensor()};
}

const Family kRecurrent = {
    {"GRU LSTM RNN", Recurrent},
    {"LinearAttention", LinearAttention},
};

}  // namespace
}  // namespace isotrace::onnx
