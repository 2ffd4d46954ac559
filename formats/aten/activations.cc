// Activation functions and dropout.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// The input of a softmax, in the dtype of its result.
Tensor Logits(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(x, c.boolean("half_to_float", false) ? DType::kFloat32 : c.dtype("dtype", x.dtype()));
}

Result LeakyRelu(const Call& c) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"negative_slope"})) return leaky_relu(x, c.real("negative_slope", 0.01));
  return where(x <= 0, to(Wide(x) * c.tensor("negative_slope"), x.dtype()), x);
}

// The result, and the `noise`: the factor of each element, which only training changes.
std::pair<Tensor, Tensor> RandomizedRelu(const Call& c) {
  const Tensor x = c.tensor("self"), before = c.optional_tensor("noise");
  const double lower = c.real("lower", 1.0 / 8), upper = c.real("upper", 1.0 / 3);
  if (!c.boolean("training", false)) return {leaky_relu(x, (lower + upper) / 2), before};
  const Tensor noise = where(x <= 0, rand(x.shape(), x.dtype()) * (upper - lower) + lower, 1);
  return {x * noise, noise};
}

Result SoftmaxBackward(const Call& c, bool of_logarithm) {
  const Tensor gradient = Wide(c.tensor("grad_output")), y = Wide(c.tensor("output"));
  const int64_t dim = c.integer("dim");
  return to(of_logarithm ? gradient - exp(y) * sum(gradient, dim, true)
                         : (gradient - sum(gradient * y, dim, true)) * y,
            c.dtype("input_dtype"));
}

Result Threshold(const Call& c) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"threshold", "value"}))
    return threshold(x, c.scalar("threshold"), c.scalar("value"));
  const Tensor wide = Wide(x);
  return where(wide <= ScalarLike(wide, c, "threshold"), ScalarLike(x, c, "value"), x);
}

Result Hardtanh(const Call& c) {
  const Tensor x = c.tensor("self");
  return c.computed({"min_val", "max_val"})
             ? clamp(x, ScalarLike(x, c, "min_val", -1), ScalarLike(x, c, "max_val", 1))
             : hardtanh(x, c.scalar("min_val", -1), c.scalar("max_val", 1));
}

Result Shrink(const Call& c, bool soft) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"lambd"})) return (soft ? softshrink : hardshrink)(x, c.real("lambd", 0.5));
  const Tensor size = ScalarLike(x, c, "lambd");
  return where(abs(x) <= size, 0, soft ? x - sign(x) * size : x);
}

// What `elu` gives for a scale of 1. The unused exponent is 0, since it could overflow.
Tensor Exponential(const Tensor& x, const Tensor& alpha, const Tensor& input_scale) {
  return where(x > 0, x, expm1(clamp(x, {}, 0) * input_scale) * alpha);
}

Result Elu(const Call& c) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"alpha", "scale", "input_scale"}))
    return elu(x, c.real("alpha", 1), c.real("scale", 1), c.real("input_scale", 1));
  const Tensor y = Exponential(Wide(x), c.tensor("alpha", 1), c.tensor("input_scale", 1));
  return to(y * c.tensor("scale", 1), x.dtype());
}

Result Celu(const Call& c) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"alpha"})) return celu(x, c.real("alpha", 1));
  const Tensor wide = Wide(x), alpha = ScalarLike(wide, c, "alpha");
  return to(Exponential(wide, alpha, 1 / alpha), x.dtype());
}

Result Softplus(const Call& c) {
  const Tensor x = c.tensor("self");
  if (!c.computed({"beta", "threshold"}))
    return softplus(x, c.real("beta", 1), c.real("threshold", 20));
  const Tensor wide = Wide(x), beta = ScalarLike(wide, c, "beta", 1), scaled = wide * beta;
  const Tensor smooth = -log_sigmoid(-scaled) / beta;
  return to(where(scaled > c.tensor("threshold", 20), wide, smooth), x.dtype());
}

Result Dropout(const Call& c, Tensor (*drop)(const Operand&, double, bool)) {
  return drop(c.tensor(c.has("input") ? "input" : "self"), c.real("p"), c.boolean("train"));
}

const Family kActivations = {
    {"relu", [](const Call& c) -> Result { return relu(c.tensor("self")); }},
    {"relu6", [](const Call& c) -> Result { return relu6(c.tensor("self")); }},
    {"leaky_relu", LeakyRelu},
    {"prelu", [](const Call& c) -> Result { return prelu(c.tensor("self"), c.tensor("weight")); }},
    {"rrelu", [](const Call& c) -> Result { return RandomizedRelu(c).first; }},
    {"rrelu_with_noise_functional", [](const Call& c) -> Result { return RandomizedRelu(c); }},
    {"rrelu_with_noise",
     [](const Call& c) -> Result {
       const auto [y, noise] = RandomizedRelu(c);
       c.Overwrite("noise", noise);
       return y;
     }},
    {"_softmax_backward_data", [](const Call& c) { return SoftmaxBackward(c, false); }},
    {"_log_softmax_backward_data", [](const Call& c) { return SoftmaxBackward(c, true); }},
    {"native_dropout_backward",
     [](const Call& c) -> Result {
       return c.tensor("grad_output") * c.tensor("mask") * c.real("scale");
     }},
    {"threshold", Threshold},
    {"hardtanh", Hardtanh},
    {"hardsigmoid", [](const Call& c) -> Result { return hardsigmoid(c.tensor("self")); }},
    {"hardswish", [](const Call& c) -> Result { return hardswish(c.tensor("self")); }},
    {"hardshrink", [](const Call& c) { return Shrink(c, false); }},
    {"softshrink", [](const Call& c) { return Shrink(c, true); }},
    {"elu", Elu},
    {"celu", Celu},
    {"selu", [](const Call& c) -> Result { return selu(c.tensor("self")); }},
    {"silu", [](const Call& c) -> Result { return silu(c.tensor("self")); }},
    {"mish", [](const Call& c) -> Result { return mish(c.tensor("self")); }},
    {"gelu",
     [](const Call& c) -> Result {
       return gelu(c.tensor("self"), c.string("approximate", "none"));
     }},
    {"softplus", Softplus},
    {"log_sigmoid log_sigmoid_forward",
     [](const Call& c) -> Result { return log_sigmoid(c.tensor("self")); }},
    {"glu", [](const Call& c) -> Result { return glu(c.tensor("self"), c.integer("dim", -1)); }},
    {"softmax.int _softmax special_softmax",
     [](const Call& c) -> Result { return softmax(Logits(c), c.integer("dim")); }},
    {"log_softmax.int _log_softmax special_log_softmax",
     [](const Call& c) -> Result { return log_softmax(Logits(c), c.integer("dim")); }},
    {"_safe_softmax",
     [](const Call& c) -> Result { return safe_softmax(Logits(c), c.integer("dim")); }},

    {"dropout", [](const Call& c) { return Dropout(c, dropout); }, Aliasing::kIfSame},
    {"feature_dropout", [](const Call& c) { return Dropout(c, feature_dropout); },
     Aliasing::kIfSame},
    {"alpha_dropout", [](const Call& c) { return Dropout(c, alpha_dropout); }, Aliasing::kIfSame},
    {"feature_alpha_dropout", [](const Call& c) { return Dropout(c, feature_alpha_dropout); },
     Aliasing::kIfSame},
    {"native_dropout",
     [](const Call& c) -> Result {
       return native_dropout(c.tensor("input"), c.real("p"), c.boolean("train", true));
     }},
};

}  // namespace
}  // namespace isotrace::aten
