// Ops that pick elements by the values of another tensor. An index out of range is an error.
#ifndef ISOTRACE_TRACER_OPS_INDEXING_H_
#define ISOTRACE_TRACER_OPS_INDEXING_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

Tensor index_select(const Operand& x, int64_t dim, const Operand& index);
Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source);
Tensor gather(const Operand& x, int64_t dim, const Operand& index);
Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source);
// The rows of `weight`, for indices of any shape.
Tensor embedding(const Operand& weight, const Operand& indices);
Tensor one_hot(const Operand& indices, const SymInt& num_classes);

// The value of a tensor of one integer or bool. In a trace it is a symbol that each run reads anew
// and checks against `range`. The narrower the range, the fewer guards its uses need.
SymInt item(const Operand& x, Range range = Range::All());
// The coordinates of the non-zero elements, as i64[count, rank]. In a trace the count is a symbol.
Tensor nonzero(const Operand& x);
// The first `size` of them, padded with -1.
Tensor nonzero_static(const Operand& x, const SymInt& size);
Tensor masked_select(const Operand& x, const Operand& mask);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_INDEXING_H_
