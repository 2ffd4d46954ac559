// Ops that combine elements. An empty list of dimensions means all of them.
#ifndef ISOTRACE_TRACER_OPS_REDUCTIONS_H_
#define ISOTRACE_TRACER_OPS_REDUCTIONS_H_

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

Tensor sum(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor mean(const Operand& x, const DimList& dims = {}, bool keepdim = false);
// Divides by the count less `correction`.
Tensor var(const Operand& x, const DimList& dims = {}, int64_t correction = 1,
           bool keepdim = false);
Tensor amax(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor amin(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor logsumexp(const Operand& x, const DimList& dims, bool keepdim = false);
Tensor any(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor all(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor count_nonzero(const Operand& x, const DimList& dims = {});

Tensor argmax(const Operand& x, int64_t dim, bool keepdim = false);
Tensor argmin(const Operand& x, int64_t dim, bool keepdim = false);
Tensor cumsum(const Operand& x, int64_t dim);

// Sums over the dimensions along which `shape` would broadcast to the shape of `x`.
Tensor sum_to_size(const Operand& x, const Shape& shape);

// Batch dimensions broadcast, and a vector counts as a row on the left or a column on the right.
Tensor matmul(const Operand& a, const Operand& b);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_REDUCTIONS_H_
