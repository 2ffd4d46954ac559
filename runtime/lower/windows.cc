#include "isotrace/runtime/lower/windows.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {
namespace {

using kernels::Pooling;

// For a cat of one image between constant fills, the image's position among the operands.
std::optional<size_t> PaddedPart(const Node& cat) {
  const auto fills = [](const Node* part) { return part->Calls(prim::full); };
  if (!cat.Calls(prim::cat) || WrapDim(cat.attr("dim").integer(), cat.type().rank()) < 2 ||
      std::ranges::count_if(cat.inputs(), fills) + 1 != std::ssize(cat.inputs()) ||
      std::ranges::any_of(
          cat.inputs(), [](const Node* part) { return part->type().dtype() != DType::kFloat32; })) {
    return std::nullopt;
  }
  return std::ranges::find_if_not(cat.inputs(), fills) - cat.inputs().begin();
}

}  // namespace

Array ImageOf(Lowering& lowering, const Node& node) {
  const Array array = lowering.ArrayOf(node);
  return lowering.plan().InLayout(array, kernels::ChannelsLast(array.sizes()));
}

Array NewImage(Lowering& lowering, const Node& node) {
  return lowering.plan().AddTemporary(DType::kFloat32,
                                      kernels::ChannelsLast(lowering.SizesOf(node)));
}

bool IsPadding(const Node& node) {
  if (node.users().size() != 1 || !PaddedPart(node)) return false;
  // Padding has a cat for each of up to three dimensions.
  const Node* user = node.users()[0];
  for (int i = 0; i < 2 && user->users().size() == 1 && PaddedPart(*user); ++i)
    user = user->users()[0];
  return user->Calls(prim::convolution) || user->Calls(prim::max_pool) ||
         user->Calls(prim::avg_pool);
}

Array UnpaddedImageOf(Lowering& lowering, const Node& padded, double fill,
                      kernels::Window& window) {
  const auto has_fill = [&](const Node* part) {
    if (!part->Calls(prim::full)) return true;
    const Scalar& value = part->attr("fill_value").scalar();
    return value.is_constant() && value.ToDouble() == fill;
  };
  const Node* node = &padded;
  while (lowering.IsDeferred(*node) && PaddedPart(*node) &&
         std::ranges::all_of(node->inputs(), has_fill)) {
    const size_t inner = PaddedPart(*node).value_or(0);
    if (kernels::Product(lowering.SizesOf(*node->input(inner))) == 0) break;
    const int64_t dim = WrapDim(node->attr("dim").integer(), node->type().rank());
    for (size_t i = 0; i < inner; ++i)
      window.padding[dim - 2] += lowering.SizesOf(*node->input(i))[dim];
    node = node->input(inner);
  }
  window.input = lowering.SizesOf(*node);
  return ImageOf(lowering, *node);
}

kernels::Convolution ConvolutionOf(const Lowering& lowering, const Node& call) {
  const bool forward = call.Calls(prim::convolution);
  const bool gives_weights = call.Calls(prim::convolution_backward_weight);
  const Node& input = forward ? *call.input(0) : gives_weights ? *call.input(1) : call;
  const Extents weights = lowering.SizesOf(gives_weights ? call : *call.input(1));
  return {{lowering.SizesOf(input), lowering.SizesOf(forward ? call : *call.input(0)),
           Extents(weights.begin() + 2, weights.end()), call.attr("stride").dims(),
           call.attr("padding").dims(), call.attr("dilation").dims()},
          call.attr("groups").integer()};
}

const float* ConstantFilter(Lowering& lowering, const Node& convolution) {
  const Node& weights = *convolution.input(1);
  if (!lowering.ArrayOf(weights).layout.IsRowMajor()) return nullptr;
  return static_cast<const float*>(lowering.ConstantWeights(weights));
}

double FlopsOf(const kernels::Convolution& convolution) {
  const int64_t depth = convolution.inputs() / convolution.groups * convolution.taps();
  return 2 * static_cast<double>(kernels::Product(convolution.window.output)) *
         static_cast<double>(depth);
}

Arrays EmitGradient(Lowering& lowering, const Node& call, kernels::KernelPtr kernel) {
  if (kernel == nullptr) return {};
  const bool gives_weights = call.Calls(prim::convolution_backward_weight);
  const Arrays inputs = {ImageOf(lowering, *call.input(0)),
                         gives_weights
                             ? ImageOf(lowering, *call.input(1))
                             : lowering.plan().RowMajor(lowering.ArrayOf(*call.input(1)))};
  Arrays result = gives_weights ? lowering.DenseResults(call) : Arrays{NewImage(lowering, call)};
  lowering.plan().Emit(std::move(kernel), inputs, result, FlopsOf(ConvolutionOf(lowering, call)));
  return result;
}

Pooling PoolingOf(const Node& call) {
  if (call.Calls(prim::max_pool)) return Pooling::kMax;
  if (call.Calls(prim::avg_pool)) return Pooling::kAverage;
  return call.Calls(prim::max_pool_backward) ? Pooling::kMaxBackward : Pooling::kAverageBackward;
}

kernels::Window WindowOf(const Lowering& lowering, const Node& call) {
  Extents input = lowering.SizesOf(*call.input(0)), output = lowering.SizesOf(call);
  if (PoolingOf(call) >= Pooling::kMaxBackward) std::swap(input, output);
  return {input,
          output,
          call.attr("kernel_size").dims(),
          call.attr("stride").dims(),
          call.attr("padding").dims(),
          Extents(input.size() - 2, 1)};
}

Arrays EmitPooling(Lowering& lowering, const Node& call, kernels::KernelPtr kernel) {
  if (kernel == nullptr) return {};
  Arrays inputs;
  for (const Node* input : call.inputs()) inputs.push_back(ImageOf(lowering, *input));
  Arrays result = {NewImage(lowering, call)};
  lowering.plan().Emit(std::move(kernel), inputs, result);
  return result;
}

}  // namespace isotrace::runtime
