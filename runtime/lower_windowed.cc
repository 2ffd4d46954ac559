// Convolution and pooling.
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/kernels/simd/fused.h"
#include "isotrace/kernels/simd/pooling.h"
#include "isotrace/runtime/lowering.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using kernels::Pooling;

Array Image(Lowering& lowering, const Node& node) {
  const Array array = lowering.ArrayOf(node);
  return lowering.plan().InLayout(array, kernels::ChannelsLast(array.sizes()));
}

Array NewImage(Lowering& lowering, const Node& node) {
  return lowering.plan().AddTemporary(DType::kFloat32,
                                      kernels::ChannelsLast(lowering.SizesOf(node)));
}

kernels::Convolution ConvolutionOf(const Node& call, const Array& input, const Array& weights,
                                   const Array& output) {
  const Attrs& attrs = call.attrs();
  const Extents kernel(weights.sizes().begin() + 2, weights.sizes().end());
  return {
      {input.sizes(), output.sizes(), kernel, attrs[0].dims(), attrs[1].dims(), attrs[2].dims()},
      attrs[3].integer()};
}

kernels::Window WindowOf(const Node& pool, const Array& input, const Array& output) {
  const Attrs& attrs = pool.attrs();
  return {input.sizes(),   output.sizes(),  attrs[0].dims(),
          attrs[1].dims(), attrs[2].dims(), Extents(input.layout.rank() - 2, 1)};
}

Array LowerBackwardInput(Lowering& lowering, const Node& call) {
  const Array gradient = Image(lowering, *call.input(0));
  const Array weights = lowering.plan().RowMajor(lowering.ArrayOf(*call.input(1)));
  Array out = NewImage(lowering, call);
  lowering.plan().Emit(
      kernels::PrepareConvolutionBackwardInput(ConvolutionOf(call, out, weights, gradient)),
      {gradient, weights}, {out});
  return out;
}

Array LowerBackwardWeight(Lowering& lowering, const Node& call) {
  const Array gradient = Image(lowering, *call.input(0));
  const Array input = Image(lowering, *call.input(1));
  Array out = lowering.plan().AddTemporary(DType::kFloat32, Layout::Dense(lowering.SizesOf(call)));
  lowering.plan().Emit(
      kernels::PrepareConvolutionBackwardWeight(ConvolutionOf(call, input, out, gradient)),
      {gradient, input}, {out});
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

Array LowerPool(Lowering& lowering, const Node& call, Pooling pooling) {
  Arrays inputs;
  for (const Node* input : call.inputs()) inputs.push_back(Image(lowering, *input));
  Array out = NewImage(lowering, call);
  const kernels::Window window = pooling < Pooling::kMaxBackward ? WindowOf(call, inputs[0], out)
                                                                 : WindowOf(call, out, inputs[0]);
  // //benchmarks/kernels:pooling shows ours ahead backward. Forward it is a little behind, but
  // saves the pass that looks for NaN.
  if (kernels::KernelPtr tiled = kernels::PrepareTiledPooling(pooling, window)) {
    lowering.plan().Emit(std::move(tiled), inputs, {out});
    return out;
  }
  lowering.plan().Emit(kernels::PrepareOneDnnPooling(pooling, window), inputs, {out});
  if (pooling == Pooling::kMax || pooling == Pooling::kMaxBackward) {
    RedoUnlessFinite(lowering, call, inputs.back(), out);
  }
  return out;
}

}  // namespace

Array LowerConvolution(Lowering& lowering, const Group& group) {
  const Node& call = *group.nodes[0];
  PlanBuilder& plan = lowering.plan();
  Arrays inputs = {Image(lowering, *call.input(0)),
                   plan.RowMajor(lowering.ArrayOf(*call.input(1)))};
  Array out = NewImage(lowering, call);
  const kernels::Convolution convolution = ConvolutionOf(call, inputs[0], inputs[1], out);
  kernels::ConstantWeights* constant = nullptr;
  if (const float* data = lowering.ConstantWeights(*call.input(1), inputs[1])) {
    constant = &lowering.weights()->ForConvolution(data, inputs[1].sizes(), convolution.groups);
  }
  const kernels::Epilogue epilogue = AddEpilogue(lowering, group, out, inputs);
  plan.Emit(kernels::PrepareConvolution(convolution, epilogue, constant), inputs, {out});
  return out;
}

std::optional<Array> LowerWindowed(Lowering& lowering, const Node& call) {
  if (call.type().dtype() != DType::kFloat32) return std::nullopt;
  if (call.Calls(prim::convolution_backward_input)) return LowerBackwardInput(lowering, call);
  if (call.Calls(prim::convolution_backward_weight)) return LowerBackwardWeight(lowering, call);
  if (call.Calls(prim::max_pool)) return LowerPool(lowering, call, Pooling::kMax);
  if (call.Calls(prim::avg_pool)) return LowerPool(lowering, call, Pooling::kAverage);
  if (call.Calls(prim::max_pool_backward)) return LowerPool(lowering, call, Pooling::kMaxBackward);
  if (call.Calls(prim::avg_pool_backward)) {
    return LowerPool(lowering, call, Pooling::kAverageBackward);
  }
  return std::nullopt;
}

}  // namespace isotrace::runtime
