// Forward rules for the factorisations, whose transposes are the reverse ones. The phase of a
// complex eigenvector or singular vector is arbitrary, so only functions that ignore it get a
// derivative.
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/linalg.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

Tensor Diagonal(const Tensor& x) { return diagonal(x, 0, -2, -1); }
// To scale the columns of a matrix.
Tensor AsRow(const Tensor& x) { return unsqueeze(x, -2); }
Tensor Hermitian(const Tensor& x) { return (x + adjoint(x)) * 0.5; }
Tensor OnDiagonal(const SymInt& size) { return eye(size, DType::kBool); }
// x / r for an upper triangle.
Tensor OverUpper(const Tensor& x, const Tensor& r) {
  return linalg_solve_triangular(r, x, true, false);
}

// Element (i, j) over values[j] - values[i], and 0 on the diagonal. Equal values have no vectors of
// their own to follow, so they give 0 too, which is right for any function of the space they span.
Tensor OverGaps(const Tensor& x, const Tensor& values) {
  const Tensor gaps = AsRow(values) - unsqueeze(values, -1), is_none = gaps == 0;
  return where(is_none, 0, x) / where(is_none, 1, gaps);
}

// The part of a change in A that a solver reads.
Tensor PartRead(const FinishedCall& c, const Tensor& change) {
  if (c.call.op == prim::solve) return change;
  const int64_t skipped = c.attr("unit").boolean() ? 1 : 0;
  return c.attr("upper").boolean() ? triu(change, skipped) : tril(change, -skipped);
}

Tensors PushSolve(const JvpCall& c) {
  Tensor sides = c.tangents[1];
  if (c.tangents[0].defined())
    sides = Accumulate(sides, -matmul(PartRead(c, c.tangents[0]), c.result()));
  Tensors tangents(c.results.size());
  tangents[0] = Dispatch(c.call.With({c.input(0), sides}))[0];
  return tangents;
}

Tensors PullSolve(const VjpCall& c) {
  OpCall back = c.call.With({adjoint(c.input(0)), c.cotangent()});
  if (back.op != prim::solve) back.attr("upper") = !c.attr("upper").boolean();
  const Tensor sides = Dispatch(back)[0];
  return ForNeeded(c, [&](size_t i) {
    return i == 1 ? sides : -PartRead(c, matmul(sides, adjoint(c.result())));
  });
}

Tensors Cholesky(const JvpCall& c) {
  const Tensor& l = c.result();
  const Tensor inner =
      OverUpper(linalg_solve_triangular(l, Hermitian(c.tangents[0]), false), adjoint(l));
  return {matmul(l, tril(where(OnDiagonal(l.size(-1)), inner * 0.5, inner))), Tensor()};
}

// inverse(L) P' dA is dU, plus inverse(L) dL times U. That needs no division by the last pivot of a
// square matrix, and so the determinant has its derivative where only that one is 0.
Tensors Lu(const JvpCall& c) {
  const auto [p, l, u] = lu_unpack(c.result(), c.results[1]);
  const SymInt steps = u.size(-2), rows = l.size(-2);
  const Tensor change = matmul(transpose(p, -2, -1), c.tangents[0]), top = narrow(l, -2, 0, steps);
  const Tensor square = narrow(u, -1, 0, steps), is_last = arange(steps) == steps - 1;
  const Tensor mixed =
      linalg_solve_triangular(top, narrow(change, -2, 0, steps), false, true, true);
  const Tensor below = tril(
      OverUpper(narrow(mixed, -1, 0, steps), where(is_last && OnDiagonal(steps), 1, square)), -1);
  const Tensor du = triu(mixed - matmul(below, u));
  const Tensor rest = slice(change, -2, steps) - matmul(slice(l, -2, steps), du);
  const auto widened = [&](const Tensor& x) { return constant_pad_nd(x, {0, u.size(-1) - steps}); };
  const Tensor upper = du + widened(matmul(top, below));
  if (IsKnown(rows == steps)) return {upper, Tensor(), Tensor()};
  return {cat({upper, widened(OverUpper(narrow(rest, -1, 0, steps), square))}, -2), Tensor(),
          Tensor()};
}

Tensors Qr(const JvpCall& c) {
  const Tensor &q = c.results[0], &r = c.results[1], &change = c.tangents[0];
  const SymInt steps = r.size(-2);
  if (c.attr("complete").boolean() && !Expect(steps <= r.size(-1)))
    FailWith(absl::StatusCode::kUnimplemented, "the complete Q of a tall matrix has no derivative");
  const Tensor scaled = OverUpper(narrow(change, -1, 0, steps), narrow(r, -1, 0, steps));
  const Tensor inner = matmul(adjoint(q), scaled);
  const Tensor half = tril(where(OnDiagonal(steps), inner * 0.5, inner));
  const Tensor dq = matmul(q, half - adjoint(half) - inner) + scaled;
  return {dq, triu(matmul(adjoint(q), change - matmul(dq, r)))};
}

// The results with the vectors, which a call for the values alone has not computed.
Tensors WithVectors(const FinishedCall& c) {
  if (c.attr("vectors").boolean()) return c.results;
  OpCall call = c.call;
  call.attr("vectors") = true;
  if (call.op == prim::svd) call.attr("full") = false;
  return Dispatch(call);
}

Tensors Eigh(const JvpCall& c) {
  const Tensors all = WithVectors(c);
  const Tensor inner = matmul(adjoint(all[1]), matmul(Hermitian(c.tangents[0]), all[1]));
  Tensors tangents = {real(Diagonal(inner))};
  if (c.results.size() > 1) tangents.push_back(matmul(all[1], OverGaps(inner, all[0])));
  return tangents;
}

// The vectors keep their length.
Tensors Eig(const JvpCall& c) {
  const Tensors all = WithVectors(c);
  const Tensor& v = all[1];
  const Tensor inner = Apply(prim::solve, v, matmul(to(c.tangents[0], v.dtype()), v));
  if (c.results.size() == 1) return {Diagonal(inner)};
  const Tensor dv = matmul(v, OverGaps(inner, all[0]));
  return {Diagonal(inner), dv - v * sum(real(conj(v) * dv), -2, true)};
}

Tensors Svd(const JvpCall& c) {
  const Tensors all = WithVectors(c);
  const Tensor &s = all[0], &change = c.tangents[0];
  const SymInt count = s.size(-1);
  const Tensor u = narrow(all[1], -1, 0, count), v = adjoint(narrow(all[2], -2, 0, count));
  const Tensor moved = matmul(change, v), inner = matmul(adjoint(u), moved);
  if (c.results.size() == 1) return {real(Diagonal(inner))};
  // The Hermitian part turns U and V alike, and the rest turns them against each other.
  const Tensor even = Hermitian(inner), sums = AsRow(s) + unsqueeze(s, -1);
  const Tensor alike = OverGaps(even, s), apart = (inner - even) / where(sums == 0, 1, sums);
  const Tensor divisors = AsRow(where(s == 0, 1, s));
  Tensor du = matmul(u, alike + apart), dv = matmul(v, alike - apart);
  if (!IsKnown(u.size(-2) == count)) du += (moved - matmul(u, inner)) / divisors;
  if (!IsKnown(v.size(-2) == count))
    dv += (matmul(adjoint(change), u) - matmul(v, adjoint(inner))) / divisors;
  return {real(Diagonal(inner)), constant_pad_nd(du, {0, all[1].size(-1) - count}),
          adjoint(constant_pad_nd(dv, {0, all[2].size(-2) - count}))};
}

// Golub and Pereyra's formula, which holds wherever the rank is constant.
Tensors Pinv(const JvpCall& c) {
  if (!c.tangents[0].defined()) return {Tensor()};
  const Tensor &a = c.input(0), &p = c.result(), &change = c.tangents[0];
  const Tensor inner = matmul(adjoint(change), adjoint(p)),
               outer = matmul(matmul(p, adjoint(p)), adjoint(change));
  const Tensor rows = inner - matmul(p, matmul(a, inner)) - matmul(p, change) - matmul(outer, a);
  return {matmul(rows, p) + outer};
}

}  // namespace

void AddLinalgDerivatives(RuleTable& table) {
  for (const Op* op : {&prim::solve, &prim::triangular_solve}) {
    table[op].jvp = PushSolve;
    table[op].vjp = PullSolve;
  }
  const auto add = [&](const Op& op, Tensors (*jvp)(const JvpCall&)) {
    OpRules& rules = table[&op];
    rules.jvp = jvp;
    rules.takes_complex = true;
    DeriveReverseRule(rules);
  };
  add(prim::cholesky, Cholesky);
  add(prim::lu, Lu);
  add(prim::qr, Qr);
  add(prim::geqrf, [](const JvpCall& c) -> Tensors { FailWithoutDerivative(c.call.op); });
  add(prim::eigh, Eigh);
  add(prim::eig, Eig);
  add(prim::svd, Svd);
  add(Op::Named("iso::linalg_pinv"), Pinv);
}

}  // namespace isotrace::transforms
