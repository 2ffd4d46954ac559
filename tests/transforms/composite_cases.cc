#include <string>

#include "isotrace/tests/transforms/cases.h"

namespace isotrace {
namespace {

using X = const Values&;
using D = Draw&;

Example One(Values inputs, const std::function<Tensor(X)>& f) {
  return {std::move(inputs), [f](X x) { return Values{f(x)}; }};
}

Case Mapping(std::string name, Tensor (*f)(const Tensor&), int64_t min_rank = 0) {
  return {std::move(name),
          [=](D d) { return One({d.Real(d.Sizes(min_rank))}, [=](X x) { return f(x[0]); }); }};
}

Case Along(std::string name, Tensor (*f)(const Tensor&, int64_t), int64_t min_rank) {
  return {std::move(name), [=](D d) {
            const Tensor input = d.Real(d.Sizes(min_rank));
            return One({input}, [=, dim = d.DimOf(input)](X x) { return f(x[0], dim); });
          }};
}

// An operand that may be left out.
Tensor Optional(X x, size_t index) { return index < x.size() ? x[index] : Tensor(); }

Example Linear(D d) {
  Values inputs = {d.Real(d.Sizes(1))};
  inputs.push_back(d.Real({3, inputs[0].size(-1)}));
  if (d.Coin()) inputs.push_back(d.Real({3}));
  return One(inputs, [](X x) { return linear(x[0], x[1], Optional(x, 2)); });
}

Example Norm(D d, bool centred) {
  Values inputs = {d.Real(d.Sizes(2))};
  const Shape shape(inputs[0].shape().end() - d.Int(1, 2), inputs[0].shape().end());
  for (int64_t more = d.Int(0, centred ? 2 : 1); more > 0; --more) inputs.push_back(d.Real(shape));
  return One(inputs, [=](X x) {
    return centred ? layer_norm(x[0], shape, Optional(x, 1), Optional(x, 2), 0.1)
                   : rms_norm(x[0], shape, Optional(x, 1), 0.1);
  });
}

// A bool mask often hides a whole row.
Example Attention(D d) {
  const Shape s = d.Sizes(4, 4);
  Values inputs = {d.Real({s[0], s[1], s[3]}), d.Real({s[0], s[2], s[3]}), d.Real({s[0], s[2], 2})};
  if (d.Coin()) inputs.push_back(d.Coin() ? d.Mask({s[1], s[2]}) : d.Real({s[1], s[2]}));
  return One(inputs, [causal = d.Coin()](X x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], Optional(x, 3), causal);
  });
}

Example SafeSoftmax(D d) {
  return One({d.Real({4, 2}), d.Mask({4, 2})}, [](X x) {
    const Tensor hidden = masked_fill(x[0], x[1], -std::numeric_limits<double>::infinity());
    return Apply(Op::Named("safe_softmax"), hidden, -1);
  });
}

Example CrossEntropy(D d) {
  const Tensor logits = d.Real(d.Sizes(1));
  const int64_t classes = logits.dim() == 1 ? 0 : 1;
  Shape examples = logits.shape();
  examples.erase(examples.begin() + classes);
  return One({logits, d.Index(examples, logits.size(classes))},
             [](X x) { return cross_entropy(x[0], x[1]); });
}

// One part goes unused.
Example Splits(D d) {
  return {{d.Real({d.Int(1, 3), 6})}, [](X x) {
            const Values thirds = chunk(x[0], 3, -1), parts = split_with_sizes(x[0], {1, 0, 5}, 1);
            return Values{thirds[0], thirds[2], parts[1], parts[2], chunk(x[0], 1)[0]};
          }};
}

Example Convolutions(D d) {
  return {{d.Real({2, 2, 3, 4}), d.Real({2, 2, 2, 2}), d.Real({2})}, [](X x) {
            return Values{conv1d(select(x[0], 3, 1), select(x[1], 3, 0), x[2]),
                          conv2d(select(x[0], 0, 0), x[1], x[2], 2, 1),
                          conv3d(unsqueeze(x[0], 2), unsqueeze(x[1], 2), x[2]), max_pool2d(x[0], 2),
                          avg_pool2d(x[0], 2, 1)};
          }};
}

Example Movement(D d) {
  return {{d.Real({2, 3, 4}), d.Real({2, 3, 4})}, [](X x) {
            return Values{view(x[0], {4, -1}),
                          unflatten(flatten(x[0], 1), -1, {2, 6}),
                          squeeze(narrow(transpose(x[0], 0, 2), 1, 1, 1), 1),
                          stack(x, -2),
                          constant_pad_nd(x[0], {1, -1, 0, 2}, 0.5),
                          tril(x[0], 1) + triu(x[1]),
                          sum_to_size(x[0], {3, 1})};
          }};
}

Example Bounds(D d) {
  const Shape shape = d.Sizes();
  return {{d.Real(shape), d.Real(d.Within(shape)), d.Real({}), d.Mask(shape)}, [](X x) {
            return Values{clamp(x[0], x[1], 1), masked_fill(x[0], x[3], x[2]),
                          mse_loss(x[0], x[1])};
          }};
}

Example Embedding(D d) {
  return One({d.Real({4, 3}), d.Index(d.Sizes(0, 2), 4)},
             [](X x) { return embedding(x[0], x[1]); });
}

}  // namespace

std::vector<Case> CompositeCases() {
  using T = const Tensor&;
  return {
      Mapping("relu", [](T x) { return relu(x); }),
      Mapping("leaky_relu", [](T x) { return leaky_relu(x); }),
      Mapping("silu", [](T x) { return silu(x); }),
      Mapping("gelu", [](T x) { return gelu(x); }),
      Mapping("gelu_tanh", [](T x) { return gelu(x, "tanh"); }),
      Mapping("reciprocal", [](T x) { return reciprocal(square(x) + 1); }),
      Mapping("dropout", [](T x) { return dropout(sin(x)); }),
      Mapping("matmul_of_vectors", [](T x) { return matmul(flatten(x), flatten(x)); }),
      Along(
          "softmax", [](T x, int64_t dim) { return softmax(x, dim); }, 0),
      Along(
          "log_softmax", [](T x, int64_t dim) { return log_softmax(x, dim); }, 0),
      Along(
          "logsumexp", [](T x, int64_t dim) { return logsumexp(x, dim); }, 0),
      Along(
          "mean", [](T x, int64_t dim) { return mean(x, dim); }, 0),
      Along(
          "var", [](T x, int64_t dim) { return var(x, dim, 0); }, 1),
      {"linear", Linear},
      {"layer_norm", [](D d) { return Norm(d, true); }},
      {"rms_norm", [](D d) { return Norm(d, false); }},
      {"attention", Attention},
      {"safe_softmax", SafeSoftmax},
      {"cross_entropy", CrossEntropy},
      {"splits", Splits},
      {"convolutions", Convolutions},
      {"movement", Movement},
      {"bounds", Bounds},
      {"embedding", Embedding},
  };
}

}  // namespace isotrace
