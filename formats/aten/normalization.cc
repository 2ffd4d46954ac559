// Normalisation layers.
#include <limits>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/gradients.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

double Eps(const Call& c) {
  c.Ignore({"cudnn_enable", "cudnn_enabled"});
  return c.real("eps", 1e-5);
}

// The dtype of a 16-bit input's statistics depends on the device, and on how it was exported.
void AddStatistics(const Call& c, Result& result, const Tensors& statistics) {
  for (const Tensor& value : statistics) {
    const Type& recorded = c.recorded(result.values.size());
    result.values.push_back(recorded.is_tensor() ? to(value, recorded.dtype()) : value);
  }
}

Result WithStatistics(const Call& c, const Normalized& parts) {
  Result result = parts.output;
  AddStatistics(c, result, {parts.mean, parts.rstd});
  return result;
}

// Inference saves no statistics on a CPU, and the running ones on a GPU.
Normalized BatchNorm(const Call& c, bool training) {
  const Tensor x = c.tensor("input"), weight = c.optional_tensor("weight"),
               bias = c.optional_tensor("bias");
  c.Ignore({"momentum"});
  if (training) return native_batch_norm(x, weight, bias, Eps(c));
  const Tensor mean = c.tensor("running_mean"), var = c.tensor("running_var");
  const Tensor y = batch_norm(x, weight, bias, mean, var, Eps(c));
  const Type& saved = c.recorded(1);
  if (saved.is_tensor() && !saved.numel().Is(0))
    return {y, mean, rsqrt(to(var, saved.dtype()) + Eps(c))};
  const Tensor none = zeros({0}, x.dtype());
  return {y, none, none};
}

// The running statistics after the call. Either may be absent.
RunningStatistics Updated(const Call& c, bool training, decltype(batch_norm_update_stats) update) {
  const Tensor mean = c.optional_tensor("running_mean"), var = c.optional_tensor("running_var");
  if (!training || (!mean.defined() && !var.defined())) return {mean, var};
  return update(c.tensor("input"), mean.defined() ? mean : var, var.defined() ? var : mean,
                c.real("momentum"));
}

void UpdateInPlace(const Call& c, decltype(batch_norm_update_stats) update) {
  const RunningStatistics next = Updated(c, true, update);
  if (c.has("running_mean")) c.Overwrite("running_mean", next.mean);
  if (c.has("running_var")) c.Overwrite("running_var", next.var);
}

Normalized BatchNormInPlace(const Call& c, bool training) {
  Normalized parts = BatchNorm(c, training);
  if (training) UpdateInPlace(c, batch_norm_update_stats);
  return parts;
}

// The fourth result is scratch memory, which only a GPU uses.
Result WithReserve(const Call& c, const Normalized& parts) {
  Result result = WithStatistics(c, parts);
  result.values.push_back(zeros({0}, DType::kUInt8));
  return result;
}

Result WithUpdates(const Call& c, bool training, Result result) {
  const RunningStatistics next = Updated(c, training, batch_norm_update_stats);
  AddStatistics(c, result, {next.mean, next.var});
  return result;
}

Result InstanceNorm(const Call& c) {
  if (!c.boolean("use_input_stats")) return BatchNorm(c, false).output;
  c.Ignore({"momentum"});
  UpdateInPlace(c, instance_norm_update_stats);
  return instance_norm(c.tensor("input"), c.optional_tensor("weight"), c.optional_tensor("bias"),
                       Eps(c));
}

Result RmsNorm(const Call& c) {
  const Tensor x = c.tensor("input");
  const double eps = x.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                  : std::numeric_limits<float>::epsilon();
  return rms_norm(x, c.shape("normalized_shape"), c.optional_tensor("weight"), c.real("eps", eps));
}

// native_group_norm and its backward op are told the sizes, and take any tensor with that many
// elements.
Tensor AsChannels(const Call& c, std::string_view name) {
  const Tensor x = c.tensor(name);
  const Shape sizes = {c.size("N"), c.size("C"), c.size("HxW")};
  return x.dim() >= 2 && x.size(0).Is(sizes[0]) && x.size(1).Is(sizes[1]) ? x : reshape(x, sizes);
}

Tensor LikeInput(const Call& c, const Tensor& y) {
  const Shape shape = c.tensor("input").shape();
  return SameShape(y.shape(), shape) ? y : reshape(y, shape);
}

const Family kNormalization = {
    {"layer_norm",
     [](const Call& c) -> Result {
       return layer_norm(c.tensor("input"), c.shape("normalized_shape"),
                         c.optional_tensor("weight"), c.optional_tensor("bias"), Eps(c));
     }},
    {"native_layer_norm",
     [](const Call& c) -> Result {
       return WithStatistics(
           c, native_layer_norm(c.tensor("input"), c.shape("normalized_shape"),
                                c.optional_tensor("weight"), c.optional_tensor("bias"), Eps(c)));
     }},
    {"native_layer_norm_backward",
     [](const Call& c) -> Result {
       c.Ignore({"bias"});
       return MaskedGradients(
           c, native_layer_norm_backward(c.tensor("grad_out"), c.tensor("input"),
                                         c.shape("normalized_shape"), c.tensor("mean"),
                                         c.tensor("rstd"), c.optional_tensor("weight")));
     }},
    {"rms_norm _fused_rms_norm", RmsNorm},
    {"group_norm",
     [](const Call& c) -> Result {
       return group_norm(c.tensor("input"), c.integer("num_groups"), c.optional_tensor("weight"),
                         c.optional_tensor("bias"), Eps(c));
     }},
    {"native_group_norm",
     [](const Call& c) -> Result {
       Normalized parts =
           native_group_norm(AsChannels(c, "input"), c.integer("group"),
                             c.optional_tensor("weight"), c.optional_tensor("bias"), Eps(c));
       parts.output = LikeInput(c, parts.output);
       return WithStatistics(c, parts);
     }},
    {"native_group_norm_backward",
     [](const Call& c) -> Result {
       const Shape rows = {c.size("N"), c.size("group")};
       LayerGradients gradients = native_group_norm_backward(
           AsChannels(c, "grad_out"), AsChannels(c, "input"), reshape(c.tensor("mean"), rows),
           reshape(c.tensor("rstd"), rows), c.optional_tensor("weight"));
       gradients.input = LikeInput(c, gradients.input);
       return MaskedGradients(c, gradients);
     }},
    {"instance_norm", InstanceNorm},
    {"batch_norm",
     [](const Call& c) -> Result {
       // ATen gives an empty input back, and looks at nothing else.
       if (c.tensor("input").numel().Is(0)) {
         for (const Argument& argument : c.arguments()) c.Ignore({argument.name});
         return c.tensor("input");
       }
       return BatchNormInPlace(c, c.boolean("training")).output;
     }},
    {"native_batch_norm _native_batch_norm_legit _native_batch_norm_legit.no_stats",
     [](const Call& c) -> Result {
       return WithStatistics(c, BatchNormInPlace(c, c.boolean("training")));
     }},
    {"_native_batch_norm_legit_no_training",
     [](const Call& c) { return WithStatistics(c, BatchNorm(c, false)); }},
    {"_native_batch_norm_legit_functional",
     [](const Call& c) {
       const bool training = c.boolean("training");
       return WithUpdates(c, training, WithStatistics(c, BatchNorm(c, training)));
     }},
    {"_batch_norm_no_update", [](const Call& c) { return WithReserve(c, BatchNorm(c, false)); }},
    {"_batch_norm_with_update",
     [](const Call& c) { return WithReserve(c, BatchNormInPlace(c, true)); }},
    {"_batch_norm_with_update_functional",
     [](const Call& c) { return WithUpdates(c, true, WithReserve(c, BatchNorm(c, true))); }},
    {"norm_except_dim",
     [](const Call& c) -> Result {
       return norm_except_dim(c.tensor("v"), c.integer("pow", 2), c.integer("dim", 0));
     }},
    {"_weight_norm",
     [](const Call& c) -> Result {
       return weight_norm(c.tensor("v"), c.tensor("g"), c.integer("dim", 0));
     }},
    {"_weight_norm_interface",
     [](const Call& c) -> Result {
       const int64_t dim = c.integer("dim", 0);
       return {weight_norm(c.tensor("v"), c.tensor("g"), dim),
               norm_except_dim(c.tensor("v"), 2, dim)};
     }},
};

}  // namespace
}  // namespace isotrace::aten
