// Activation functions and dropout.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// The input of a softmax, in the dtype of its result.
Tensor Logits(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(x, c.boolean("half_to_float", false) ? DType::kFloat32 : c.dtype("dtype", x.dtype()));
}

Result RandomizedRelu(const Call& c) {
  const Tensor x = c.tensor("self");
  const double lower = c.real("lower", 1.0 / 8), upper = c.real("upper", 1.0 / 3);
  if (!c.boolean("training", false)) return leaky_relu(x, (lower + upper) / 2);
  return where(x <= 0, x * (rand(x.shape(), x.dtype()) * (upper - lower) + lower), x);
}

Result Dropout(const Call& c, Tensor (*drop)(const Operand&, double, bool)) {
  return drop(c.tensor(c.has("input") ? "input" : "self"), c.real("p"), c.boolean("train"));
}

const Family kActivations = {
    {"relu", [](const Call& c) -> Result { return relu(c.tensor("self")); }},
    {"relu6", [](const Call& c) -> Result { return relu6(c.tensor("self")); }},
    {"leaky_relu",
     [](const Call& c) -> Result {
       return leaky_relu(c.tensor("self"), c.real("negative_slope", 0.01));
     }},
    {"prelu", [](const Call& c) -> Result { return prelu(c.tensor("self"), c.tensor("weight")); }},
    {"rrelu", RandomizedRelu},
    {"threshold",
     [](const Call& c) -> Result {
       return threshold(c.tensor("self"), c.scalar("threshold"), c.scalar("value"));
     }},
    {"hardtanh",
     [](const Call& c) -> Result {
       return hardtanh(c.tensor("self"), c.scalar("min_val", -1), c.scalar("max_val", 1));
     }},
    {"hardsigmoid", [](const Call& c) -> Result { return hardsigmoid(c.tensor("self")); }},
    {"hardswish", [](const Call& c) -> Result { return hardswish(c.tensor("self")); }},
    {"hardshrink",
     [](const Call& c) -> Result { return hardshrink(c.tensor("self"), c.real("lambd", 0.5)); }},
    {"softshrink",
     [](const Call& c) -> Result { return softshrink(c.tensor("self"), c.real("lambd", 0.5)); }},
    {"elu",
     [](const Call& c) -> Result {
       return elu(c.tensor("self"), c.real("alpha", 1), c.real("scale", 1),
                  c.real("input_scale", 1));
     }},
    {"celu", [](const Call& c) -> Result { return celu(c.tensor("self"), c.real("alpha", 1)); }},
    {"selu", [](const Call& c) -> Result { return selu(c.tensor("self")); }},
    {"silu", [](const Call& c) -> Result { return silu(c.tensor("self")); }},
    {"mish", [](const Call& c) -> Result { return mish(c.tensor("self")); }},
    {"gelu",
     [](const Call& c) -> Result {
       return gelu(c.tensor("self"), c.string("approximate", "none"));
     }},
    {"softplus",
     [](const Call& c) -> Result {
       return softplus(c.tensor("self"), c.real("beta", 1), c.real("threshold", 20));
     }},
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
