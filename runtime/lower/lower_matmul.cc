// Matrix products.
#include <algorithm>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/onednn/matmul.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/narrow.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/runtime/lower/lowering.h"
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

// The dtype to pack a matrix in, if it is worth packing.
std::optional<DType> PackedType(const Extents& sizes, DType source, bool int8) {
  if (int8) return DType::kInt8;
  // Padding must not multiply the memory of a tall, narrow matrix.
  constexpr int64_t kSmall = 1 << 16;
  const kernels::PackedMatrix wide = kernels::PackedMatrix::Of(sizes[0], sizes[1]);
  const int64_t padded =
      source == DType::kFloat32
          ? wide.floats()
          : kernels::NarrowMatrix{source, sizes[0], sizes[1], wide.width}.bytes() / 2;
  if (padded > 2 * kernels::Product(sizes) + kSmall) return std::nullopt;
  return source;
}

// The right operand in packed form, if it is one constant matrix or several side by side.
std::optional<Array> Packed(Lowering& lowering, const Node& weights, const Extents& out) {
  WeightCache* cache = lowering.weights();
  if (cache == nullptr) return std::nullopt;
  const bool is_joined = weights.Calls(prim::cat) && lowering.IsDeferred(weights);
  const Node* const whole = &weights;
  absl::InlinedVector<kernels::ColumnBlock, 4> blocks;
  Extents sizes = {0, 0};
  DType stored = DType::kFloat32;
  bool int8 = cache->int8();
  for (const Node* part :
       is_joined ? absl::Span<const Node* const>(weights.inputs()) : absl::MakeSpan(&whole, 1)) {
    if (part->Calls(prim::to) && lowering.IsDeferred(*part)) part = part->input(0);
    const void* data = lowering.ConstantWeights(*part);
    if (data == nullptr || (!blocks.empty() && part->type().dtype() != stored)) return std::nullopt;
    stored = part->type().dtype();
    const std::optional<Layout> matrix =
        SharedMatrix(lowering.ArrayOf(*part).layout.InBatchOf(out));
    if (!matrix || matrix->Repeats()) return std::nullopt;
    blocks.push_back({data, matrix->strides[0], matrix->strides[1], matrix->sizes[1], stored});
    int8 &= SuitsInt8(matrix->sizes[0], matrix->sizes[1]);
    sizes = {matrix->sizes[0], sizes[1] + matrix->sizes[1]};
  }
  const std::optional<DType> dtype = PackedType(sizes, stored, int8);
  if (!dtype) return std::nullopt;
  const void* packed = cache->Matrix(sizes[0], blocks, *dtype);
  if (packed == nullptr) return std::nullopt;
  return lowering.plan().AddConstant(packed, *dtype, sizes);
}

// The classes of shapes in which //benchmarks/kernels:matmul shows our kernel level or ahead:
// packed weights, and products so small that oneDNN's fixed cost counts.
bool PrefersOwnKernel(const Matmul& matmul) {
  constexpr int64_t kLongestSide = 512;
  constexpr int64_t kSmallProduct = 1 << 21;
  return matmul.panel_width != 0 || (std::max(matmul.n(), matmul.k()) <= kLongestSide &&
                                     matmul.m() <= kSmallProduct / (matmul.n() * matmul.k()));
}

}  // namespace

Array LowerMatmul(Lowering& lowering, const Group& group) {
  const Node& call = *group.nodes[0];
  Array out = NewRows(lowering, *group.nodes.back());
  const std::optional<Array> packed = Packed(lowering, *call.input(1), out.sizes());
  Arrays inputs = {lowering.ArrayOf(*call.input(0)),
                   packed ? *packed : lowering.ArrayOf(*call.input(1))};
  Matmul matmul{inputs[0].layout.InBatchOf(out.sizes()), inputs[1].layout.InBatchOf(out.sizes()),
                out.layout};
  if (const std::optional<Layout> b = SharedMatrix(matmul.b)) FoldBatch(matmul, *b);
  if (packed) matmul.panel_width = kernels::PackedMatrix::Of(matmul.k(), matmul.n()).width;
  matmul.epilogue = group.epilogue;
  matmul.packed_dtype = inputs[1].dtype;
  AddEpilogueOperands(lowering, group, out, inputs);
  kernels::KernelPtr kernel;
  if (!PrefersOwnKernel(matmul)) kernel = kernels::PrepareOneDnnMatmul(matmul);
  if (kernel == nullptr) kernel = kernels::PrepareGemm(matmul);
  lowering.plan().Emit(
      std::move(kernel), inputs, {out},
      2 * static_cast<double>(out.layout.numel()) * static_cast<double>(matmul.k()));
  return out;
}

}  // namespace isotrace::runtime
