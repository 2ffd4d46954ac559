// Convolution and pooling. docs/performance.md compares these kernels with oneDNN's.
#include <limits>
#include <utility>

#include "isotrace/kernels/onednn/bf16.h"
#include "isotrace/kernels/simd/conv/depthwise.h"
#include "isotrace/kernels/simd/conv/overlap_add.h"
#include "isotrace/kernels/simd/conv/pooling.h"
#include "isotrace/kernels/simd/conv/unfolded.h"
#include "isotrace/kernels/simd/conv/unpooling.h"
#include "isotrace/kernels/simd/conv/winograd.h"
#include "isotrace/kernels/simd/gemm/folding.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/providers.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/simd/narrow_products.h"
#include "isotrace/runtime/lower/windows.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Convolution;
using kernels::Pooling;

// Emits it with folded pixels, if that pays, and gives the sum of its result. The operands are
// those of the plain convolution.
std::optional<Array> EmitFolded(Lowering& lowering, const Group& group,
                                const Convolution& convolution, const float* data, Arrays inputs,
                                const Array& out) {
  const kernels::Threads& threads = lowering.threads();
  PlanBuilder& plan = lowering.plan();
  const int64_t pixels = kernels::PixelsToFold(convolution);
  if (pixels == 1) return std::nullopt;
  const float* filter =
      lowering.setting().weights->FoldedFilter(convolution, pixels, data, threads);
  if (filter == nullptr) return std::nullopt;
  inputs[1] = plan.AddConstant(filter, DType::kFloat32, inputs[1].sizes());
  for (size_t i = 2; i < inputs.size() - (group.epilogue.has_residual() ? 1 : 0); ++i)
    inputs[i] = plan.RowMajor(inputs[i].With({{pixels, convolution.outputs()}, {0, 1}}));
  plan.Emit(kernels::PrepareDirectConvolution(kernels::Folded(convolution, pixels), group.epilogue,
                                              threads),
            inputs, {out}, FlopsOf(convolution));
  kernels::LoopProgram total(kernels::Layout::Dense({out.layout.numel()}));
  total.StoreTotal("sum", total.Load(DType::kFloat32, {1}), {0});
  const Array sum = plan.AddTemporary(DType::kFloat32, {});
  plan.Emit(kernels::PrepareLoop(total, threads), {out}, {sum});
  return sum;
}

bool TakesWinograd(const Lowering& lowering, const Node& call, const Convolution& convolution) {
  const auto* exact = lowering.setting().read_exactly;
  return exact != nullptr && !exact->contains(&call) &&
         kernels::SuitsWinograd(convolution, lowering.threads());
}

// Winograd's method saves more than vectors of bf16 do, and less than tiles.
bool IsFasterInF32(Lowering& lowering, const Node& call, const Convolution& convolution) {
  return kernels::Bf16UnitOfProcessor() != kernels::Bf16Unit::kTiles &&
         !IsIntegerWeights(*call.input(1)) && ConstantFilter(lowering, call) != nullptr &&
         TakesWinograd(lowering, call, convolution);
}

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
  const bool winograd = TakesWinograd(lowering, call, convolution);
  auto* prepare = is_depthwise ? kernels::PrepareDepthwise
                  : winograd   ? kernels::PrepareWinograd
                               : kernels::PrepareDirectConvolution;
  if (!is_depthwise && !winograd)
    lowering.plan().set_unless_finite(EmitFolded(lowering, group, convolution, data, inputs, out));
  lowering.plan().Emit(prepare(convolution, group.epilogue, threads), inputs, {out},
                       FlopsOf(convolution));
  lowering.plan().set_unless_finite(std::nullopt);
  return {out};
}

// Unfolding takes any convolution, but is slower than oneDNN where that has fast code.
Arrays LowerConvolution(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Convolution convolution = ConvolutionOf(lowering, call);
  const bool rounds = RoundsToBf16(lowering, call) && !IsFasterInF32(lowering, call, convolution);
  if (rounds || IsIntegerWeights(*call.input(1))) {
    if (Arrays result = LowerNarrowProduct(lowering, group); !result.empty()) return result;
    if (Arrays result = lowering.PassOn(SimdProvider(), group); !result.empty()) return result;
  }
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

// A transposed convolution with constant weights is one product for all taps, unless the patches
// overlap so much that they would be far larger than the image.
Arrays LowerTransposed(Lowering& lowering, const Group& group) {
  constexpr int64_t kMostOverlap = 5, kMostTaps = 256;
  const Node& call = group.call();
  const Convolution convolution = ConvolutionOf(lowering, call);
  const int64_t taps = convolution.taps(), channels = convolution.inputs();
  const bool suits =
      convolution.groups == 1 && taps <= kMostTaps &&
      convolution.pixels() <=
          kMostOverlap * (kernels::Product(convolution.window.input) / channels) / taps;
  const float* data = suits ? ConstantFilter(lowering, call) : nullptr;
  ConstantMatrix matrix{.depth = convolution.outputs(), .columns = taps * channels};
  for (int64_t tap = 0; data != nullptr && tap < taps; ++tap)
    matrix.blocks.push_back({data + tap, channels * taps, taps, channels});
  const std::optional<Array> packed = data != nullptr ? matrix.Pack(lowering) : std::nullopt;
  if (!packed) return LowerGradient<kernels::PrepareUnfoldedBackwardInput>(lowering, group);
  PlanBuilder& plan = lowering.plan();
  const Array patches = plan.AddTemporary(
      DType::kFloat32, kernels::Layout::Dense({convolution.pixels(), matrix.columns}));
  const kernels::Matmul product{kernels::Layout::Dense({convolution.pixels(), matrix.depth}),
                                packed->layout, patches.layout,
                                kernels::PackedMatrix::Of(matrix.depth, matrix.columns).width};
  plan.Emit(kernels::PrepareGemm(product, lowering.threads()),
            {ImageOf(lowering, *call.input(0)), *packed}, {patches}, FlopsOf(convolution));
  const Array out = NewImage(lowering, call);
  plan.Emit(kernels::PrepareOverlapAdd(convolution.window, lowering.threads()), {patches}, {out});
  return {out};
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

// oneDNN takes the windows that our kernel declines. Without it, a call that may have such is
// opened.
bool TakesUnpooling(const Node& call) {
  if (!TakesF32(call)) return false;
  if (OneDnnProvider() != nullptr) return true;
  kernels::Window window = {.input = {1, 1},
                            .kernel = call.attr("kernel_size").dims(),
                            .stride = call.attr("stride").dims(),
                            .padding = call.attr("padding").dims()};
  for (const SymInt& size : absl::MakeConstSpan(call.type().shape()).subspan(2)) {
    if (!size.is_constant()) return false;
    window.input.push_back(size.value());
  }
  return kernels::UnpoolingTakes(window);
}

Arrays LowerUnpool(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return EmitPooling(
      lowering, call,
      kernels::PrepareUnpooling(PoolingOf(call), WindowOf(lowering, call), lowering.threads()));
}

ISOTRACE_EARLY const SimdRule kWindowRules[] = {
    SimdRule({"convolution", TakesF32, LowerConvolution, Placement::kProduct}),
    SimdRule({"convolution_backward_input", TakesF32, LowerTransposed}),
    SimdRule({"convolution_backward_weight", TakesF32,
              LowerGradient<kernels::PrepareUnfoldedBackwardWeight>}),
    SimdRule({"max_pool", TakesF32, LowerPool}),
    SimdRule({"avg_pool", TakesF32, LowerPool}),
    SimdRule({"max_pool_backward", TakesUnpooling, LowerUnpool}),
    SimdRule({"avg_pool_backward", TakesUnpooling, LowerUnpool}),
};

}  // namespace
}  // namespace isotrace::runtime
