// Ops on the diagonals of matrices. A positive offset is above the main diagonal.
#ifndef ISOTRACE_TRACER_OPS_DIAGONALS_H_
#define ISOTRACE_TRACER_OPS_DIAGONALS_H_

#include "isotrace/tracer/ops/factories.h"

namespace isotrace {

// Drops `dim1` and `dim2`, and adds the diagonal as the last dimension.
Tensor diagonal(const Operand& x, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1);
// `x` with that diagonal replaced.
Tensor diagonal_scatter(const Operand& x, const Operand& source, int64_t offset = 0,
                        int64_t dim1 = 0, int64_t dim2 = 1);
// Square matrices of zeros, with the last dimension of `x` as their diagonal.
Tensor diag_embed(const Operand& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);

// Zeroes what lies above, or below, a diagonal of the last two dimensions.
Tensor tril(const Operand& x, const SymInt& diagonal = 0);
Tensor triu(const Operand& x, const SymInt& diagonal = 0);
// The coordinates that those keep of a matrix, as i64[2, count].
Tensor tril_indices(const SymInt& rows, const SymInt& columns, const SymInt& offset = 0,
                    CallSite site = CallSite::current());
Tensor triu_indices(const SymInt& rows, const SymInt& columns, const SymInt& offset = 0,
                    CallSite site = CallSite::current());

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_DIAGONALS_H_
