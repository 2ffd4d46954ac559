// Matrix products and attention.
#include <cmath>
#include <limits>

#include "isotrace/kernels/onednn/matmul.h"
#include "isotrace/kernels/simd/attention.h"
#include "isotrace/kernels/simd/fused.h"
#include "isotrace/kernels/simd/gemm.h"
#include "isotrace/runtime/lowering.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using kernels::Matmul;

// A matrix, or a batch of them, broadcast to the batch of `out`.
Layout InBatchOf(const Layout& matrices, Extents out) {
  std::copy(matrices.sizes.end() - 2, matrices.sizes.end(), out.end() - 2);
  return matrices.BroadcastTo(out);
}

// In the wanted order, if that has dense rows.
Layout ResultLayout(const Extents& sizes, const std::optional<Extents>& order) {
  const bool dense_rows = order && order->back() == std::ssize(sizes) - 1;
  return dense_rows ? Layout::Dense(sizes, *order) : Layout::Dense(sizes);
}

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

// Padding to whole panels must not multiply the memory of a tall, narrow matrix.
bool IsWorthPacking(const Layout& b) {
  constexpr int64_t kSmall = 1 << 16;
  return kernels::Product(kernels::PackedSizes(b.sizes[0], b.sizes[1])) <= 2 * b.numel() + kSmall;
}

// The classes of shapes in which //benchmarks/kernels:matmul shows our kernel ahead of oneDNN's.
bool PrefersOwnKernel(const Matmul& matmul) {
  constexpr int64_t kFewRows = 256;
  constexpr double kSmallProduct = 1 << 21;
  if (matmul.panel_width != 0) return matmul.m() <= kFewRows;
  return static_cast<double>(matmul.m() * matmul.n()) * static_cast<double>(matmul.k()) <=
         kSmallProduct;
}

// The mask as dense rows to add to the scores.
Array AdditiveMask(Lowering& lowering, const Array& mask, int64_t keys) {
  Extents sizes = mask.sizes();
  if (sizes.empty()) sizes.push_back(1);
  sizes.back() = keys;
  const Layout rows = mask.layout.BroadcastTo(sizes);
  if (mask.dtype != DType::kBool) {
    return rows.strides.back() == 1 ? mask : lowering.plan().RowMajor(mask.With(rows));
  }
  Array additive = lowering.plan().AddTemporary(DType::kFloat32, Layout::Dense(sizes));
  kernels::FusedProgram program{.sizes = sizes, .inputs = {{DType::kBool, rows.strides}}};
  const int seen = program.Emit(kernels::Opcode::kInput);
  const int zero = program.Constant(0);
  const int hidden = program.Constant(-std::numeric_limits<float>::infinity());
  program.outputs = {{.value = program.Emit(kernels::Opcode::kWhere, seen, zero, hidden),
                      .strides = additive.layout.strides}};
  lowering.plan().Emit(kernels::PrepareFused(program), {mask}, {additive});
  return additive;
}

}  // namespace

Array LowerMatmul(Lowering& lowering, const Group& group) {
  const Node& call = *group.nodes[0];
  PlanBuilder& plan = lowering.plan();
  const Extents sizes = lowering.SizesOf(call);
  Arrays inputs = {lowering.ArrayOf(*call.input(0)), lowering.ArrayOf(*call.input(1))};
  Array out =
      plan.AddTemporary(DType::kFloat32, ResultLayout(sizes, WantedOrder(*group.nodes.back())));
  Matmul matmul{InBatchOf(inputs[0].layout, sizes), InBatchOf(inputs[1].layout, sizes), out.layout};
  if (const std::optional<Layout> b = SharedMatrix(matmul.b)) {
    FoldBatch(matmul, *b);
    const float* constant = lowering.ConstantWeights(*call.input(1), inputs[1]);
    if (constant != nullptr && IsWorthPacking(*b)) {
      inputs[1] = plan.AddConstant(lowering.weights()->Packed(constant, *b), DType::kFloat32,
                                   kernels::PackedSizes(matmul.k(), matmul.n()));
      matmul.panel_width = kernels::PanelWidth();
    }
  }
  matmul.epilogue = AddEpilogue(lowering, group, out, inputs);
  kernels::KernelPtr kernel;
  if (!PrefersOwnKernel(matmul)) kernel = kernels::PrepareOneDnnMatmul(matmul);
  if (kernel == nullptr) kernel = kernels::PrepareGemm(matmul);
  plan.Emit(std::move(kernel), inputs, {out});
  return out;
}

Array LowerAttention(Lowering& lowering, const Node& call) {
  const Extents sizes = lowering.SizesOf(call);
  Arrays inputs;
  for (size_t i = 0; i < 3; ++i) inputs.push_back(lowering.ArrayOf(*call.input(i)));
  Array out = lowering.plan().AddTemporary(DType::kFloat32, ResultLayout(sizes, WantedOrder(call)));
  const Attr& scale = call.attrs()[1];
  kernels::Attention attention{
      .query = InBatchOf(inputs[0].layout, sizes),
      .key = InBatchOf(inputs[1].layout, sizes),
      .value = InBatchOf(inputs[2].layout, sizes),
      .out = out.layout,
      .scale = static_cast<float>(scale.is_none()
                                      ? 1 / std::sqrt(static_cast<double>(inputs[0].sizes().back()))
                                      : scale.real()),
      .causal = call.attrs()[0].boolean()};
  if (!call.input(3)->type().is_none()) {
    Extents scores = sizes;
    scores.back() = attention.key.sizes[sizes.size() - 2];
    inputs.push_back(AdditiveMask(lowering, lowering.ArrayOf(*call.input(3)), scores.back()));
    attention.mask_selects = call.input(3)->type().dtype() == DType::kBool;
    attention.mask = inputs.back().layout.BroadcastTo(scores);
  }
  lowering.plan().Emit(kernels::PrepareAttention(attention), inputs, {out});
  return out;
}

}  // namespace isotrace::runtime
