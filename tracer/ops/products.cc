#include "isotrace/tracer/ops/products.h"

#include <algorithm>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::IsNumber;
using internal::Widen;

void ExpectRanks(const Tensor& a, const Tensor& b, int64_t left, int64_t right) {
  if (a.dim() != left || b.dim() != right) Fail("the factors need ranks of ", left, " and ", right);
}

template <int64_t kLeft, int64_t kRight>
Tensor Product(const Tensor& a, const Tensor& b) {
  ExpectRanks(a, b, kLeft, kRight);
  if (kLeft == 3) ExpectEqual(a.size(0), b.size(0), "the batch sizes");
  return matmul(a, b);
}

Tensor Times(const Tensor& x, const Scalar& factor) {
  const Tensor number = Tensor::Number(factor);
  if (IsNumber(number, 1)) return x;
  return x * (IsInexact(x.dtype()) ? number : to(number, x.dtype()));
}

// Whether `factor` is 0 once it is rounded for arithmetic on `x`.
bool IsZeroFor(const Tensor& x, const Scalar& factor) {
  if (!factor.is_constant()) return false;
  const double value = factor.ToDouble();
  return RealDType(x.dtype()) == DType::kFloat64 ? value == 0 : static_cast<float>(value) == 0;
}

// Whether ATen leaves the product to BLAS, which does not read the factors if alpha is 0. Its own
// loops, for 16-bit floats and for batches of small matrices, let their NaN through.
bool GoesToBlas(const Tensor& a, const Tensor& b) {
  return ByteSize(a.dtype()) > 2 &&
         (a.dim() < 3 || !IsKnown(a.size(1) * a.size(2) * b.size(2) < 400));
}

template <int64_t kLeft, int64_t kRight>
Tensor AddProduct(const Tensor& x, const Tensor& a, const Tensor& b, const Scalar& beta,
                  const Scalar& alpha) {
  ExpectSameDType(a.type(), b.type());
  ExpectSameDType(x.type(), a.type());
  const DType dtype = x.dtype();
  Tensor result = Times(Product<kLeft, kRight>(Widen(a, dtype), Widen(b, dtype)), alpha);
  ExpectEqual(BroadcastShapes(result.shape(), x.shape()), result.shape(),
              "the shapes of the sum and the product");
  if (IsZeroFor(x, alpha) && GoesToBlas(a, b)) result = zeros_like(result);
  if (!IsZeroFor(x, beta)) result += Times(Widen(x, dtype), beta);
  return to(result, dtype);
}

Tensor Outer(const Tensor& a, const Tensor& b) {
  ExpectRanks(a, b, 1, 1);
  return unsqueeze(a, 1) * b;
}

Tensor Cross(const Tensor& a, const Tensor& b, int64_t dim) {
  ExpectSameDType(a.type(), b.type());
  if (a.dim() != b.dim()) Fail("ranks differ: ", a.dim(), " and ", b.dim());
  if (!Expect(a.size(dim) == 3) || !Expect(b.size(dim) == 3))
    Fail("dimension ", dim, " must have size 3");
  const auto after = [&](const Tensor& x, int64_t steps) {
    return roll(Widen(x, x.dtype()), {-steps}, dim);
  };
  return to(after(a, 1) * after(b, 2) - after(a, 2) * after(b, 1), a.dtype());
}

Tensor Kron(const Tensor& a, const Tensor& b) {
  Shape left, right, merged;
  for (int64_t dim = -std::max(a.dim(), b.dim()); dim < 0; ++dim) {
    const auto size = [&](const Tensor& x) { return dim < -x.dim() ? 1 : x.size(dim); };
    left.insert(left.end(), {size(a), 1});
    right.insert(right.end(), {1, size(b)});
    merged.push_back(size(a) * size(b));
  }
  return reshape(reshape(a, left) * reshape(b, right), merged);
}

ISOTRACE_EARLY const CompositeOp kMm("mm(Tensor self, Tensor mat2)", Product<2, 2>);
ISOTRACE_EARLY const CompositeOp kBmm("bmm(Tensor self, Tensor mat2)", Product<3, 3>);
ISOTRACE_EARLY const CompositeOp kMv("mv(Tensor self, Tensor vec)", Product<2, 1>);
ISOTRACE_EARLY const CompositeOp kDot("dot(Tensor self, Tensor tensor)", Product<1, 1>);
ISOTRACE_EARLY const CompositeOp kAddmm(
    "addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta, Scalar alpha)", AddProduct<2, 2>);
ISOTRACE_EARLY const CompositeOp
    kBaddbmm("baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta, Scalar alpha)",
             AddProduct<3, 3>);
ISOTRACE_EARLY const CompositeOp kAddmv(
    "addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta, Scalar alpha)", AddProduct<2, 1>);
ISOTRACE_EARLY const CompositeOp kOuter("outer(Tensor self, Tensor vec2)", Outer);
ISOTRACE_EARLY const CompositeOp kCross("linalg_cross(Tensor self, Tensor other, *, int dim)",
                                        Cross);
ISOTRACE_EARLY const CompositeOp kKron("kron(Tensor self, Tensor other)", Kron);

}  // namespace

Tensor matmul(const Operand& a, const Operand& b) {
  if (a.dim() == 1 && b.dim() >= 1) {
    const Operand product(matmul({unsqueeze(a, 0), a.source()}, b), a.source());
    return squeeze(product, b.dim() == 1 ? -1 : -2);
  }
  if (b.dim() == 1 && a.dim() >= 2) return squeeze({matmul(a, unsqueeze(b, 1)), a.source()}, -1);
  return Apply(prim::matmul, a, b);
}

Tensor mm(const Operand& a, const Operand& b) { return Apply(kMm, a, b); }
Tensor bmm(const Operand& a, const Operand& b) { return Apply(kBmm, a, b); }
Tensor mv(const Operand& a, const Operand& b) { return Apply(kMv, a, b); }
Tensor dot(const Operand& a, const Operand& b) { return Apply(kDot, a, b); }
Tensor outer(const Operand& a, const Operand& b) { return Apply(kOuter, a, b); }

Tensor addmm(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta,
             const Scalar& alpha) {
  return Apply(kAddmm, x, a, b, beta, alpha);
}
Tensor baddbmm(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta,
               const Scalar& alpha) {
  return Apply(kBaddbmm, x, a, b, beta, alpha);
}
Tensor addmv(const Operand& x, const Operand& a, const Operand& b, const Scalar& beta,
             const Scalar& alpha) {
  return Apply(kAddmv, x, a, b, beta, alpha);
}

Tensor linalg_cross(const Operand& a, const Operand& b, int64_t dim) {
  return Apply(kCross, a, b, dim);
}
Tensor kron(const Operand& a, const Operand& b) { return Apply(kKron, a, b); }

}  // namespace isotrace
