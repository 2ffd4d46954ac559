// Ops that lay vectors and matrices out in a larger one. ops.h leaves them out.
#ifndef ISOTRACE_TRACER_OPS_TABLES_H_
#define ISOTRACE_TRACER_OPS_TABLES_H_

#include <cstdint>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The matrices along a diagonal, with zeros elsewhere. A vector counts as a row.
Tensor block_diag(const std::vector<Tensor>& matrices);
// A row for each way to take an element of each vector.
Tensor cartesian_prod(const std::vector<Tensor>& vectors);
// A row for each way to choose `r` of a vector's elements. Their number is read as from data.
Tensor combinations(const Operand& x, int64_t r = 2, bool with_replacement = false);
// The powers 0 to `columns` - 1 of each element, along a new last dimension.
Tensor linalg_vander(const Operand& x, const SymInt& columns);
// `k` quarter turns, from `dim0` toward `dim1`.
Tensor rot90(const Operand& x, int64_t k = 1, int64_t dim0 = 0, int64_t dim1 = 1);
// The sequences as [batch, longest, ...], with `value` after each, or with `left` before it.
Tensor pad_sequence(const std::vector<Tensor>& sequences, const Scalar& value = 0,
                    bool left = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_TABLES_H_
