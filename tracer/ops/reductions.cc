#include "isotrace/tracer/ops/reductions.h"

#include <algorithm>

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

SymInt ReducedCount(const Tensor& x, const Dims& dims) {
  SymInt count = 1;
  for (const int64_t dim : ReducedDims(dims, x.dim())) count *= x.size(dim);
  return count;
}

// A sum of 16-bit floats can overflow where their mean does not.
DType Accumulator(const Tensor& x) { return PromoteTypes(x.dtype(), DType::kFloat32); }

// A symbolic size gets a guard either way. With no example it counts as not empty.
bool HasEmpty(const Tensor& x, const Dims& dims) {
  return std::ranges::any_of(ReducedDims(dims, x.dim()),
                             [&](int64_t dim) { return !Expect(x.size(dim) >= 1); });
}

ISOTRACE_EARLY const CompositeOp kMean("mean(Tensor self, int[] dim, bool keepdim)",
                                       [](const Tensor& x, const Dims& dims, bool keepdim) {
                                         ExpectFloating(x.type());
                                         return to(sum(to(x, Accumulator(x)), dims, keepdim) /
                                                       ReducedCount(x, dims),
                                                   x.dtype());
                                       });

ISOTRACE_EARLY const CompositeOp
    kVar("var(Tensor self, int[] dim, int correction, bool keepdim)",
         [](const Tensor& x, const Dims& dims, int64_t correction, bool keepdim) {
           ExpectFloating(x.type());
           const Tensor wide = to(x, Accumulator(x));
           const Tensor total = sum(square(wide - mean(wide, dims, true)), dims, keepdim);
           return to(total / sym_max(ReducedCount(x, dims) - correction, 0), x.dtype());
         });

ISOTRACE_EARLY const CompositeOp
    kLogSumExp("logsumexp(Tensor self, int[] dim, bool keepdim)",
               [](const Tensor& x, const Dims& dims, bool keepdim) {
                 if (HasEmpty(x, dims)) return log(sum(x, dims, keepdim));
                 Tensor shift = detach(amax(x, dims, true));
                 shift = where(isinf(shift), 0, shift);
                 const Tensor total = sum(exp(to(x, Accumulator(x)) - shift), dims, keepdim);
                 const Tensor result = log(total) + reshape(shift, total.shape());
                 return IsFloating(x.dtype()) ? to(result, x.dtype()) : result;
               });

ISOTRACE_EARLY const CompositeOp kAny("any(Tensor self, int[] dim, bool keepdim)",
                                      [](const Tensor& x, const Dims& dims, bool keepdim) {
                                        return sum(to(x, DType::kBool), dims, keepdim) != 0;
                                      });

ISOTRACE_EARLY const CompositeOp kAll("all(Tensor self, int[] dim, bool keepdim)",
                                      [](const Tensor& x, const Dims& dims, bool keepdim) {
                                        return sum(!x, dims, keepdim) == 0;
                                      });

ISOTRACE_EARLY const CompositeOp kCountNonzero("count_nonzero(Tensor self, int[] dim)",
                                               [](const Tensor& x, const Dims& dims) {
                                                 return sum(to(x, DType::kBool), dims);
                                               });

ISOTRACE_EARLY const CompositeOp
    kSumToSize("sum_to_size(Tensor self, SymInt[] size)", [](const Tensor& x, const Shape& shape) {
      const int64_t added = x.dim() - std::ssize(shape);
      if (added < 0) Fail("the shape ", shape, " has too many dimensions");
      Dims dims;
      for (int64_t dim = 0; dim < x.dim(); ++dim) {
        if (dim < added || Stretches(shape[dim - added], x.size(dim))) dims.push_back(dim);
      }
      if (dims.empty()) return x;
      const bool only_leading = std::ssize(dims) == added;
      const Tensor total = sum(x, dims, !only_leading);
      return only_leading || added == 0 ? total : reshape(total, shape);
    });

}  // namespace

Tensor sum(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(prim::sum, x, dims, keepdim);
}
Tensor mean(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kMean, x, dims, keepdim);
}
Tensor var(const Operand& x, const DimList& dims, int64_t correction, bool keepdim) {
  return Apply(kVar, x, dims, correction, keepdim);
}
Tensor amax(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(prim::amax, x, dims, keepdim);
}
Tensor amin(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(prim::amin, x, dims, keepdim);
}
Tensor logsumexp(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kLogSumExp, x, dims, keepdim);
}
Tensor any(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kAny, x, dims, keepdim);
}
Tensor all(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kAll, x, dims, keepdim);
}
Tensor count_nonzero(const Operand& x, const DimList& dims) {
  return Apply(kCountNonzero, x, dims);
}
Tensor argmax(const Operand& x, int64_t dim, bool keepdim) {
  return Apply(prim::argmax, x, dim, keepdim);
}
Tensor argmin(const Operand& x, int64_t dim, bool keepdim) {
  return Apply(prim::argmin, x, dim, keepdim);
}
Tensor cumsum(const Operand& x, int64_t dim) { return Apply(prim::cumsum, x, dim); }
Tensor sum_to_size(const Operand& x, const Shape& shape) { return Apply(kSumToSize, x, shape); }

Tensor matmul(const Operand& a, const Operand& b) {
  if (a.dim() == 1 && b.dim() >= 1) {
    const Operand product(matmul({unsqueeze(a, 0), a.source()}, b), a.source());
    return squeeze(product, b.dim() == 1 ? -1 : -2);
  }
  if (b.dim() == 1 && a.dim() >= 2) return squeeze({matmul(a, unsqueeze(b, 1)), a.source()}, -1);
  return Apply(prim::matmul, a, b);
}

}  // namespace isotrace
