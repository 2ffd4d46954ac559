#include "isotrace/runtime/lower/simd/integer_products.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/quant/integer_gemm.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/windows.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::IntegerMatmul;
using kernels::kGroupRows;
using kernels::Layout;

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
std::optional<IntegerMatmul::Grids> GridsOf(const Lowering& lowering, const Node& product) {
  const Node& operand = *product.input(0);
  const Type &scale = operand.input(1)->type(), &zero_point = operand.input(2)->type();
  if (scale.is_none()) return IntegerMatmul::Grids::kNone;
  if (!scale.is_tensor() || scale.dtype() != DType::kFloat32 || !zero_point.is_tensor() ||
      zero_point.dtype() != DType::kFloat32 ||
      lowering.SizesOf(scale) != lowering.SizesOf(zero_point))
    return std::nullopt;
  if (kernels::Product(lowering.SizesOf(scale)) == 1) return IntegerMatmul::Grids::kOne;
  Extents rows = lowering.SizesOf(operand);
  rows.back() = 1;
  if (!product.Calls(prim::matmul) || lowering.SizesOf(scale) != rows) return std::nullopt;
  return IntegerMatmul::Grids::kForEachRow;
}

Arrays LowerOperand(Lowering& lowering, const Group& group) {
  return {lowering.ArrayOf(*group.call().input(0))};
}

// Weights that no product packs are left to the op's definition.
ISOTRACE_EARLY const SimdRule kRules[] = {
    SimdRule({kInt8Operand, TakesF32, LowerOperand, Placement::kSingle, /*takes_empty=*/true}),
    SimdRule({"dequantize", IsIntegerWeights, [](Lowering&, const Group&) { return Arrays(); }}),
};

}  // namespace

Arrays LowerIntegerProduct(Lowering& lowering, const Group& group) {
  const Node &call = group.call(), &operand = *call.input(0);
  const bool convolves = call.Calls(prim::convolution);
  if (!CallsComposite(operand, kInt8Operand) || !kernels::MultipliesIntegersFast() ||
      (convolves ? call.attr("groups").integer() != 1 || !IsIntegerWeights(*call.input(1))
                 : call.input(1)->type().rank() != 2)) {
    return {};
  }
  const std::optional<IntegerMatmul::Grids> grids = GridsOf(lowering, call);
  const std::optional<ConstantMatrix> weights = ConstantMatrix::Of(lowering, call);
  if (!grids || !weights || weights->blocks[0].bits == 0) return {};
  const std::optional<Array> packed = weights->Pack(lowering);
  if (!packed) return {};

  PlanBuilder& plan = lowering.plan();
  Array a = convolves ? ImageOf(lowering, operand) : lowering.ArrayOf(operand);
  Array out = convolves ? NewImage(lowering, call) : lowering.NewRows(*group.nodes.back());
  const bool has_grid = grids != IntegerMatmul::Grids::kNone;
  IntegerMatmul problem{
      .m = out.layout.numel() / weights->columns,
      .n = weights->columns,
      .k = weights->depth,
      .out_row = weights->columns,
      .format = weights->format,
      .block = BlockFor(*weights, convolves ? a.sizes()[1] : weights->depth, has_grid),
      .grids = *grids,
      .epilogue = group.epilogue};
  if (convolves) {
    problem.window = ConvolutionOf(lowering, call).window;
  } else {
    if (!RowStride(a.layout)) a = plan.RowMajor(a);
    if (!RowStride(out.layout)) out = plan.AddTemporary(out.dtype, Layout::Dense(out.sizes()));
    problem.a_row = RowStride(a.layout).value_or(0);
    problem.out_row = RowStride(out.layout).value_or(0);
  }
  Arrays inputs = {a, *packed};
  AddEpilogueOperands(lowering, group, out, inputs);
  for (size_t i = 1; has_grid && i <= 2; ++i)
    inputs.push_back(plan.RowMajor(lowering.ArrayOf(*operand.input(i))));
  plan.Emit(kernels::PrepareIntegerGemm(problem, lowering.threads()), inputs, {out},
            2 * static_cast<double>(out.layout.numel()) * static_cast<double>(problem.k));
  return {out};
}

}  // namespace isotrace::runtime
