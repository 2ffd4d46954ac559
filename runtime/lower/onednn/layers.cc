// Activations, arithmetic, softmax and layer norm. Our loops fuse these, so oneDNN gets them only
// if it is listed ahead of ours.
#include "isotrace/kernels/onednn/layers.h"

#include <algorithm>
#include <utility>

#include "isotrace/runtime/lower/onednn/redo.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

bool HasF32Tensors(const Node& call) {
  return TakesF32(call) && call.type().rank() > 0 &&
         std::ranges::all_of(call.inputs(), [](const Node* input) {
           return input->type().is_none() || TakesF32(*input);
         });
}

// As it lies, if that is without gaps, so that channels-last images stay so.
Array CompactArrayOf(Lowering& lowering, const Node& node) {
  const Array array = lowering.ArrayOf(node);
  return array.layout.IsCompact() ? array : lowering.plan().RowMajor(array);
}

Arrays Emit(Lowering& lowering, kernels::KernelPtr kernel, const Arrays& inputs,
            const Layout& layout) {
  if (kernel == nullptr) return {};
  const Array out = lowering.plan().AddTemporary(DType::kFloat32, layout);
  lowering.plan().Emit(std::move(kernel), inputs, {out});
  return {out};
}

Arrays LowerActivation(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const kernels::Activation activation = ActivationOf(call);
  const Array x = CompactArrayOf(lowering, *call.input(0));
  Arrays result = Emit(
      lowering, kernels::PrepareOneDnnActivation(activation, x.layout.numel(), lowering.threads()),
      {x}, x.layout);
  if (!result.empty() && activation.kind == kernels::Activation::Kind::kGelu)
    RedoUnlessFinite(lowering, call, x, result[0]);
  return result;
}

template <kernels::Arithmetic kArithmetic>
Arrays LowerArithmetic(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Extents sizes = lowering.SizesOf(call);
  Arrays inputs = {CompactArrayOf(lowering, *call.input(0)),
                   CompactArrayOf(lowering, *call.input(1))};
  if (inputs[0].sizes() != sizes && call.op().traits().commutative) std::swap(inputs[0], inputs[1]);
  if (inputs[0].sizes() != sizes) return {};
  const Layout& layout = inputs[0].layout;
  Layout other = inputs[1].layout.BroadcastTo(sizes);
  for (size_t dim = 0; dim < other.rank(); ++dim) {
    if (other.strides[dim] == 0) other.sizes[dim] = 1;
  }
  inputs[1] =
      lowering.plan().InLayout(inputs[1].With(other), Layout::Dense(other.sizes, layout.Order()));
  return Emit(lowering,
              kernels::PrepareOneDnnArithmetic(
                  kArithmetic, layout, inputs[1].layout.BroadcastTo(sizes), lowering.threads()),
              inputs, layout);
}

template <bool kLogarithm>
Arrays LowerSoftmax(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Arrays x = lowering.DenseInputs(call);
  const int64_t dim = WrapDim(call.attr("dim").integer(), call.type().rank());
  Arrays result = Emit(
      lowering, kernels::PrepareOneDnnSoftmax(x[0].sizes(), dim, kLogarithm, lowering.threads()), x,
      x[0].layout);
  if (!result.empty()) RedoUnlessFinite(lowering, call, x[0], result[0]);
  return result;
}

Arrays LowerLayerNorm(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Arrays inputs = lowering.DenseInputs(call);
  const int64_t columns = kernels::Product(lowering.AttrOf(call, "normalized_shape").dims());
  const kernels::LayerNorm norm{.rows = inputs[0].layout.numel() / columns,
                                .columns = columns,
                                .scale = !call.input(1)->type().is_none(),
                                .bias = !call.input(2)->type().is_none(),
                                .epsilon = static_cast<float>(call.attr("eps").real())};
  return Emit(lowering, kernels::PrepareOneDnnLayerNorm(norm, lowering.threads()), inputs,
              inputs[0].layout);
}

using enum kernels::Arithmetic;

ISOTRACE_EARLY const OneDnnRule kLayerRules[] = {
    OneDnnRule({"relu", HasF32Tensors, LowerActivation}),
    OneDnnRule({"gelu", HasF32Tensors, LowerActivation}),
    OneDnnRule({"silu", HasF32Tensors, LowerActivation}),
    OneDnnRule({"hardswish", HasF32Tensors, LowerActivation}),
    OneDnnRule({"add", HasF32Tensors, LowerArithmetic<kAdd>}),
    OneDnnRule({"sub", HasF32Tensors, LowerArithmetic<kSub>}),
    OneDnnRule({"mul", HasF32Tensors, LowerArithmetic<kMul>}),
    OneDnnRule({"div", HasF32Tensors, LowerArithmetic<kDiv>}),
    OneDnnRule({"softmax", HasF32Tensors, LowerSoftmax<false>}),
    OneDnnRule({"log_softmax", HasF32Tensors, LowerSoftmax<true>}),
    OneDnnRule({"layer_norm", HasF32Tensors, LowerLayerNorm}),
};

}  // namespace
}  // namespace isotrace::runtime
