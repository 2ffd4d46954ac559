// The part of linalg.h that solves systems, and factors matrices to that end.
#include <algorithm>
#include <utility>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/linalg.h"

namespace isotrace {
namespace {

using internal::Checked, internal::ExpandTo, internal::Splice, internal::ToPair, internal::ToTriple;

Shape BatchOf(const Tensor& x) {
  if (x.dim() < 2) Fail("it needs matrices, not ", x.type());
  return {x.shape().begin(), x.shape().end() - 2};
}

Tensor InBatch(const Tensor& x, const Shape& batch, int64_t rank = 2) {
  return ExpandTo(x, Splice(x.shape(), 0, x.dim() - rank, batch));
}

Tensor Flipped(const Tensor& x) { return transpose(x, -2, -1); }

// Gives `solver` operands of one batch. A lone matrix takes all the sides at once.
template <typename Solver>
Tensor Broadcast(const Tensor& a, const Tensor& b, Solver solver) {
  const Shape batch = BroadcastShapes(BatchOf(a), BatchOf(b));
  if (a.dim() > 2 || b.dim() == 2) return solver(InBatch(a, batch), InBatch(b, batch));
  const Tensor columns = movedim(b, -2, 0);
  return movedim(reshape(solver(a, flatten(columns, 1)), columns.shape()), 0, -2);
}

Tensor SolveTriangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unit) {
  if (!left) return Flipped(SolveTriangular(Flipped(a), Flipped(b), !upper, true, unit));
  return Broadcast(a, b, [&](const Tensor& x, const Tensor& y) {
    return Apply(prim::triangular_solve, x, y, upper, unit);
  });
}

bool IsVectorFor(const Tensor& a, const Tensor& b) {
  const auto equal = [](const SymInt& x, const SymInt& y) -> bool { return x.Is(y) || x == y; };
  return b.dim() == 1 ||
         std::ranges::equal(b.shape(), Splice(a.shape(), a.dim() - 1, a.dim(), {}), equal);
}

Tensors SolveEx(const Tensor& a, const Tensor& b, bool left) {
  const Shape own = BatchOf(a);
  const bool is_vector = IsVectorFor(a, b);
  const Tensor sides = is_vector ? unsqueeze(b, -1) : left ? b : Flipped(b);
  Tensor info;
  const Tensor x = Broadcast(left ? a : Flipped(a), sides, [&](const Tensor& x, const Tensor& y) {
    const Tensors results = ApplyAll(prim::solve, x, y);
    info = results[1];
    return results[0];
  });
  // A matrix that was repeated says the same each time.
  if (!SameShape(info.shape(), own)) info = ApplyAll(prim::lu, detach(a))[2];
  return {is_vector ? squeeze(x, -1) : left ? x : Flipped(x), info};
}

Tensor Solve(const Tensor& a, const Tensor& b, bool left) {
  const Tensors results = SolveEx(a, b, left);
  return Checked(results[0], all(results[1] == 0),
                 "the matrix is singular, so there is no solution or inverse");
}

Tensor Inverse(const Tensor& a) {
  BatchOf(a);
  return Solve(a, ExpandTo(eye(a.size(-1), a.dtype()), a.shape()), true);
}

Tensors CholeskyEx(const Tensor& a, bool upper) {
  Tensors results = ApplyAll(prim::cholesky, upper ? Flipped(a) : a);
  if (upper) results[0] = Flipped(results[0]);
  return results;
}

Tensor Cholesky(const Tensor& a, bool upper) {
  const Tensors results = CholeskyEx(a, upper);
  return Checked(results[0], all(results[1] == 0),
                 "the matrix is not positive definite, so it has no Cholesky factor");
}

Tensor CholeskySolve(const Tensor& b, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? adjoint(factor) : factor;
  return SolveTriangular(adjoint(lower), SolveTriangular(lower, b, false, true, false), true, true,
                         false);
}

// The row of A that each row of L U is.
Tensor RowOrder(const Tensor& lu, const Tensor& pivots) {
  const SymInt rows = lu.size(-2), steps = sym_min(rows, lu.size(-1));
  if (!IsInteger(pivots.dtype())) Fail("the pivots must be integers");
  ExpectEqual(pivots.shape(), Splice(lu.shape(), lu.dim() - 2, lu.dim(), {steps}),
              "the shapes of the pivots and of the steps");
  const auto exchange = [](const Tensor& order, const std::pair<Tensor, Tensor>& step) {
    const Tensor both = stack({ExpandTo(step.first, step.second.shape()), step.second}, -1);
    return std::pair(scatter(order, -1, both, flip(gather(order, -1, both), -1)),
                     std::vector<Tensor>());
  };
  const Tensor start = ExpandTo(arange(rows), Splice(lu.shape(), lu.dim() - 1, lu.dim(), {}));
  return Scan(exchange, start,
              std::pair(arange(steps), movedim(to(pivots, DType::kInt64) - 1, -1, 0)))
      .first;
}

Tensors LuUnpack(const Tensor& lu, const Tensor& pivots) {
  BatchOf(lu);
  const SymInt rows = lu.size(-2), steps = sym_min(rows, lu.size(-1));
  const Tensor hits = unsqueeze(arange(rows), 1) == unsqueeze(RowOrder(lu, pivots), -2);
  return {to(hits, lu.dtype()), tril(narrow(lu, -1, 0, steps), -1) + eye(rows, steps, lu.dtype()),
          triu(narrow(lu, -2, 0, steps))};
}

Tensor LuSolve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left,
               bool conjugates) {
  if (!left) return adjoint(LuSolve(lu, pivots, adjoint(b), true, !conjugates));
  const Tensor sides = InBatch(b, BroadcastShapes(BatchOf(lu), BatchOf(b)));
  const Tensor order = ExpandTo(unsqueeze(RowOrder(lu, pivots), -1), sides.shape());
  const Tensor factors = conjugates ? adjoint(lu) : lu;
  const Tensor half = SolveTriangular(factors, conjugates ? sides : gather(sides, -2, order), false,
                                      true, !conjugates);
  const Tensor x = SolveTriangular(factors, half, true, true, conjugates);
  return conjugates ? scatter(zeros_like(x), -2, order, x) : x;
}

// The factors of the determinant.
Tensor SignedPivots(const Tensor& a) {
  const Tensors factors = ApplyAll(prim::lu, a);
  if (!Expect(a.size(-2) == a.size(-1))) Fail("the matrices must be square");
  const Tensor pivots = diagonal(factors[0], 0, -2, -1);
  return where(factors[1] == arange(factors[1].size(-1)) + 1, pivots, -pivots);
}

Tensor Det(const Tensor& a) { return prod(SignedPivots(a), -1); }

Tensors SlogDet(const Tensor& a) {
  const Tensor pivots = SignedPivots(a);
  return {prod(sign(pivots), -1), sum(log(abs(pivots)), -1)};
}

// Q = 1 - V T V', where the inverse of T is 1 / tau on its diagonal and V' V above.
Tensor Reflected(const Tensor& reflectors, const Tensor& tau, const Tensor& x, bool conjugates) {
  BatchOf(reflectors);
  if (tau.dim() == 0 || !Expect(tau.size(-1) <= reflectors.size(-2)))
    Fail("tau must have at most an element for each row");
  const SymInt count = tau.size(-1);
  const Tensor v =
      tril(narrow(reflectors, -1, 0, count), -1) + eye(reflectors.size(-2), count, tau.dtype());
  const Tensor scales = unsqueeze(conjugates ? conj(tau) : tau, -1), vh = adjoint(v);
  return x - matmul(v, SolveTriangular(scales * matmul(vh, v), scales * matmul(vh, x), !conjugates,
                                       true, true));
}

Tensor HouseholderProduct(const Tensor& reflectors, const Tensor& tau) {
  BatchOf(reflectors);
  return Reflected(reflectors, tau, eye(reflectors.size(-2), reflectors.size(-1), tau.dtype()),
                   false);
}

Tensor Ormqr(const Tensor& reflectors, const Tensor& tau, const Tensor& other, bool left,
             bool conjugates) {
  return left ? Reflected(reflectors, tau, other, conjugates)
              : adjoint(Reflected(reflectors, tau, adjoint(other), !conjugates));
}

Tensor Lstsq(const Tensor& a, const Tensor& b, const Tensor& rtol) {
  // A tolerance adds no systems to the batch.
  const bool is_tensor = rtol.type().is_tensor() && a.dim() >= 2;
  const Tensor inverse = linalg_pinv(
      a, {}, is_tensor ? expand(rtol, Shape(a.shape().begin(), a.shape().end() - 2)) : rtol);
  return IsVectorFor(a, b) ? squeeze(matmul(inverse, unsqueeze(b, -1)), -1) : matmul(inverse, b);
}

ISOTRACE_EARLY const CompositeOp kSolveTriangular(
    "iso::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left, bool "
    "unitriangular)",
    SolveTriangular);
ISOTRACE_EARLY const CompositeOp
    kSolveEx("iso::linalg_solve_ex(Tensor A, Tensor B, *, bool left) -> Tensor[]", SolveEx);
ISOTRACE_EARLY const CompositeOp kSolve("iso::linalg_solve(Tensor A, Tensor B, *, bool left)",
                                        Solve);
ISOTRACE_EARLY const CompositeOp kInverse("iso::linalg_inv(Tensor A)", Inverse);
ISOTRACE_EARLY const CompositeOp
    kCholeskyEx("iso::linalg_cholesky_ex(Tensor self, *, bool upper) -> Tensor[]", CholeskyEx);
ISOTRACE_EARLY const CompositeOp kCholesky("iso::linalg_cholesky(Tensor self, *, bool upper)",
                                           Cholesky);
ISOTRACE_EARLY const CompositeOp
    kCholeskySolve("iso::cholesky_solve(Tensor self, Tensor factor, bool upper)", CholeskySolve);
ISOTRACE_EARLY const CompositeOp kLuUnpack("iso::lu_unpack(Tensor LU, Tensor pivots) -> Tensor[]",
                                           LuUnpack);
ISOTRACE_EARLY const CompositeOp
    kLuSolve("iso::linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left, bool adjoint)",
             LuSolve);
ISOTRACE_EARLY const CompositeOp kDet("iso::linalg_det(Tensor A)", Det);
ISOTRACE_EARLY const CompositeOp kSlogDet("iso::linalg_slogdet(Tensor A) -> Tensor[]", SlogDet);
ISOTRACE_EARLY const CompositeOp kHouseholderProduct(
    "iso::linalg_householder_product(Tensor input, Tensor tau)", HouseholderProduct);
ISOTRACE_EARLY const CompositeOp
    kOrmqr("iso::ormqr(Tensor self, Tensor tau, Tensor other, bool left, bool transpose)", Ormqr);
ISOTRACE_EARLY const CompositeOp kLstsq("iso::linalg_lstsq(Tensor self, Tensor b, Tensor? rtol)",
                                        Lstsq);

}  // namespace

Tensor linalg_solve(const Operand& a, const Operand& b, bool left) {
  return Apply(kSolve, a, b, left);
}
Tensor linalg_inv(const Operand& a) { return Apply(kInverse, a); }
std::pair<Tensor, Tensor> linalg_solve_ex(const Operand& a, const Operand& b, bool left) {
  return ToPair(ApplyAll(kSolveEx, a, b, left));
}
Tensor linalg_solve_triangular(const Operand& a, const Operand& b, bool upper, bool left,
                               bool unit) {
  return Apply(kSolveTriangular, a, b, upper, left, unit);
}
Tensor linalg_cholesky(const Operand& a, bool upper) { return Apply(kCholesky, a, upper); }
std::pair<Tensor, Tensor> linalg_cholesky_ex(const Operand& a, bool upper) {
  return ToPair(ApplyAll(kCholeskyEx, a, upper));
}
Tensor cholesky_solve(const Operand& b, const Operand& factor, bool upper) {
  return Apply(kCholeskySolve, b, factor, upper);
}
std::tuple<Tensor, Tensor, Tensor> linalg_lu_factor_ex(const Operand& a) {
  return ToTriple(ApplyAll(prim::lu, a));
}
std::tuple<Tensor, Tensor, Tensor> lu_unpack(const Operand& lu, const Operand& pivots) {
  return ToTriple(ApplyAll(kLuUnpack, lu, pivots));
}
Tensor linalg_lu_solve(const Operand& lu, const Operand& pivots, const Operand& b, bool left,
                       bool adjoint) {
  return Apply(kLuSolve, lu, pivots, b, left, adjoint);
}
Tensor linalg_det(const Operand& a) { return Apply(kDet, a); }
std::pair<Tensor, Tensor> linalg_slogdet(const Operand& a) { return ToPair(ApplyAll(kSlogDet, a)); }
std::pair<Tensor, Tensor> linalg_qr(const Operand& a, bool complete) {
  return ToPair(ApplyAll(prim::qr, a, complete));
}
std::pair<Tensor, Tensor> geqrf(const Operand& a) { return ToPair(ApplyAll(prim::geqrf, a)); }
Tensor linalg_householder_product(const Operand& reflectors, const Operand& tau) {
  return Apply(kHouseholderProduct, reflectors, tau);
}
Tensor ormqr(const Operand& reflectors, const Operand& tau, const Operand& other, bool left,
             bool transpose) {
  return Apply(kOrmqr, reflectors, tau, other, left, transpose);
}
Tensor linalg_lstsq(const Operand& a, const Operand& b, const Operand& rtol) {
  return Apply(kLstsq, a, b, rtol);
}

}  // namespace isotrace
