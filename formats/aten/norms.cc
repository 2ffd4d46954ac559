// Norms of vectors and matrices.
#include <cmath>
#include <limits>

#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/linalg.h"

namespace isotrace::aten {
namespace {

Tensor SelfInDType(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(x, c.dtype("dtype", x.dtype()));
}

// Of the order that the argument `name` gives.
Tensor Norm(const Call& c, const Tensor& x, std::string_view name) {
  if (!c.computed({name})) return linalg_vector_norm(x, c.real(name, 2), Along(c), Keepdim(c));
  const Tensor sizes = abs(Wide(x)), order = ScalarLike(sizes, c, name);
  const auto total = [&](const Tensor& terms) { return sum(terms, Along(c), Keepdim(c)); };
  const Tensor norm = where(order == 0, total(x != 0), pow(total(pow(sizes, order)), 1 / order));
  if (c.tensor(name).type().is_number()) return to(norm, RealDType(x.dtype()));
  // Only a float can be infinite.
  const Tensor side = sign(order), extreme = amax(sizes * side, Along(c), Keepdim(c)) * side;
  return to(where(isinf(order), extreme, norm), RealDType(x.dtype()));
}

// An order of 1 or -1 compares the sums of the columns, an infinite one those of the rows, and one
// of 2 or -2 the singular values. The nuclear norm is their sum.
Tensor OfMatrices(const Tensor& x, std::string_view name, double order) {
  if (name == "fro") return linalg_vector_norm(x, 2, {-2, -1});
  if (name == "nuc") return sum(linalg_svdvals(x), -1);
  if (!name.empty() || (std::abs(order) != 1 && std::abs(order) != 2 && !std::isinf(order)))
    Fail("the order must be 'fro', 'nuc', 1, 2, inf or the negative of one of those");
  const Tensor sizes = std::abs(order) == 2 ? linalg_svdvals(x)
                                            : linalg_vector_norm(x, 1, std::isinf(order) ? -1 : -2);
  // The norm of an empty matrix is 0.
  if (order > 0 && sizes.size(-1).Is(0)) return sum(sizes, -1);
  return (order > 0 ? amax : amin)(sizes, -1, false);
}

Result MatrixNorm(const Call& c, std::string_view otherwise = "fro") {
  const Tensor x = SelfInDType(c);
  const Dims dims = c.dims("dim", {-2, -1});
  if (dims.size() != 2) Fail("a norm of matrices needs 2 dimensions");
  const bool named = !c.has("ord") || c.is_string("ord");
  const Tensor norm =
      OfMatrices(movedim(x, dims, {-2, -1}), named ? c.string("ord", otherwise) : "",
                 named ? 0 : c.real("ord"));
  if (!Keepdim(c)) return norm;
  Shape shape = x.shape();
  for (const int64_t dim : dims) shape[WrapDim(dim, x.dim())] = 1;
  return reshape(norm, shape);
}

// With an order and two dimensions, this is a norm of matrices.
Result LinalgNorm(const Call& c) {
  const int64_t rank = Along(c).empty() ? c.tensor("self").dim() : std::ssize(Along(c));
  return c.has("ord") && rank != 1 ? MatrixNorm(c) : Norm(c, SelfInDType(c), "ord");
}

Result Condition(const Call& c) {
  const Tensor a = c.tensor("self");
  const std::string name = c.is_string("p") ? c.string("p") : "";
  const double order = name.empty() ? c.real("p", 2) : 0;
  if (a.size(-1).Is(0) || a.size(-2).Is(0)) return OfMatrices(a, "fro", 0);
  if (std::abs(order) == 2) {
    const Tensor values = linalg_svdvals(a);
    return select(values, -1, order > 0 ? 0 : -1) / select(values, -1, order > 0 ? -1 : 0);
  }
  const Tensor inverse =
      linalg_solve_ex(a, expand(eye(a.size(-1), a.size(-1), a.dtype()), a.shape())).first;
  const Tensor product = OfMatrices(a, name, order) * OfMatrices(inverse, name, order);
  return where(isnan(product), std::numeric_limits<double>::infinity(), product);
}

// Scales down each slice along `dim` whose norm is too great.
Result Renorm(const Call& c) {
  const Tensor x = c.tensor("self");
  Dims others = internal::DimRange(0, x.dim());
  others.erase(others.begin() + WrapDim(c.integer("dim"), x.dim()));
  const Tensor norm = linalg_vector_norm(Wide(x), c.real("p"), others, true);
  const double greatest = c.real("maxnorm");
  return x * to(where(norm > greatest, greatest / (norm + 1e-7), 1), RealDType(x.dtype()));
}

const Family kNorms = {
    {"linalg_vector_norm", [](const Call& c) -> Result { return Norm(c, SelfInDType(c), "ord"); }},
    {"linalg_norm", LinalgNorm},
    {"linalg_matrix_norm linalg_matrix_norm.str_ord linalg_norm.ord_str",
     [](const Call& c) { return MatrixNorm(c); }},
    {"nuclear_norm nuclear_norm.dim", [](const Call& c) { return MatrixNorm(c, "nuc"); }},
    {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype norm.ScalarOpt_dim_dtype "
     "frobenius_norm.dim",
     [](const Call& c) -> Result {
       const Tensor x = SelfInDType(c);
       return Norm(c, IsComplex(x.dtype()) ? x : to(x, c.dtype("out", x.dtype())), "p");
     }},
    {"linalg__powsum",
     [](const Call& c) -> Result {
       return sum(pow(abs(SelfInDType(c)), c.tensor("ord", 2)), Along(c), Keepdim(c));
     }},
    {"dist",
     [](const Call& c) -> Result { return Norm(c, c.tensor("self") - c.tensor("other"), "p"); }},
    {"linalg_cond linalg_cond.p_str", Condition},
    {"renorm", Renorm},
};

}  // namespace
}  // namespace isotrace::aten
