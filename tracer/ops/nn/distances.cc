#include "isotrace/tracer/ops/nn/distances.h"

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using nn::Widen;

Tensor Lengths(const Tensor& differences, double p) {
  if (!(p >= 0)) Fail("p must be at least 0, not ", p);
  // The greatest of no differences is 0.
  return p == nn::kInfinity && nn::IsEmptyAlong(differences, -1)
             ? sum(differences, -1)
             : linalg_vector_norm(differences, p, {-1});
}

Tensor Cdist(const Tensor& a, const Tensor& b, double p, std::optional<bool> use_matmul) {
  if (a.dim() < 2 || b.dim() < 2) Fail("both operands need at least 2 dimensions");
  ExpectSameDType(a.type(), b.type());
  ExpectEqual(a.size(-1), b.size(-1), "the widths");
  const Tensor rows = Widen(a), columns = Widen(b);
  const bool few = IsKnown(a.size(-2) <= 25) && IsKnown(b.size(-2) <= 25);
  if (p != 2 || !use_matmul.value_or(!few))
    return to(Lengths(unsqueeze(rows, -2) - unsqueeze(columns, -3), p), a.dtype());
  const Tensor turned = transpose(columns, -1, -2);
  const Tensor squares =
      sum(rows * rows, -1, true) + sum(turned * turned, -2, true) - 2 * matmul(rows, turned);
  return to(sqrt(relu(squares)), a.dtype());
}

Tensor Pdist(const Tensor& x, double p) {
  if (x.dim() != 2) Fail("it needs 2 dimensions");
  const SymInt count = x.size(0), pairs = count * sym_max(count - 1, 0) / 2;
  // Counted from the end, pair number t(t + 1) / 2 + j has the rows t + 1 and j from the last.
  const Tensor back = pairs - 1 - arange(pairs, DType::kFloat64);
  const Tensor t = floor((sqrt(back * 8 + 1) - 1) * 0.5), wide = Widen(x);
  const Tensor first = t + 1, second = back - t * first * 0.5;
  const Tensor firsts = to(count - 1 - first, DType::kInt32),
               seconds = to(count - 1 - second, DType::kInt32);
  return to(Lengths(index_select(wide, 0, firsts) - index_select(wide, 0, seconds), p), x.dtype());
}

Tensor PairwiseDistance(const Tensor& a, const Tensor& b, double p, double eps, bool keepdim) {
  const Tensor difference = a - b + eps;
  const Tensor wide = IsComplex(difference.dtype()) ? difference : Widen(difference);
  return to(linalg_vector_norm(wide, p, {-1}, keepdim), RealDType(difference.dtype()));
}

Tensor CosineSimilarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  const DType dtype = PromoteTypes(a.dtype(), b.dtype());
  const Shape shape = BroadcastShapes(a.shape(), b.shape());
  const auto unit = [&](const Tensor& x) {
    const Tensor whole = expand(Widen(to(x, dtype)), shape);
    return whole / clamp(linalg_vector_norm(whole, 2, {dim}, true), eps);
  };
  return to(sum(unit(a) * unit(b), dim), dtype);
}

ISOTRACE_EARLY const CompositeOp kCdist("cdist(Tensor x1, Tensor x2, float p, bool? use_matmul)",
                                        Cdist);
ISOTRACE_EARLY const CompositeOp kPdist("pdist(Tensor self, float p)", Pdist);
ISOTRACE_EARLY const CompositeOp kPairwiseDistance(
    "pairwise_distance(Tensor x1, Tensor x2, float p, float eps, bool keepdim)", PairwiseDistance);
ISOTRACE_EARLY const CompositeOp kCosineSimilarity(
    "cosine_similarity(Tensor x1, Tensor x2, int dim, float eps)", CosineSimilarity);

}  // namespace

Tensor cdist(const Operand& a, const Operand& b, double p, std::optional<bool> use_matmul) {
  return Apply(kCdist, a, b, p, use_matmul);
}
Tensor pdist(const Operand& x, double p) { return Apply(kPdist, x, p); }
Tensor pairwise_distance(const Operand& a, const Operand& b, double p, double eps, bool keepdim) {
  return Apply(kPairwiseDistance, a, b, p, eps, keepdim);
}
Tensor cosine_similarity(const Operand& a, const Operand& b, int64_t dim, double eps) {
  return Apply(kCosineSimilarity, a, b, dim, eps);
}

}  // namespace isotrace
