// Convolution and pooling.
#include <algorithm>
#include <limits>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/kernels/simd/conv/depthwise.h"
#include "isotrace/kernels/simd/conv/pooling.h"
#include "isotrace/kernels/simd/conv/unfolded.h"
#include "isotrace/kernels/simd/conv/unpooling.h"
#include "isotrace/kernels/simd/conv/winograd.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/loop/fused.h"
#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {
namespace {

using kernels::Convolution;
using kernels::Epilogue;
using kernels::Layout;
using kernels::Pooling;

Array Image(Lowering& lowering, const Node& node) {
  const Array array = lowering.ArrayOf(node);
  return lowering.plan().InLayout(array, kernels::ChannelsLast(array.sizes()));
}

// For a cat of one image between constant fills, the image's position among the operands.
std::optional<size_t> FramedPart(const Node& cat) {
  const auto fills = [](const Node* part) { return part->Calls(prim::full); };
  if (!cat.Calls(prim::cat) || WrapDim(cat.attrs()[0].integer(), cat.type().rank()) < 2 ||
      std::ranges::count_if(cat.inputs(), fills) + 1 != std::ssize(cat.inputs()) ||
      std::ranges::any_of(
          cat.inputs(), [](const Node* part) { return part->type().dtype() != DType::kFloat32; })) {
    return std::nullopt;
  }
  return std::ranges::find_if_not(cat.inputs(), fills) - cat.inputs().begin();
}

// The image inside the borders of `fill` that `node` has, which `window` then takes as padding.
Array InsideBorders(Lowering& lowering, const Node* node, double fill, kernels::Window& window) {
  const auto has_fill = [&](const Node* part) {
    if (!part->Calls(prim::full)) return true;
    const Scalar& value = part->attrs()[1].scalar();
    return value.is_constant() && value.ToDouble() == fill;
  };
  while (lowering.IsDeferred(*node) && std::ranges::all_of(node->inputs(), has_fill)) {
    const size_t inner = FramedPart(*node).value_or(0);
    if (kernels::Product(lowering.SizesOf(*node->input(inner))) == 0) break;
    const int64_t dim = WrapDim(node->attrs()[0].integer(), node->type().rank());
    for (size_t i = 0; i < inner; ++i)
      window.padding[dim - 2] += lowering.SizesOf(*node->input(i))[dim];
    node = node->input(inner);
  }
  window.input = lowering.SizesOf(*node);
  return Image(lowering, *node);
}

Array NewImage(Lowering& lowering, const Node& node) {
  return lowering.plan().AddTemporary(DType::kFloat32,
                                      kernels::ChannelsLast(lowering.SizesOf(node)));
}

Convolution ConvolutionOf(const Node& call, const Extents& input, const Extents& weights,
                          const Extents& output) {
  const Attrs& attrs = call.attrs();
  const Extents kernel(weights.begin() + 2, weights.end());
  return {{input, output, kernel, attrs[0].dims(), attrs[1].dims(), attrs[2].dims()},
          attrs[3].integer()};
}

kernels::Window WindowOf(const Node& pool, const Extents& input, const Extents& output) {
  const Attrs& attrs = pool.attrs();
  return {input,           output,          attrs[0].dims(),
          attrs[1].dims(), attrs[2].dims(), Extents(input.size() - 2, 1)};
}

double FlopsOf(const Convolution& convolution) {
  const int64_t depth = convolution.inputs() / convolution.groups * convolution.taps();
  return 2 * static_cast<double>(kernels::Product(convolution.window.output)) *
         static_cast<double>(depth);
}

Array LowerBackwardInput(Lowering& lowering, const Node& call) {
  const Convolution convolution =
      ConvolutionOf(call, lowering.SizesOf(call), lowering.SizesOf(*call.input(1)),
                    lowering.SizesOf(*call.input(0)));
  kernels::KernelPtr kernel = kernels::PrepareConvolutionBackwardInput(convolution);
  if (kernel == nullptr) kernel = kernels::PrepareUnfoldedBackwardInput(convolution);
  const Array gradient = Image(lowering, *call.input(0));
  const Array weights = lowering.plan().RowMajor(lowering.ArrayOf(*call.input(1)));
  Array out = NewImage(lowering, call);
  lowering.plan().Emit(std::move(kernel), {gradient, weights}, {out}, FlopsOf(convolution));
  return out;
}

Array LowerBackwardWeight(Lowering& lowering, const Node& call) {
  const Extents sizes = lowering.SizesOf(call);
  const Convolution convolution = ConvolutionOf(call, lowering.SizesOf(*call.input(1)), sizes,
                                                lowering.SizesOf(*call.input(0)));
  kernels::KernelPtr kernel = kernels::PrepareConvolutionBackwardWeight(convolution);
  if (kernel == nullptr) kernel = kernels::PrepareUnfoldedBackwardWeight(convolution);
  const Array gradient = Image(lowering, *call.input(0));
  const Array input = Image(lowering, *call.input(1));
  Array out = lowering.plan().AddTemporary(DType::kFloat32, Layout::Dense(sizes));
  lowering.plan().Emit(std::move(kernel), {gradient, input}, {out}, FlopsOf(convolution));
  return out;
}

// oneDNN's maximum loses NaN and -inf. The sum of squares is finite only if `input` has neither,
// and where it is not, the reference kernel overwrites `out`.
void RedoUnlessFinite(Lowering& lowering, const Node& call, const Array& input, const Array& out) {
  PlanBuilder& plan = lowering.plan();
  kernels::FusedProgram squares{.sizes = {input.layout.numel()}, .inputs = {{.strides = {1}}}};
  const int x = squares.Emit(kernels::Opcode::kInput);
  squares.outputs = {{squares.Emit(kernels::Opcode::kMul, x, x), DType::kFloat32, {0}, true}};
  const Array sum = plan.AddTemporary(DType::kFloat32, {});
  plan.Emit(kernels::PrepareFused(squares), {input}, {sum});
  plan.set_unless_finite(sum);
  plan.Copy(lowering.Reference(call), out);
  plan.set_unless_finite(std::nullopt);
}

// oneDNN's is a little faster, but allocates, and its maximum needs a further pass to find NaN.
Array LowerPool(Lowering& lowering, const Node& call, Pooling pooling) {
  Array out = NewImage(lowering, call);
  kernels::Window window = WindowOf(call, lowering.SizesOf(*call.input(0)), out.sizes());
  const double padding = pooling == Pooling::kMax ? -std::numeric_limits<double>::infinity() : 0;
  const Array image = InsideBorders(lowering, call.input(0), padding, window);
  lowering.plan().Emit(kernels::PreparePooling(pooling, window), {image}, {out});
  return out;
}

std::optional<Array> LowerUnpool(Lowering& lowering, const Node& call, Pooling pooling) {
  const kernels::Window window =
      WindowOf(call, lowering.SizesOf(call), lowering.SizesOf(*call.input(0)));
  kernels::KernelPtr kernel = kernels::PrepareUnpooling(pooling, window);
  const bool is_own = kernel != nullptr;
  if (!is_own) kernel = kernels::PrepareOneDnnPooling(pooling, window);
  if (kernel == nullptr) return std::nullopt;
  Arrays inputs;
  for (const Node* input : call.inputs()) inputs.push_back(Image(lowering, *input));
  Array out = NewImage(lowering, call);
  lowering.plan().Emit(std::move(kernel), inputs, {out});
  if (!is_own && pooling == Pooling::kMaxBackward) RedoUnlessFinite(lowering, call, inputs[1], out);
  return out;
}

// For constant weights. docs/performance.md compares these kernels with oneDNN's.
std::optional<Array> LowerOwnConvolution(Lowering& lowering, const Group& group,
                                         Convolution convolution, const float* data) {
  const Node& call = *group.nodes[0];
  const bool is_depthwise = convolution.groups != 1;
  if (data == nullptr || (is_depthwise && !kernels::SuitsDepthwise(convolution)))
    return std::nullopt;
  WeightCache& cache = *lowering.weights();
  const float* filter =
      is_depthwise ? cache.DepthwiseFilter(convolution, data) : cache.Filter(convolution, data);
  if (filter == nullptr) return std::nullopt;
  Array out = NewImage(lowering, call);
  Arrays inputs = {
      InsideBorders(lowering, call.input(0), 0, convolution.window),
      lowering.plan().AddConstant(filter, DType::kFloat32, lowering.SizesOf(*call.input(1)))};
  AddEpilogueOperands(lowering, group, out, inputs);
  const bool winograd = lowering.AllowsWinograd(call) && kernels::SuitsWinograd(convolution);
  auto* prepare = is_depthwise ? kernels::PrepareDepthwise
                  : winograd   ? kernels::PrepareWinograd
                               : kernels::PrepareDirectConvolution;
  lowering.plan().Emit(prepare(convolution, group.epilogue), inputs, {out}, FlopsOf(convolution));
  return out;
}

// Applies the group's epilogue to `product` in a loop of its own.
Array LowerEpilogue(Lowering& lowering, const Group& group, Array product) {
  if (group.nodes.size() == 1) return product;
  const Node* last = group.nodes.back();
  lowering.Define(*group.nodes[0], std::move(product));
  LowerFused(
      lowering,
      {.nodes = {group.nodes.begin() + 1, group.nodes.end()}, .results = {last}, .loop = last});
  return lowering.ArrayOf(*last);
}

}  // namespace

bool IsBorder(const Node& node) {
  if (node.users().size() != 1 || !FramedPart(node)) return false;
  // Padding has a cat for each of up to three dimensions.
  const Node* user = node.users()[0];
  for (int i = 0; i < 2 && user->users().size() == 1 && FramedPart(*user); ++i)
    user = user->users()[0];
  return user->Calls(prim::convolution) || user->Calls(prim::max_pool) ||
         user->Calls(prim::avg_pool);
}

Array LowerConvolution(Lowering& lowering, const Group& group) {
  const Node& call = *group.nodes[0];
  const Array weights = lowering.ArrayOf(*call.input(1));
  const Convolution convolution = ConvolutionOf(call, lowering.SizesOf(*call.input(0)),
                                                weights.sizes(), lowering.SizesOf(call));
  const auto* data = static_cast<const float*>(
      weights.layout.IsRowMajor() ? lowering.ConstantWeights(*call.input(1)) : nullptr);
  if (std::optional<Array> out = LowerOwnConvolution(lowering, group, convolution, data))
    return *std::move(out);
  bool fuses = group.epilogue.activation.suits_onednn();
  kernels::KernelPtr kernel = kernels::PrepareConvolution(
      convolution, fuses ? group.epilogue : Epilogue(),
      data == nullptr ? nullptr : lowering.weights()->ForOneDnn(convolution, data));
  if (kernel == nullptr) {
    kernel = kernels::PrepareUnfoldedConvolution(convolution);
    fuses = false;
  }
  Array out = NewImage(lowering, call);
  Arrays inputs = {Image(lowering, *call.input(0)), lowering.plan().RowMajor(weights)};
  if (fuses) AddEpilogueOperands(lowering, group, out, inputs);
  lowering.plan().Emit(std::move(kernel), inputs, {out}, FlopsOf(convolution));
  return fuses ? out : LowerEpilogue(lowering, group, out);
}

std::optional<Array> LowerWindowed(Lowering& lowering, const Node& call) {
  if (call.type().dtype() != DType::kFloat32) return std::nullopt;
  if (call.Calls(prim::convolution_backward_input)) return LowerBackwardInput(lowering, call);
  if (call.Calls(prim::convolution_backward_weight)) return LowerBackwardWeight(lowering, call);
  if (call.Calls(prim::max_pool)) return LowerPool(lowering, call, Pooling::kMax);
  if (call.Calls(prim::avg_pool)) return LowerPool(lowering, call, Pooling::kAverage);
  if (call.Calls(prim::max_pool_backward))
    return LowerUnpool(lowering, call, Pooling::kMaxBackward);
  if (call.Calls(prim::avg_pool_backward)) {
    return LowerUnpool(lowering, call, Pooling::kAverageBackward);
  }
  return std::nullopt;
}

}  // namespace isotrace::runtime
