// Convolution and pooling. docs/performance.md compares these kernels with oneDNN's.
#include <limits>
#include <utility>

#include "isotrace/kernels/simd/conv/depthwise.h"
#include "isotrace/kernels/simd/conv/pooling.h"
#include "isotrace/kernels/simd/conv/unfolded.h"
#include "isotrace/kernels/simd/conv/unpooling.h"
#include "isotrace/kernels/simd/conv/winograd.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/windows.h"

namespace isotrace::runtime {
namespace {

using kernels::Convolution;
using kernels::Pooling;

Arrays WithPackedFilter(Lowering& lowering, const Group& group, Convolution convolution) {
  const Node& call = group.call();
  const kernels::Threads& threads = lowering.threads();
  const float* data = ConstantFilter(lowering, call);
  const bool is_depthwise = convolution.groups != 1;
  if (data == nullptr || (is_depthwise && !kernels::SuitsDepthwise(convolution))) return {};
  WeightCache& cache = *lowering.setting().weights;
  const float* filter = is_depthwise ? cache.DepthwiseFilter(convolution, data, threads)
                                     : cache.Filter(convolution, data, threads);
  if (filter == nullptr) return {};
  const Array out = NewImage(lowering, call);
  Arrays inputs = {
      UnpaddedImageOf(lowering, *call.input(0), 0, convolution.window),
      lowering.plan().AddConstant(filter, DType::kFloat32, lowering.SizesOf(*call.input(1)))};
  AddEpilogueOperands(lowering, group, out, inputs);
  const auto* exact = lowering.setting().read_exactly;
  const bool winograd =
      exact != nullptr && !exact->contains(&call) && kernels::SuitsWinograd(convolution, threads);
  auto* prepare = is_depthwise ? kernels::PrepareDepthwise
                  : winograd   ? kernels::PrepareWinograd
                               : kernels::PrepareDirectConvolution;
  lowering.plan().Emit(prepare(convolution, group.epilogue, threads), inputs, {out},
                       FlopsOf(convolution));
  return {out};
}

// Unfolding takes any convolution, but is slower than oneDNN where that has fast code.
Arrays LowerConvolution(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Convolution convolution = ConvolutionOf(lowering, call);
  if (Arrays result = WithPackedFilter(lowering, group, convolution); !result.empty())
    return result;
  if (Arrays result = lowering.PassOn(SimdProvider(), group); !result.empty()) return result;
  const Array out = NewImage(lowering, call);
  const Arrays inputs = {ImageOf(lowering, *call.input(0)),
                         lowering.plan().RowMajor(lowering.ArrayOf(*call.input(1)))};
  lowering.plan().Emit(kernels::PrepareUnfoldedConvolution(convolution, lowering.threads()), inputs,
                       {out}, FlopsOf(convolution));
  return lowering.ApplyEpilogue(group, out);
}

template <auto kPrepare>
Arrays LowerGradient(Lowering& lowering, const Group& group) {
  if (Arrays result = lowering.PassOn(SimdProvider(), group); !result.empty()) return result;
  const Node& call = group.call();
  return EmitGradient(lowering, call, kPrepare(ConvolutionOf(lowering, call), lowering.threads()));
}

// oneDNN's is a little faster, but allocates, and its maximum needs a further pass to find NaN.
Arrays LowerPool(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Pooling pooling = PoolingOf(call);
  const Array out = NewImage(lowering, call);
  kernels::Window window = WindowOf(lowering, call);
  const double fill = pooling == Pooling::kMax ? -std::numeric_limits<double>::infinity() : 0;
  const Array image = UnpaddedImageOf(lowering, *call.input(0), fill, window);
  lowering.plan().Emit(kernels::PreparePooling(pooling, window, lowering.threads()), {image},
                       {out});
  return {out};
}

Arrays LowerUnpool(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return EmitPooling(
      lowering, call,
      kernels::PrepareUnpooling(PoolingOf(call), WindowOf(lowering, call), lowering.threads()));
}

ISOTRACE_EARLY const SimdRule kRules[] = {
    SimdRule({"convolution", TakesF32, LowerConvolution, Placement::kProduct}),
    SimdRule({"convolution_backward_input", TakesF32,
              LowerGradient<kernels::PrepareUnfoldedBackwardInput>}),
    SimdRule({"convolution_backward_weight", TakesF32,
              LowerGradient<kernels::PrepareUnfoldedBackwardWeight>}),
    SimdRule({"max_pool", TakesF32, LowerPool}),
    SimdRule({"avg_pool", TakesF32, LowerPool}),
    SimdRule({"max_pool_backward", TakesF32, LowerUnpool}),
    SimdRule({"avg_pool_backward", TakesF32, LowerUnpool}),
};

}  // namespace
}  // namespace isotrace::runtime
