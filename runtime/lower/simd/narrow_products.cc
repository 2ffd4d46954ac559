#include "isotrace/runtime/lower/simd/narrow_products.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/onednn/bf16.h"
#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/kernels/simd/quant/narrow_gemm.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/windows.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::kGroupRows;
using kernels::Layout;
using kernels::NarrowMatmul;

// The most activations that can share a scale. They lie in one group of weights, and in one tap.
// An outlier costs its block precision, so blocks are short unless the program has fixed the scale.
int64_t BlockFor(const ConstantMatrix& weights, int64_t channels, bool has_grid) {
  if (weights.blocks[0].bits == 4) return kGroupRows;
  int64_t period = channels == weights.depth ? 0 : channels;
  for (const kernels::ColumnBlock& block : weights.blocks) {
    if (block.group_rows != weights.depth) period = std::gcd(period, block.group_rows);
  }
  int64_t block = has_grid ? 1024 : 128;
  while (period % block != 0) block -= kGroupRows;
  return block;
}

// Its stride between rows, if those are dense and evenly spaced.
std::optional<int64_t> RowStride(const Layout& layout) {
  const int64_t columns = layout.sizes.back();
  const std::optional<Layout> rows = layout.Reshaped({layout.numel() / columns, columns});
  return rows && rows->strides[1] == 1 ? std::optional(rows->strides[0]) : std::nullopt;
}

// A file can name the op too, with any operands.
std::optional<NarrowMatmul::Grids> GridsOf(const Lowering& lowering, const Node& product) {
  const Node& operand = *product.input(0);
  const Type &scale = operand.input(1)->type(), &zero_point = operand.input(2)->type();
  if (scale.is_none()) return NarrowMatmul::Grids::kNone;
  if (!scale.is_tensor() || scale.dtype() != DType::kFloat32 || !zero_point.is_tensor() ||
      zero_point.dtype() != DType::kFloat32 ||
      lowering.SizesOf(scale) != lowering.SizesOf(zero_point))
    return std::nullopt;
  if (kernels::Product(lowering.SizesOf(scale)) == 1) return NarrowMatmul::Grids::kOne;
  Extents rows = lowering.SizesOf(operand);
  rows.back() = 1;
  if (!product.Calls(prim::matmul) || lowering.SizesOf(scale) != rows) return std::nullopt;
  return NarrowMatmul::Grids::kForEachRow;
}

Arrays LowerOperand(Lowering& lowering, const Group& group) {
  return {lowering.ArrayOf(*group.call().input(0))};
}

// Weights that no product packs are left to the op's definition.
ISOTRACE_EARLY const SimdRule kNarrowRules[] = {
    SimdRule({kInt8Operand, TakesF32, LowerOperand, Placement::kSingle, /*takes_empty=*/true}),
    SimdRule(
        {"iso::dequantize", IsIntegerWeights, [](Lowering&, const Group&) { return Arrays(); }}),
};

// Packed weights, and the part of the problem that follows from them.
struct Weights {
  Array packed;
  NarrowMatmul problem;
};

std::optional<Weights> IntegerWeights(Lowering& lowering, const Node& call) {
  const bool convolves = call.Calls(prim::convolution);
  if (!CallsComposite(*call.input(0), kInt8Operand) || !kernels::MultipliesIntegersFast() ||
      (convolves && !IsIntegerWeights(*call.input(1)))) {
    return std::nullopt;
  }
  const std::optional<NarrowMatmul::Grids> grids = GridsOf(lowering, call);
  const std::optional<ConstantMatrix> matrix = ConstantMatrix::Of(lowering, call);
  if (!grids || !matrix || matrix->blocks[0].bits == 0) return std::nullopt;
  const std::optional<Array> packed = matrix->Pack(lowering);
  if (!packed) return std::nullopt;
  const int64_t channels = convolves ? lowering.SizesOf(*call.input(0))[1] : matrix->depth;
  return Weights{*packed,
                 {.format = matrix->format,
                  .block = BlockFor(*matrix, channels, grids != NarrowMatmul::Grids::kNone),
                  .grids = *grids}};
}

// Tiles are left to oneDNN. A few rows gain nothing by being rounded.
std::optional<Weights> Bf16Weights(Lowering& lowering, const Node& call) {
  if (!RoundsToBf16(lowering, call) || !kernels::MultipliesBf16() ||
      kernels::Bf16UnitOfProcessor() != kernels::Bf16Unit::kVectors) {
    return std::nullopt;
  }
  const kernels::WeightFormat* format = kernels::WeightFormatThatHolds(DType::kBFloat16);
  if (call.Calls(prim::matmul)) {
    const std::optional<ConstantMatrix> matrix = ConstantMatrix::Of(lowering, call);
    if (!matrix || matrix->format != format ||
        kernels::Product(lowering.SizesOf(call)) <= kernels::kFewRows * matrix->columns)
      return std::nullopt;
    const std::optional<Array> packed = matrix->Pack(lowering);
    return packed ? std::optional(Weights{*packed, {.format = format}}) : std::nullopt;
  }
  const kernels::Convolution convolution = ConvolutionOf(lowering, call);
  const float* data = ConstantFilter(lowering, call);
  if (data == nullptr || (convolution.taps() > 1 && convolution.inputs() % kGroupRows != 0))
    return std::nullopt;
  const void* packed =
      lowering.setting().weights->NarrowFilter(convolution, data, *format, lowering.threads());
  if (packed == nullptr) return std::nullopt;
  return Weights{lowering.plan().AddConstant(
                     packed, DType::kBFloat16,
                     {convolution.taps() * convolution.inputs(), convolution.outputs()}),
                 {.format = format}};
}

}  // namespace

Arrays LowerNarrowProduct(Lowering& lowering, const Group& group) {
  const Node &call = group.call(), &operand = *call.input(0);
  const bool convolves = call.Calls(prim::convolution);
  if (convolves ? call.attr("groups").integer() != 1 : call.input(1)->type().rank() != 2) return {};
  std::optional<Weights> weights = IntegerWeights(lowering, call);
  if (!weights) weights = Bf16Weights(lowering, call);
  if (!weights) return {};

  PlanBuilder& plan = lowering.plan();
  NarrowMatmul& problem = weights->problem;
  Array out = convolves ? NewImage(lowering, call) : lowering.NewRows(*group.nodes.back());
  problem.k = weights->packed.sizes()[0];
  problem.n = problem.out_row = weights->packed.sizes()[1];
  problem.m = out.layout.numel() / problem.n;
  problem.epilogue = group.epilogue;
  Array a;
  if (convolves) {
    a = UnpaddedImageOf(lowering, operand, 0,
                        problem.window.emplace(ConvolutionOf(lowering, call).window));
  } else {
    a = lowering.ArrayOf(operand);
    if (!RowStride(a.layout)) a = plan.RowMajor(a);
    if (!RowStride(out.layout)) out = plan.AddTemporary(out.dtype, Layout::Dense(out.sizes()));
    problem.a_row = RowStride(a.layout).value_or(0);
    problem.out_row = RowStride(out.layout).value_or(0);
  }
  Arrays inputs = {a, weights->packed};
  AddEpilogueOperands(lowering, group, out, inputs);
  for (size_t i = 1; problem.grids != NarrowMatmul::Grids::kNone && i <= 2; ++i)
    inputs.push_back(plan.RowMajor(lowering.ArrayOf(*operand.input(i))));
  plan.Emit(kernels::PrepareNarrowGemm(problem, lowering.threads()), inputs, {out},
            2 * static_cast<double>(out.layout.numel()) * static_cast<double>(problem.k));
  return {out};
}

}  // namespace isotrace::runtime
