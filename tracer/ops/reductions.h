// Ops that combine elements. An empty list of dimensions means all of them.
#ifndef ISOTRACE_TRACER_OPS_REDUCTIONS_H_
#define ISOTRACE_TRACER_OPS_REDUCTIONS_H_

#include <optional>
#include <utility>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// Sums and products of integers and bools are i64.
Tensor sum(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor prod(const Operand& x, const DimList& dims = {}, bool keepdim = false);
// Sums over the dimensions along which `shape` would broadcast to the shape of `x`.
Tensor sum_to_size(const Operand& x, const Shape& shape);

Tensor mean(const Operand& x, const DimList& dims = {}, bool keepdim = false);
// Both divide by the count less `correction`. Outside this namespace, write isotrace::std.
Tensor var(const Operand& x, const DimList& dims = {}, const Scalar& correction = 1,
           bool keepdim = false);
Tensor std(const Operand& x, const DimList& dims = {}, const Scalar& correction = 1,
           bool keepdim = false);
// `ord` may be any real or an infinity. 0 counts the non-zero elements.
Tensor linalg_vector_norm(const Operand& x, double ord = 2, const DimList& dims = {},
                          bool keepdim = false);
Tensor logsumexp(const Operand& x, const DimList& dims, bool keepdim = false);

// Both give bool, but u8 for u8.
Tensor any(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor all(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor count_nonzero(const Operand& x, const DimList& dims = {});

// Elements that tie share the derivative.
Tensor amax(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor amin(const Operand& x, const DimList& dims = {}, bool keepdim = false);
// The position of the first NaN, or else of the first extremum. With no `dim` it counts through
// all the elements.
Tensor argmax(const Operand& x, std::optional<int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Operand& x, std::optional<int64_t> dim = {}, bool keepdim = false);
// The values at those positions, and the positions.
std::pair<Tensor, Tensor> max(const Operand& x, int64_t dim, bool keepdim = false);
std::pair<Tensor, Tensor> min(const Operand& x, int64_t dim, bool keepdim = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_REDUCTIONS_H_
