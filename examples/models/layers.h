// The layers that the example models share, and the sources of their weights.
#ifndef ISOTRACE_EXAMPLES_MODELS_LAYERS_H_
#define ISOTRACE_EXAMPLES_MODELS_LAYERS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/tree.h"

namespace isotrace::examples {

// Gives a model the weight with this name and shape, or throws. Names are PyTorch's.
using Weights = std::function<Tensor(const std::string& name, const Shape& shape)>;

// Weights to start training from: random matrices, zero biases and unit scales.
Tensor InitialWeight(const std::string& name, const Shape& shape);
// Weights in a file's own floating dtypes. One that is missing or has another shape is an error
// that names it.
Weights UnconvertedWeights(std::map<std::string, Tensor> tensors);
// Converts each weight when it is asked for. Inside a trace that copies nothing, and a compiled
// product goes on reading the narrower weight.
Weights AsFloat32(Weights weights);
// Both of those.
Weights StoredWeights(std::map<std::string, Tensor> tensors);

struct Linear {
  static Linear Create(const Weights& weights, const std::string& name, int64_t in, int64_t out);
  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }

  Tensor weight, bias;
};
// A registered struct can be an argument or a result of Trace, Grad and Jit.
ISOTRACE_STRUCT(Linear, weight, bias);

struct LayerNorm {
  static LayerNorm Create(const Weights& weights, const std::string& name, int64_t width,
                          double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const {
    return layer_norm(x, weight.shape(), weight, bias, epsilon);
  }

  Tensor weight, bias;
  double epsilon = 0;
};
ISOTRACE_STRUCT(LayerNorm, weight, bias, epsilon);

// Rows of a table of any floating dtype, as f32.
Tensor Embed(const Tensor& table, const Tensor& ids);

// From [batch, length, width] to [batch, heads, length, width / heads], and back.
Tensor SplitHeads(const Tensor& x, int64_t heads);
Tensor JoinHeads(const Tensor& x);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_LAYERS_H_
