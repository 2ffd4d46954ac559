// Products of vectors, matrices and tensors. Both factors have one dtype, which is not bool.
#ifndef ISOTRACE_TRACER_OPS_PRODUCTS_H_
#define ISOTRACE_TRACER_OPS_PRODUCTS_H_

#include <source_location>
#include <string_view>
#include <vector>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// Batch dimensions broadcast, and a vector counts as a row on the left or a column on the right.
Tensor matmul(const Operand& a, const Operand& b);
// matmul for ranks of 2 and 2, 3 and 3, 2 and 1, and 1 and 1.
Tensor mm(const Operand& a, const Operand& b);
Tensor bmm(const Operand& a, const Operand& b);
Tensor mv(const Operand& a, const Operand& b);
Tensor dot(const Operand& a, const Operand& b);

// beta * x + alpha * (the product of mm, bmm or mv). With a beta of 0, NaN in `x` has no effect.
// Nor has NaN in the product with an alpha of 0, wherever it has none in ATen.
Tensor addmm(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta = 1,
             const Scalar& alpha = 1);
Tensor baddbmm(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta = 1,
               const Scalar& alpha = 1);
Tensor addmv(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta = 1,
             const Scalar& alpha = 1);

// Of two vectors, whose dtypes promote as in mul.
Tensor outer(const Operand& a, const Operand& b);
// A copy of `b` for each element of `a`, times that element. The dtypes promote here too.
Tensor kron(const Operand& a, const Operand& b);
// The cross product of the vectors of 3 along `dim`.
Tensor linalg_cross(const Operand& a, const Operand& b, int64_t dim = -1);

// Sums the products over each pair of dimensions from `dims_a` and `dims_b`.
Tensor tensordot(const Operand& a, const Operand& b, const DimList& dims_a, const DimList& dims_b);
// As in "bij,bjk->bik" or "...ii". It multiplies the operands from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands,
              std::source_location site = std::source_location::current());

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_PRODUCTS_H_
