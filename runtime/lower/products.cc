#include "isotrace/runtime/lower/products.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::ColumnBlock;
using kernels::Layout;
using kernels::Matmul;

// The matrix that the whole batch repeats, if there is one.
std::optional<Layout> SharedMatrix(const Layout& batch) {
  const size_t rank = batch.rank() - 2;
  for (size_t dim = 0; dim < rank; ++dim) {
    if (batch.strides[dim] != 0) return std::nullopt;
  }
  return Layout{{batch.sizes[rank], batch.sizes.back()},
                {batch.strides[rank], batch.strides.back()}};
}

// Where `b` is shared, the batch becomes more rows of one product.
void FoldBatch(Matmul& matmul, const Layout& b) {
  const int64_t rows = matmul.batches() * matmul.m();
  const std::optional<Layout> a = matmul.a.Reshaped({rows, matmul.k()});
  const std::optional<Layout> out = matmul.out.Reshaped({rows, matmul.n()});
  if (a && out) matmul = {*a, b, *out};
}

// A filter, or its scales, with a column for each output. Any other is a matrix already.
std::optional<Layout> AsMatrix(const Layout& layout) {
  if (layout.rank() == 0) return Layout{{1, 1}, {0, 0}};
  if (layout.rank() == 2) return layout;
  Extents order;
  for (size_t dim = 2; dim < layout.rank(); ++dim) order.push_back(static_cast<int64_t>(dim));
  order.insert(order.end(), {1, 0});
  return layout.Permuted(order).Reshaped({layout.numel() / layout.sizes[0], layout.sizes[0]});
}

std::optional<ColumnBlock> IntegerBlock(Lowering& lowering, const Node& dequantize, int64_t depth) {
  absl::InlinedVector<ColumnBlock::Factors, 3> parts;
  ColumnBlock block{.bits = static_cast<int>(dequantize.attr("bits").integer())};
  for (const Node* input : dequantize.inputs()) {
    if (input->type().is_none()) continue;
    const DType dtype = input->type().dtype();
    const void* data = lowering.ConstantWeights(*input);
    const std::optional<Layout> matrix = AsMatrix(lowering.ArrayOf(*input).layout);
    if (data == nullptr || !matrix) return std::nullopt;
    if (parts.empty()) {
      if (matrix->Repeats()) return std::nullopt;
      block.columns = matrix->sizes[1];
    } else {
      if (dtype != DType::kFloat32 && dtype != DType::kBFloat16) return std::nullopt;
      block.group_rows = depth / matrix->sizes[0];
    }
    parts.push_back(
        {data, matrix->strides[0], matrix->sizes[1] == 1 ? 0 : matrix->strides[1], dtype});
  }
  parts.resize(3);
  std::tie(block.data, block.row, block.column, block.dtype) =
      std::tie(parts[0].data, parts[0].row, parts[0].column, parts[0].dtype);
  block.scale = parts[1];
  block.zero_point = parts[2];
  return block;
}

std::optional<ColumnBlock> FloatBlock(Lowering& lowering, const Node& weights, const Extents& out) {
  const Node& stored =
      weights.Calls(prim::to) && lowering.IsDeferred(weights) ? *weights.input(0) : weights;
  const void* data = lowering.ConstantWeights(stored);
  if (data == nullptr) return std::nullopt;
  const std::optional<Layout> matrix = SharedMatrix(lowering.ArrayOf(stored).layout.InBatchOf(out));
  if (!matrix || matrix->Repeats()) return std::nullopt;
  return ColumnBlock{data, matrix->strides[0], matrix->strides[1], matrix->sizes[1],
                     stored.type().dtype()};
}

const kernels::WeightFormat* FormatOf(const Lowering& lowering, const Node& product,
                                      const ConstantMatrix& matrix) {
  const ColumnBlock& first = matrix.blocks[0];
  if (first.bits != 0) return kernels::FormatForIntegers(matrix.blocks);
  const bool is_large = std::ranges::all_of(matrix.blocks, [&](const ColumnBlock& block) {
    return SuitsQuantizing(matrix.depth, block.columns);
  });
  const std::string_view name = lowering.setting().weight_format;
  if (is_large && !name.empty()) return kernels::FindWeightFormat(name);
  const bool rounds = is_large && RoundsToBf16(lowering, product);
  return kernels::WeightFormatThatHolds(rounds ? DType::kBFloat16 : first.dtype);
}

}  // namespace

bool RoundsToBf16(const Lowering& lowering, const Node& product) {
  if (!lowering.setting().bf16) return false;
  const Extents weights = lowering.SizesOf(*product.input(1));
  if (product.Calls(prim::matmul)) return SuitsQuantizing(weights.end()[-2], weights.back());
  return SuitsQuantizing(kernels::Product(weights) / weights[0], weights[0]) && weights[1] > 1;
}

std::optional<ConstantMatrix> ConstantMatrix::Of(Lowering& lowering, const Node& product) {
  if (lowering.setting().weights == nullptr) return std::nullopt;
  const Node* const whole = product.input(1);
  const bool is_joined = whole->Calls(prim::cat) && lowering.IsDeferred(*whole);
  const Extents out = lowering.SizesOf(product), sizes = lowering.SizesOf(*whole);
  ConstantMatrix constant{
      .depth = product.Calls(prim::matmul) ? sizes.end()[-2] : kernels::Product(sizes) / sizes[0]};
  for (const Node* part :
       is_joined ? absl::Span<const Node* const>(whole->inputs()) : absl::MakeSpan(&whole, 1)) {
    const std::optional<ColumnBlock> block = IsIntegerWeights(*part) && lowering.IsDeferred(*part)
                                                 ? IntegerBlock(lowering, *part, constant.depth)
                                                 : FloatBlock(lowering, *part, out);
    if (!block) return std::nullopt;
    const ColumnBlock& first = constant.blocks.empty() ? *block : constant.blocks[0];
    if (block->dtype != first.dtype || block->bits != first.bits) return std::nullopt;
    constant.blocks.push_back(*block);
    constant.columns += block->columns;
  }
  constant.format = FormatOf(lowering, product, constant);
  return constant;
}

std::optional<Array> ConstantMatrix::Pack(Lowering& lowering) const {
  constexpr int64_t kSmall = 1 << 16;
  const int64_t padded = format == nullptr ? kernels::PackedMatrix::Of(depth, columns).floats()
                                           : kernels::RoundUp(depth, kernels::kGroupRows) *
                                                 kernels::RoundUp(columns, format->width);
  const bool is_float = format == nullptr || format->holds;
  if (is_float && padded > 2 * depth * columns + kSmall) return std::nullopt;
  const void* packed =
      lowering.setting().weights->Matrix(depth, blocks, format, lowering.threads());
  if (packed == nullptr) return std::nullopt;
  // Its dtype serves only the profile, which counts bytes.
  const DType dtype = format == nullptr ? DType::kFloat32 : format->holds.value_or(DType::kInt8);
  return lowering.plan().AddConstant(packed, dtype, {depth, columns});
}

MatmulCall::MatmulCall(Lowering& lowering, const Group& group,
                       const std::optional<ConstantMatrix>& constant)
    : out(lowering.NewRows(*group.nodes.back())) {
  const std::optional<Array> packed = constant ? constant->Pack(lowering) : std::nullopt;
  inputs = {lowering.ArrayOf(*group.call().input(0)),
            packed ? *packed : lowering.ArrayOf(*group.call().input(1))};
  problem = {inputs[0].layout.InBatchOf(out.sizes()), inputs[1].layout.InBatchOf(out.sizes()),
             out.layout};
  if (const std::optional<Layout> b = SharedMatrix(problem.b)) FoldBatch(problem, *b);
  problem.epilogue = group.epilogue;
  problem.rounds_to_bf16 = RoundsToBf16(lowering, group.call()) && problem.m() > kernels::kFewRows;
  if (!packed) return;
  problem.panel_width = kernels::PackedMatrix::Of(problem.k(), problem.n()).width;
  problem.format = constant->format;
}

Array MatmulCall::Emit(Lowering& lowering, const Group& group, kernels::KernelPtr kernel) && {
  if (problem.epilogue.operands() > 0) AddEpilogueOperands(lowering, group, out, inputs);
  lowering.plan().Emit(
      std::move(kernel), inputs, {out},
      2 * static_cast<double>(out.layout.numel()) * static_cast<double>(problem.k()));
  return std::move(out);
}

void AddEpilogueOperands(Lowering& lowering, const Group& group, const Array& out,
                         Arrays& operands) {
  size_t left = group.epilogue_operands.size();
  for (const Node* operand : group.epilogue_operands) {
    const Array array = lowering.ArrayOf(*operand);
    const bool is_residual = --left == 0 && group.epilogue.has_residual();
    operands.push_back(is_residual ? lowering.plan().InLayout(array, out.layout)
                                   : lowering.plan().RowMajor(array));
  }
}

}  // namespace isotrace::runtime
