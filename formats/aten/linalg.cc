// Linear algebra.
#include <algorithm>
#include <limits>

#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/linalg.h"

namespace isotrace::aten {
namespace {

using internal::Splice;

Tensor Matrix(const Call& c) {
  return c.tensor(c.has("A") ? "A" : c.has("input") ? "input" : "self");
}
Tensor IdentityLike(const Tensor& a) {
  return expand(eye(a.size(-1), a.size(-1), a.dtype()), a.shape());
}
bool Upper(const Call& c) { return c.boolean("upper", false); }
bool Left(const Call& c) { return c.boolean("left", true); }

Tensor Checked(const Tensor& x, const Tensor& info) {
  return internal::Checked(x, all(info == 0), "a matrix is singular, or not positive definite");
}

// For an _ex op.
Result WithInfo(const Call& c, const std::pair<Tensor, Tensor>& results) {
  return {c.boolean("check_errors", false) ? Checked(results.first, results.second) : results.first,
          results.second};
}

Result Lu(const Call& c, bool check) {
  if (!c.boolean("pivot", true)) Refuse("no pivoting", "leave `pivot` at its default");
  const auto [lu, pivots, info] = linalg_lu_factor_ex(Matrix(c));
  return {check ? Checked(lu, info) : lu, pivots, info};
}

// What is not asked for is empty.
Result Unpacked(const Call& c, const Tensor& lu, const Tensor& pivots) {
  const auto asked = [&](std::string_view name, const Tensor& x) {
    return c.boolean(name, true) ? x : zeros({0}, lu.dtype());
  };
  const auto [p, l, u] = lu_unpack(lu, pivots);
  return {asked("unpack_pivots", p), asked("unpack_data", l), asked("unpack_data", u)};
}

Result TriangularSolve(const Call& c) {
  const Tensor a = c.tensor("A");
  const bool transposed = c.boolean("transpose", false);
  const Tensor x = linalg_solve_triangular(transposed ? transpose(a, -2, -1) : a, c.tensor("self"),
                                           c.boolean("upper", true) != transposed, true,
                                           c.boolean("unitriangular", false));
  return {x, expand(a, Splice(x.shape(), x.dim() - 1, x.dim(), {a.size(-1)}))};
}

Result LogDet(const Call& c) {
  const auto [sign, size] = linalg_slogdet(c.tensor("self"));
  return IsComplex(sign.dtype()) ? log(sign) + size
                                 : where(sign < 0, std::numeric_limits<double>::quiet_NaN(), size);
}

Result Qr(const Call& c) {
  const std::string mode = c.string("mode", "reduced");
  const auto [q, r] = linalg_qr(c.tensor("A"), mode == "complete");
  return {mode == "r" ? zeros({0}, q.dtype()) : q, r};
}

bool ReadsUpper(const Call& c) {
  const std::string triangle = c.string("UPLO", "L");
  return triangle == "U" || triangle == "u";
}

Result Eigh(const Call& c) {
  if (c.boolean("compute_v", true)) return linalg_eigh(Matrix(c), ReadsUpper(c));
  return linalg_eigvalsh(Matrix(c), ReadsUpper(c));
}

Result Svd(const Call& c, bool full) {
  c.Ignore({"driver"});
  if (!c.boolean("compute_uv", true)) return {Tensor(), linalg_svdvals(Matrix(c))};
  const auto [u, s, vh] = linalg_svd(Matrix(c), full);
  return {u, s, vh};
}

// It gives V, not its adjoint, and zeros for vectors that are not asked for.
Result OldSvd(const Call& c) {
  const Tensor a = c.tensor("self");
  const std::vector<Tensor> parts = Svd(c, !c.boolean("some", true)).values;
  if (parts[0].defined()) return {parts[0], parts[1], adjoint(parts[2])};
  const auto square = [&](const SymInt& size) {
    return zeros(Splice(a.shape(), a.dim() - 2, a.dim(), {size, size}), a.dtype());
  };
  return {square(a.size(-2)), parts[1], square(a.size(-1))};
}

// With `hermitian` only the lower triangle is read.
template <decltype(linalg_pinv) kFunction>
Result WithTolerances(const Call& c) {
  Tensor a = Matrix(c);
  if (c.boolean("hermitian", false)) {
    const Tensor below = tril(a, -1);
    a = below + adjoint(below) + diag_embed(real(diagonal(a, 0, -2, -1)));
  }
  if (c.has("tol")) return kFunction(a, c.tensor("tol"), 0);
  return kFunction(a, c.optional_tensor("atol"),
                   c.optional_tensor(c.has("rcond") ? "rcond" : "rtol"));
}

// The driver says which of the other results are not empty. Residuals also need a tall matrix of
// full rank.
Result LeastSquares(const Call& c) {
  const Tensor a = c.tensor("self"), b = c.tensor("b"), rtol = c.optional_tensor("rcond"),
               x = linalg_lstsq(a, b, rtol);
  const std::string driver = c.string("driver", "gelsy");
  const Tensor none = zeros({0}, RealDType(a.dtype())), rank = linalg_matrix_rank(a, {}, rtol);
  const bool by_svd = driver == "gelsd" || driver == "gelss";
  Tensor residuals = none;
  if (driver != "gelsy" && a.size(-2) > a.size(-1)) {
    const auto columns = [&](const Tensor& y) { return x.dim() < a.dim() ? unsqueeze(y, -1) : y; };
    residuals = sum(square(abs(matmul(a, columns(x)) - columns(b))), -2);
    if (by_svd)
      residuals = internal::Checked(residuals, all(rank == a.size(-1)),
                                    "lstsq has no residuals for a matrix that lacks full rank");
  }
  return {x, residuals, driver == "gels" ? zeros({0}, DType::kInt64) : rank,
          by_svd ? linalg_svdvals(a) : none};
}

// A as a matrix with orthonormal columns times a Hermitian one.
Result Polar(const Call& c) {
  const auto [u, s, vh] = linalg_svd(c.tensor("A"));
  return {matmul(u, vh), matmul(adjoint(vh) * unsqueeze(s, -2), vh)};
}

Result HermitianRoot(const Call& c) {
  const auto [values, vectors] = linalg_eigh(c.tensor("self"));
  return matmul(vectors * unsqueeze(sqrt(clamp(values, 0, {})), -2), adjoint(vectors));
}

Result TensorInverse(const Call& c) {
  const Tensor x = c.tensor("self");
  const int64_t count = c.integer("ind", 2);
  if (count < 1 || count > x.dim()) Fail("ind cannot be ", count);
  const Shape rows = Splice(x.shape(), count, x.dim(), {}),
              columns = Splice(x.shape(), 0, count, {});
  return reshape(linalg_inv(reshape(x, {NumElements(rows), NumElements(columns)})),
                 Splice(rows, 0, 0, columns));
}

Result TensorSolve(const Call& c) {
  const Dims moved = c.dims("dims", {});
  const Tensor a = movedim(c.tensor("self"), moved, internal::DimRange(-std::ssize(moved), 0)),
               b = c.tensor("other");
  if (b.dim() > a.dim()) Fail("the right side has too many dimensions");
  const Shape shape = Splice(a.shape(), 0, b.dim(), {});
  return reshape(linalg_solve(reshape(a, {b.numel(), NumElements(shape)}), flatten(b)), shape);
}

const Family kSolvers = {
    {"linalg_solve",
     [](const Call& c) -> Result { return linalg_solve(c.tensor("A"), c.tensor("B"), Left(c)); }},
    {"linalg_solve_ex",
     [](const Call& c) -> Result {
       return WithInfo(c, linalg_solve_ex(c.tensor("A"), c.tensor("B"), Left(c)));
     }},
    {"_linalg_solve_ex",
     [](const Call& c) -> Result {
       const Result result = WithInfo(c, linalg_solve_ex(c.tensor("A"), c.tensor("B"), Left(c)));
       return {result.values[0], Tensor(), Tensor(), result.values[1]};
     }},
    {"linalg_inv inverse", Unary<linalg_inv>},
    {"linalg_inv_ex",
     [](const Call& c) -> Result {
       return WithInfo(c, linalg_solve_ex(c.tensor("A"), IdentityLike(c.tensor("A"))));
     }},
    {"linalg_solve_triangular",
     [](const Call& c) -> Result {
       return linalg_solve_triangular(c.tensor("self"), c.tensor("B"), Upper(c), Left(c),
                                      c.boolean("unitriangular", false));
     }},
    {"triangular_solve", TriangularSolve},
    {"linalg_tensorinv", TensorInverse},
    {"linalg_tensorsolve", TensorSolve},
    {"linalg_cholesky cholesky",
     [](const Call& c) -> Result { return linalg_cholesky(c.tensor("self"), Upper(c)); }},
    {"linalg_cholesky_ex",
     [](const Call& c) -> Result {
       return WithInfo(c, linalg_cholesky_ex(c.tensor("self"), Upper(c)));
     }},
    {"cholesky_solve",
     [](const Call& c) -> Result {
       return cholesky_solve(c.tensor("self"), c.tensor("input2"), Upper(c));
     }},
    {"cholesky_inverse",
     [](const Call& c) -> Result {
       return cholesky_solve(IdentityLike(c.tensor("self")), c.tensor("self"), Upper(c));
     }},
    {"linalg_lu_factor_ex", [](const Call& c) { return Lu(c, c.boolean("check_errors", false)); }},
    {"_lu_with_info",
     [](const Call& c) {
       c.Ignore({"check_errors"});
       return Lu(c, false);
     }},
    {"linalg_lu_factor",
     [](const Call& c) -> Result {
       const Result all = Lu(c, true);
       return {all.values[0], all.values[1]};
     }},
    {"linalg_lu",
     [](const Call& c) {
       const Result all = Lu(c, false);
       return Unpacked(c, all.values[0], all.values[1]);
     }},
    {"lu_unpack",
     [](const Call& c) { return Unpacked(c, c.tensor("LU_data"), c.tensor("LU_pivots")); }},
    {"linalg_lu_solve",
     [](const Call& c) -> Result {
       return linalg_lu_solve(c.tensor("LU"), c.tensor("pivots"), c.tensor("B"), Left(c),
                              c.boolean("adjoint", false));
     }},
    {"lu_solve",
     [](const Call& c) -> Result {
       return linalg_lu_solve(c.tensor("LU_data"), c.tensor("LU_pivots"), c.tensor("self"));
     }},
    {"linalg_det _linalg_det det", Unary<linalg_det>},
    {"linalg_slogdet _linalg_slogdet slogdet",
     [](const Call& c) -> Result { return linalg_slogdet(Matrix(c)); }},
    {"logdet", LogDet},
    // Under with_effects its arguments have no names.
    {"_linalg_check_errors",
     [](const Call& c) -> Result {
       for (const Argument& argument : c.arguments()) argument.read = true;
       const Tensor info = Call({c.arguments().at(0)}, {}).tensor(c.arguments()[0].name);
       Check(item(sum(Checked(info, info))) == 0);
       return {};
     }},
};

const Family kFactorisations = {
    {"linalg_qr", Qr},
    {"geqrf", [](const Call& c) -> Result { return geqrf(c.tensor("self")); }},
    {"linalg_householder_product",
     [](const Call& c) -> Result {
       return linalg_householder_product(c.tensor("input"), c.tensor("tau"));
     }},
    {"orgqr",
     [](const Call& c) -> Result {
       return linalg_householder_product(c.tensor("self"), c.tensor("input2"));
     }},
    {"ormqr",
     [](const Call& c) -> Result {
       return ormqr(c.tensor("self"), c.tensor("input2"), c.tensor("input3"), Left(c),
                    c.boolean("transpose", false));
     }},
    {"linalg_eigh _linalg_eigh", Eigh},
    {"linalg_eigvalsh",
     [](const Call& c) -> Result { return linalg_eigvalsh(c.tensor("self"), ReadsUpper(c)); }},
    {"linalg_eig", [](const Call& c) -> Result { return linalg_eig(c.tensor("self")); }},
    {"linalg_eigvals _linalg_eigvals", Unary<linalg_eigvals>},
    {"linalg_svd", [](const Call& c) { return Svd(c, c.boolean("full_matrices", true)); }},
    {"_linalg_svd", [](const Call& c) { return Svd(c, c.boolean("full_matrices", false)); }},
    {"svd", OldSvd},
    {"linalg_svdvals",
     [](const Call& c) -> Result {
       c.Ignore({"driver"});
       return linalg_svdvals(c.tensor("A"));
     }},
    {"linalg_pinv linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor "
     "linalg_pinv.rcond_tensor",
     WithTolerances<linalg_pinv>},
    {"pinverse",
     [](const Call& c) -> Result {
       return linalg_pinv(c.tensor("self"), 0, c.tensor("rcond", 1e-15));
     }},
    {"linalg_matrix_rank linalg_matrix_rank.tol_tensor linalg_matrix_rank.atol_rtol_float "
     "linalg_matrix_rank.atol_rtol_tensor",
     WithTolerances<linalg_matrix_rank>},
    {"linalg_lstsq", LeastSquares},
    {"linalg_polar", Polar},
    {"linalg_matrix_sqrth", HermitianRoot},
    {"linalg_matrix_exp matrix_exp", Unary<linalg_matrix_exp>},
    {"linalg_matrix_power matrix_power",
     [](const Call& c) -> Result { return linalg_matrix_power(c.tensor("self"), c.integer("n")); }},
    {"linalg_multi_dot",
     [](const Call& c) -> Result { return linalg_multi_dot(c.tensors("tensors")); }},
    {"chain_matmul",
     [](const Call& c) -> Result {
       const std::vector<Tensor> matrices = c.tensors("matrices");
       return matrices.size() == 1 ? matrices[0] : linalg_multi_dot(matrices);
     }},
};

}  // namespace
}  // namespace isotrace::aten
