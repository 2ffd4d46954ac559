// The part of linalg.h on eigenvalues and singular values, and functions of matrices.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/base/limits.h"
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

using internal::ExpandTo, internal::ToPair;

Operand AsLower(const Operand& a, bool upper) {
  return upper ? Operand(adjoint(a), a.source()) : a;
}

// Which of the falling singular values count.
Tensor Counted(const Tensor& a, const Tensor& values, const Tensor& atol, const Tensor& rtol) {
  const auto each = [&](const Tensor& x) { return unsqueeze(to(x, values.dtype()), -1); };
  const double epsilon = values.dtype() == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                           : std::numeric_limits<double>::epsilon();
  Tensor share = rtol.defined()
                     ? each(rtol)
                     : full({}, sym_max(a.size(-2), a.size(-1)), values.dtype()) * epsilon;
  if (atol.defined() && !rtol.defined()) share = where(each(atol) > 0, 0, share);
  const Tensor limit = share * sum(slice(values, -1, 0, 1), -1, true);
  return values > (atol.defined() ? maximum(each(atol), limit) : limit);
}

Tensor Pinv(const Tensor& a, const Tensor& atol, const Tensor& rtol) {
  const auto [u, s, vh] = linalg_svd(a);
  const Tensor counted = Counted(a, s, atol, rtol), inverses = counted / where(counted, s, 1);
  return adjoint(matmul(u * unsqueeze(inverses, -2), vh));
}

Tensor Rank(const Tensor& a, const Tensor& atol, const Tensor& rtol) {
  return sum(Counted(a, linalg_svdvals(detach(a)), atol, rtol), -1);
}

Tensor IdentityLike(const Tensor& a) {
  if (a.dim() < 2 || !Expect(a.size(-2) == a.size(-1))) Fail("it needs square matrices");
  return ExpandTo(eye(a.size(-1), a.dtype()), a.shape());
}

// Taylor's series of the matrix over a power of 2 that brings its norm to 1, squared that often.
Tensor MatrixExp(const Tensor& given) {
  ExpectInexact(given.type());
  // The first term left out is below the rounding of f64.
  constexpr int kAtOnce = 4, kTerms = 20, kMostSquarings = 64;
  // Each squaring doubles the error so far.
  const Tensor a = to(given, PromoteTypes(given.dtype(), DType::kFloat64)),
               identity = IdentityLike(a);
  const Tensor columns = sum(abs(detach(a)), -2, true);
  const Tensor norm = amax(constant_pad_nd(columns, {0, 1}, 1), -1, true);
  const Tensor squarings = ceil(log2(where(norm <= 0x1p63, norm, NAN)));
  std::vector<Tensor> powers = {identity, a * exp2(-squarings)};
  while (powers.size() <= kAtOnce) powers.push_back(matmul(powers.back(), powers[1]));
  Tensor series;
  for (int first = kTerms - kAtOnce; first >= 0; first -= kAtOnce) {
    series = series.defined() ? matmul(series, powers[kAtOnce]) : zeros_like(a);
    for (int k = kAtOnce - 1; k >= 0; --k) series += powers[k] / std::tgamma(first + k + 1);
  }
  // Unlike that of While, the derivative of a Scan reads no size from data. The Cond spares the
  // steps that are idle.
  const auto step = [&](const Tensor& x, const Tensor& done) {
    const Tensor goes_on = done < squarings;
    const auto squared = [&](const Tensor& y) {
      return where(goes_on, matmul(y, where(goes_on, y, 0)), y);
    };
    return std::pair(
        Cond(any(goes_on), squared, [](const Tensor& y) { return y; }, x), std::vector<Tensor>());
  };
  return to(Scan(step, series, arange(kMostSquarings)).first, given.dtype());
}

Tensor MatrixPower(const Tensor& a, int64_t n) {
  const Tensor identity = IdentityLike(a);
  Tensor result, power = n < 0 ? linalg_inv(a) : a;
  for (auto bits = n < 0 ? -static_cast<uint64_t>(n) : static_cast<uint64_t>(n); bits != 0;
       bits /= 2) {
    if (bits % 2 == 1) result = result.defined() ? matmul(result, power) : power;
    if (bits > 1) power = matmul(power, power);
  }
  return result.defined() ? result : identity;
}

// Finds the cheapest split of each stretch of a chain. A symbolic size counts as large.
class Chain {
 public:
  explicit Chain(const std::vector<Tensor>& factors) : factors_(factors), count_(factors.size()) {
    limits::kPieces.Check(count_ * count_);
    const auto estimate = [](const SymInt& size) {
      return size.is_constant() ? static_cast<double>(size.value()) : 1e3;
    };
    std::vector<double> sizes = {factors[0].dim() == 1 ? 1 : estimate(factors[0].size(0))};
    for (const Tensor& x : factors)
      sizes.push_back(&x == &factors.back() && x.dim() == 1 ? 1 : estimate(x.size(-1)));
    best_.resize(count_ * count_);
    for (size_t first = count_; first-- > 0;) {
      for (size_t last = first + 1; last < count_; ++last) {
        Best(first, last) = {std::numeric_limits<double>::infinity(), first};
        for (size_t split = first; split < last; ++split) {
          const double cost = Best(first, split).first + Best(split + 1, last).first +
                              sizes[first] * sizes[split + 1] * sizes[last + 1];
          Best(first, last) = std::min(Best(first, last), {cost, split});
        }
      }
    }
  }

  Tensor Product(size_t first, size_t last) {
    if (first == last) return factors_[first];
    const size_t split = Best(first, last).second;
    const Tensor left = Product(first, split);
    return matmul(left, Product(split + 1, last));
  }

 private:
  std::pair<double, size_t>& Best(size_t first, size_t last) {
    return best_[first * count_ + last];
  }

  const std::vector<Tensor>& factors_;
  size_t count_;
  std::vector<std::pair<double, size_t>> best_;
};

Tensor MultiDot(const std::vector<Tensor>& factors) {
  if (factors.empty()) Fail("it needs a matrix");
  for (const Tensor& x : factors) {
    const bool is_end = &x == &factors.front() || &x == &factors.back();
    if (x.dim() != 2 && !(is_end && x.dim() == 1))
      Fail("it needs matrices, or vectors at the ends");
  }
  return Chain(factors).Product(0, factors.size() - 1);
}

ISOTRACE_EARLY const CompositeOp kPinv("iso::linalg_pinv(Tensor self, Tensor? atol, Tensor? rtol)",
                                       Pinv);
ISOTRACE_EARLY const CompositeOp
    kRank("iso::linalg_matrix_rank(Tensor self, Tensor? atol, Tensor? rtol)", Rank);
ISOTRACE_EARLY const CompositeOp kMatrixExp("iso::linalg_matrix_exp(Tensor self)", MatrixExp);
ISOTRACE_EARLY const CompositeOp kMatrixPower("iso::linalg_matrix_power(Tensor self, int n)",
                                              MatrixPower);
ISOTRACE_EARLY const CompositeOp kMultiDot("iso::linalg_multi_dot(Tensor[] tensors)", MultiDot);

}  // namespace

std::pair<Tensor, Tensor> linalg_eigh(const Operand& a, bool upper) {
  return ToPair(ApplyAll(prim::eigh, AsLower(a, upper), true));
}
Tensor linalg_eigvalsh(const Operand& a, bool upper) {
  return Apply(prim::eigh, AsLower(a, upper), false);
}
std::pair<Tensor, Tensor> linalg_eig(const Operand& a) {
  return ToPair(ApplyAll(prim::eig, a, true));
}
Tensor linalg_eigvals(const Operand& a) { return Apply(prim::eig, a, false); }
std::tuple<Tensor, Tensor, Tensor> linalg_svd(const Operand& a, bool full) {
  const Tensors results = ApplyAll(prim::svd, a, true, full);
  return {results[1], results[0], results[2]};
}
Tensor linalg_svdvals(const Operand& a) { return Apply(prim::svd, a, false, false); }
Tensor linalg_pinv(const Operand& a, const Operand& atol, const Operand& rtol) {
  return Apply(kPinv, a, atol, rtol);
}
Tensor linalg_matrix_rank(const Operand& a, const Operand& atol, const Operand& rtol) {
  return Apply(kRank, a, atol, rtol);
}
Tensor linalg_matrix_exp(const Operand& a) { return Apply(kMatrixExp, a); }
Tensor linalg_matrix_power(const Operand& a, int64_t n) { return Apply(kMatrixPower, a, n); }
Tensor linalg_multi_dot(const std::vector<Tensor>& matrices) { return Apply(kMultiDot, matrices); }

}  // namespace isotrace
