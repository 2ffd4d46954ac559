#include "isotrace/runtime/lower/products.h"

#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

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

}  // namespace

std::optional<ConstantMatrix> ConstantMatrix::Of(Lowering& lowering, const Node& matmul) {
  if (lowering.setting().weights == nullptr) return std::nullopt;
  const Node* const whole = matmul.input(1);
  const bool is_joined = whole->Calls(prim::cat) && lowering.IsDeferred(*whole);
  const Extents out = lowering.SizesOf(matmul);
  ConstantMatrix constant;
  bool quantises = !lowering.setting().weight_format.empty();
  for (const Node* part :
       is_joined ? absl::Span<const Node* const>(whole->inputs()) : absl::MakeSpan(&whole, 1)) {
    if (part->Calls(prim::to) && lowering.IsDeferred(*part)) part = part->input(0);
    const void* data = lowering.ConstantWeights(*part);
    const DType dtype = part->type().dtype();
    if (data == nullptr || (!constant.blocks.empty() && dtype != constant.blocks[0].dtype))
      return std::nullopt;
    const std::optional<Layout> matrix =
        SharedMatrix(lowering.ArrayOf(*part).layout.InBatchOf(out));
    if (!matrix || matrix->Repeats()) return std::nullopt;
    constant.blocks.push_back(
        {data, matrix->strides[0], matrix->strides[1], matrix->sizes[1], dtype});
    quantises &= SuitsQuantizing(matrix->sizes[0], matrix->sizes[1]);
    constant.depth = matrix->sizes[0];
    constant.columns += matrix->sizes[1];
  }
  constant.format = quantises ? kernels::FindWeightFormat(lowering.setting().weight_format)
                              : kernels::WeightFormatThatHolds(constant.blocks[0].dtype);
  return constant;
}

std::optional<Array> ConstantMatrix::Pack(Lowering& lowering) const {
  constexpr int64_t kSmall = 1 << 16;
  const int64_t padded = format == nullptr ? kernels::PackedMatrix::Of(depth, columns).floats()
                                           : kernels::RoundUp(depth, kernels::kGroupRows) *
                                                 kernels::RoundUp(columns, format->width);
  const bool is_exact = format == nullptr || format->holds;
  if (is_exact && padded > 2 * depth * columns + kSmall) return std::nullopt;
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
