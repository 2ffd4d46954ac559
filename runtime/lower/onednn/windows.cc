// Convolution and pooling.
#include "isotrace/runtime/lower/windows.h"

#include <utility>

#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/runtime/lower/onednn/redo.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Pooling;

Arrays LowerConvolution(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const kernels::Convolution convolution = ConvolutionOf(lowering, call);
  if (IsIntegerWeights(*call.input(1))) return {};
  const float* data = ConstantFilter(lowering, call);
  const bool fuses = group.epilogue.activation.suits_onednn();
  kernels::KernelPtr kernel = kernels::PrepareConvolution(
      convolution, fuses ? group.epilogue : kernels::Epilogue(),
      data == nullptr
          ? nullptr
          : lowering.setting().weights->ForOneDnn(convolution, data, kernels::MakeConstantWeights),
      lowering.threads(), RoundsToBf16(lowering, call));
  if (kernel == nullptr) return {};
  const Array out = NewImage(lowering, call);
  Arrays inputs = {ImageOf(lowering, *call.input(0)),
                   lowering.plan().RowMajor(lowering.ArrayOf(*call.input(1)))};
  if (fuses) AddEpilogueOperands(lowering, group, out, inputs);
  lowering.plan().Emit(std::move(kernel), inputs, {out}, FlopsOf(convolution));
  return fuses ? Arrays{out} : lowering.ApplyEpilogue(group, out);
}

template <auto kPrepare>
Arrays LowerGradient(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return EmitGradient(lowering, call, kPrepare(ConvolutionOf(lowering, call), lowering.threads()));
}

Arrays LowerPooling(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Pooling pooling = PoolingOf(call);
  Arrays result = EmitPooling(
      lowering, call,
      kernels::PrepareOneDnnPooling(pooling, WindowOf(lowering, call), lowering.threads()));
  if (!result.empty() && (pooling == Pooling::kMax || pooling == Pooling::kMaxBackward)) {
    Array image = lowering.ArrayOf(*call.inputs().back());
    if (!image.layout.IsCompact()) image = ImageOf(lowering, *call.inputs().back());
    RedoUnlessFinite(lowering, call, image, result[0]);
  }
  return result;
}

ISOTRACE_EARLY const OneDnnRule kWindowRules[] = {
    OneDnnRule({"convolution", TakesF32, LowerConvolution, Placement::kProduct}),
    OneDnnRule({"convolution_backward_input", TakesF32,
                LowerGradient<kernels::PrepareConvolutionBackwardInput>}),
    OneDnnRule({"convolution_backward_weight", TakesF32,
                LowerGradient<kernels::PrepareConvolutionBackwardWeight>}),
    OneDnnRule({"max_pool", TakesF32, LowerPooling}),
    OneDnnRule({"avg_pool", TakesF32, LowerPooling}),
    OneDnnRule({"max_pool_backward", TakesF32, LowerPooling}),
    OneDnnRule({"avg_pool_backward", TakesF32, LowerPooling}),
};

}  // namespace
}  // namespace isotrace::runtime
