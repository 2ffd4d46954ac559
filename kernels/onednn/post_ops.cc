#include "isotrace/kernels/onednn/post_ops.h"

namespace isotrace::kernels::onednn {

using dnnl::algorithm;

std::vector<Eltwise> EltwiseSteps(const Activation& activation) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case kNone:
      break;
    case kClamp:
      // oneDNN's relu turns NaN into 0. This pair keeps it, and abs removes elu's -0.
      return {{algorithm::eltwise_elu}, {algorithm::eltwise_abs}};
    case kGelu:
      return {{algorithm::eltwise_gelu_erf}};
    case kGeluTanh:
      return {{algorithm::eltwise_gelu_tanh}};
    case kSilu:
      return {{algorithm::eltwise_swish, 1}};
    case kHardSwish:
      return {{algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}};
  }
  return {};
}

PostOps::PostOps(const Epilogue& epilogue, const Extents& bias_sizes, const Extents& channel_sizes,
                 const Layout& out) {
  int operand = 2;
  const dnnl::memory::desc channels = Describe(Layout::Dense(channel_sizes));
  if (epilogue.scale) AddBinary(algorithm::binary_mul, {channels, operand++});
  if (epilogue.bias && epilogue.scale) {
    AddBinary(algorithm::binary_add, {channels, operand++});
  } else if (epilogue.bias) {
    bias_ = Describe(Layout::Dense(bias_sizes));
    arguments_.push_back({DNNL_ARG_BIAS, {bias_, operand++}});
  }
  const bool activates_last = epilogue.residual == Epilogue::Residual::kBeforeActivation;
  if (!activates_last) AddActivation(epilogue.activation);
  if (epilogue.has_residual()) AddBinary(algorithm::binary_add, {Describe(out), operand++});
  if (activates_last) AddActivation(epilogue.activation);
  arguments_.push_back({DNNL_ARG_DST, {Describe(out), operand}});
}

void PostOps::AddBinary(algorithm algorithm, const Place& operand) {
  arguments_.emplace_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops_.len()) | DNNL_ARG_SRC_1, operand);
  ops_.append_binary(algorithm, operand.desc);
}

void PostOps::AddActivation(const Activation& activation) {
  for (const auto& [function, alpha, beta] : EltwiseSteps(activation))
    ops_.append_eltwise(function, alpha, beta);
}

dnnl::primitive_attr PostOps::attributes() const {
  dnnl::primitive_attr attributes = Attributes();
  attributes.set_post_ops(ops_);
  return attributes;
}

Arguments PostOps::ArgumentsWith(const Place& source, const Place& weights) const {
  Arguments arguments = arguments_;
  arguments.emplace_back(DNNL_ARG_SRC, source);
  arguments.emplace_back(DNNL_ARG_WEIGHTS, weights);
  return arguments;
}

}  // namespace isotrace::kernels::onednn
