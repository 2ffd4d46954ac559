#include "isotrace/tracer/ops/diagonals.h"

#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::Splice;

// Where a diagonal lies in the last two dimensions of `x`, once they are flattened.
Tensor DiagonalOffsets(const Tensor& x, const SymInt& offset) {
  const SymInt row = sym_max(-offset, 0), column = sym_max(offset, 0);
  const SymInt length = sym_max(sym_min(x.size(-2) - row, x.size(-1) - column), 0);
  return (arange(length) + row) * x.size(-1) + (arange(length) + column);
}

Tensor Diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const Tensor matrices = movedim(x, {dim1, dim2}, {-2, -1});
  return index_select(flatten(matrices, -2), -1, DiagonalOffsets(matrices, offset));
}

Tensor DiagonalScatter(const Tensor& x, const Tensor& source, int64_t offset, int64_t dim1,
                       int64_t dim2) {
  const Tensor matrices = movedim(x, {dim1, dim2}, {-2, -1});
  const Tensor flat = index_copy(flatten(matrices, -2), -1, DiagonalOffsets(matrices, offset),
                                 to(source, x.dtype()));
  return movedim(reshape(flat, matrices.shape()), {-2, -1}, {dim1, dim2});
}

Tensor DiagEmbed(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const SymInt size = x.size(-1) + sym_max(offset, -SymInt(offset));
  const Tensor blank = zeros(Splice(x.shape(), x.dim() - 1, x.dim(), {size, size}), x.dtype());
  return movedim(diagonal_scatter(blank, x, offset, -2, -1), {-2, -1}, {dim1, dim2});
}

// The column less the row, for each element of the last two dimensions.
Tensor Diagonals(const Tensor& x) {
  if (x.dim() < 2) Fail("it needs at least 2 dimensions");
  return arange(x.size(-1)) - unsqueeze(arange(x.size(-2)), 1);
}

// `false` is a zero that keeps any dtype.
Tensor Tril(const Tensor& x, const SymInt& diagonal) {
  return where(Diagonals(x) <= diagonal, x, false);
}
Tensor Triu(const Tensor& x, const SymInt& diagonal) {
  return where(Diagonals(x) >= diagonal, x, false);
}

// The number of elements on and below a diagonal: a triangle, less its corners beyond the matrix.
SymInt LowerCount(const SymInt& rows, const SymInt& columns, const SymInt& given) {
  const auto triangle = [](const SymInt& side) {
    return sym_max(side, 0) * (sym_max(side, 0) + 1) / 2;
  };
  const SymInt offset = sym_min(given, columns);
  return triangle(rows + offset) - triangle(offset) - triangle(rows + offset - columns);
}

Tensor TriangleIndices(const SymInt& rows, const SymInt& columns, const SymInt& offset,
                       bool upper) {
  const Tensor all = ones({rows, columns}, DType::kBool);
  const SymInt count =
      upper ? LowerCount(columns, rows, -offset) : LowerCount(rows, columns, offset);
  return transpose(nonzero_static(upper ? triu(all, offset) : tril(all, offset), count), 0, 1);
}

ISOTRACE_EARLY const CompositeOp kDiagonal("diagonal(Tensor self, int offset, int dim1, int dim2)",
                                           Diagonal);
ISOTRACE_EARLY const CompositeOp kDiagonalScatter(
    "diagonal_scatter(Tensor self, Tensor src, int offset, int dim1, int dim2)", DiagonalScatter);
ISOTRACE_EARLY const CompositeOp
    kDiagEmbed("diag_embed(Tensor self, int offset, int dim1, int dim2)", DiagEmbed);
ISOTRACE_EARLY const CompositeOp kTril("tril(Tensor self, SymInt diagonal)", Tril);
ISOTRACE_EARLY const CompositeOp kTriu("triu(Tensor self, SymInt diagonal)", Triu);
ISOTRACE_EARLY const CompositeOp kTriangleIndices(
    "triangle_indices(SymInt row, SymInt col, SymInt offset, bool upper)", TriangleIndices);

}  // namespace

Tensor diagonal(const Operand& x, int64_t offset, int64_t dim1, int64_t dim2) {
  return Apply(kDiagonal, x, offset, dim1, dim2);
}
Tensor diagonal_scatter(const Operand& x, const Operand& source, int64_t offset, int64_t dim1,
                        int64_t dim2) {
  return Apply(kDiagonalScatter, x, source, offset, dim1, dim2);
}
Tensor diag_embed(const Operand& x, int64_t offset, int64_t dim1, int64_t dim2) {
  return Apply(kDiagEmbed, x, offset, dim1, dim2);
}
Tensor tril(const Operand& x, const SymInt& diagonal) { return Apply(kTril, x, diagonal); }
Tensor triu(const Operand& x, const SymInt& diagonal) { return Apply(kTriu, x, diagonal); }
Tensor tril_indices(const SymInt& rows, const SymInt& columns, const SymInt& offset,
                    CallSite site) {
  return Apply(kTriangleIndices, rows, columns, offset, false, site);
}
Tensor triu_indices(const SymInt& rows, const SymInt& columns, const SymInt& offset,
                    CallSite site) {
  return Apply(kTriangleIndices, rows, columns, offset, true, site);
}

}  // namespace isotrace
