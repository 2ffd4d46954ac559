// Linear algebra on the last two dimensions, in f32, f64, c64 and c128. Batch dimensions broadcast.
// docs/linear-algebra.md is the guide. ops.h leaves these out.
#ifndef ISOTRACE_TRACER_OPS_LINALG_H_
#define ISOTRACE_TRACER_OPS_LINALG_H_

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// X for which A X = B, or X A = B without `left`. It fails if A is singular. B is a vector if it
// has rank 1, or the shape of A without its last size.
Tensor linalg_solve(const Operand& a, const Operand& b, bool left = true);
Tensor linalg_inv(const Operand& a);
// The same with no check, and an i32 for each matrix: the step that failed, from 1 on, or else 0.
std::pair<Tensor, Tensor> linalg_solve_ex(const Operand& a, const Operand& b, bool left = true);
// It reads only that triangle of A, and with `unit` not its diagonal.
Tensor linalg_solve_triangular(const Operand& a, const Operand& b, bool upper, bool left = true,
                               bool unit = false);

// L for which A = L L', or with `upper` L'. It reads that triangle of A, and fails unless A is
// positive definite. Its derivative is along Hermitian changes.
Tensor linalg_cholesky(const Operand& a, bool upper = false);
// A matrix that fails gives NaN.
std::pair<Tensor, Tensor> linalg_cholesky_ex(const Operand& a, bool upper = false);
// linalg_solve, from that factor of A.
Tensor cholesky_solve(const Operand& b, const Operand& factor, bool upper = false);

// L and U in one matrix, the i32 row that each step exchanged its own with, and the first step
// whose pivot is 0. Both count from 1.
std::tuple<Tensor, Tensor, Tensor> linalg_lu_factor_ex(const Operand& a);
// P, L and U, for which A = P L U, from the first two of those.
std::tuple<Tensor, Tensor, Tensor> lu_unpack(const Operand& lu, const Operand& pivots);
// linalg_solve from them too, for a matrix B. With `adjoint` it solves for A'.
Tensor linalg_lu_solve(const Operand& lu, const Operand& pivots, const Operand& b, bool left = true,
                       bool adjoint = false);
Tensor linalg_det(const Operand& a);
// Its sign, and the logarithm of its magnitude.
std::pair<Tensor, Tensor> linalg_slogdet(const Operand& a);

// Q and R. With `complete` Q is square, and has a derivative only if A is not tall.
std::pair<Tensor, Tensor> linalg_qr(const Operand& a, bool complete = false);
// R with the reflectors below it, and their factors, as in LAPACK. It has no derivative.
std::pair<Tensor, Tensor> geqrf(const Operand& a);
// The first columns of Q from those, and the product of Q, or of Q', with `other`.
Tensor linalg_householder_product(const Operand& reflectors, const Operand& tau);
Tensor ormqr(const Operand& reflectors, const Operand& tau, const Operand& other, bool left = true,
             bool transpose = false);

// The values, and the vectors as columns of length 1 whose largest element is positive. A matrix
// that is not finite gives NaN. `eigh` reads one triangle of a Hermitian matrix, and its values
// rise. Those of `eig` are complex, and in no order.
std::pair<Tensor, Tensor> linalg_eigh(const Operand& a, bool upper = false);
Tensor linalg_eigvalsh(const Operand& a, bool upper = false);
std::pair<Tensor, Tensor> linalg_eig(const Operand& a);
Tensor linalg_eigvals(const Operand& a);
// U, the falling singular values, and V'. The vectors that `full` adds have no derivative.
std::tuple<Tensor, Tensor, Tensor> linalg_svd(const Operand& a, bool full = false);
Tensor linalg_svdvals(const Operand& a);

// Singular values up to max(atol, rtol * the greatest) count as 0. If neither is given, rtol is the
// dtype's epsilon times the greater size.
Tensor linalg_pinv(const Operand& a, const Operand& atol = {}, const Operand& rtol = {});
Tensor linalg_matrix_rank(const Operand& a, const Operand& atol = {}, const Operand& rtol = {});
// The X of least norm among those that bring A X nearest to B.
Tensor linalg_lstsq(const Operand& a, const Operand& b, const Operand& rtol = {});

// It gives NaN for a norm above 2^63.
Tensor linalg_matrix_exp(const Operand& a);
Tensor linalg_matrix_power(const Operand& a, int64_t n);
// The product of a chain in the order that takes least work. Its ends may be vectors.
Tensor linalg_multi_dot(const std::vector<Tensor>& matrices);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_LINALG_H_
