#include "isotrace/tracer/ops/reductions.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::DimRange;
using internal::FloatingType;
using internal::InRankOf;
using internal::ReshapeTo;
using internal::Splice;
using internal::ToPair;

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

// The shape of a reduction's result.
Shape ReducedShape(const Tensor& x, const Dims& dims, bool keepdim) {
  Shape shape = x.shape();
  const Dims reduced = ReducedDims(dims, x.dim());
  for (const int64_t dim : std::views::reverse(reduced)) {
    shape = Splice(shape, dim, dim + 1, Shape(keepdim ? 1 : 0, 1));
  }
  return shape;
}

// The last running product of a row that starts with 1.
Tensor Prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const Dims reduced = ReducedDims(dims, x.dim());
  const Tensor moved = movedim(x, reduced, DimRange(x.dim() - std::ssize(reduced), x.dim()));
  const SymInt count = NumElements(ReducedShape(x, dims, false)), length = ReducedCount(x, dims);
  const Tensor rows = cat({ones({count, 1}, x.dtype()), reshape(moved, {count, length})}, 1);
  return reshape(select(cumprod(rows, 1), 1, length), ReducedShape(x, dims, keepdim));
}

Tensor Mean(const Tensor& x, const Dims& dims, bool keepdim) {
  ExpectInexact(x.type());
  return to(sum(to(x, Accumulator(x)), dims, keepdim) / ReducedCount(x, dims), x.dtype());
}

// The variance is `scaled * unit * unit`, in at least f32.
struct Spread {
  Tensor scaled, unit;
};

// No step overflows unless the result does. With `magnifies`, neither do tiny squares vanish.
Spread SpreadOf(const Tensor& given, const Dims& dims, const Scalar& correction, bool keepdim,
                bool magnifies) {
  ExpectFloating(given.type());
  const Tensor x = to(given, Accumulator(given));
  const DimList along = dims;
  // Measured from its first element, a constant row is exactly 0, however its mean would round.
  // The sum lets a row be empty, and the difference of two halves cannot overflow.
  Tensor first = detach(x);
  for (const int64_t dim : ReducedDims(dims, x.dim())) first = slice(first, dim, 0, 1);
  const Tensor halves = x * 0.5 - sum(first, along, true) * 0.5;
  // Ordinary values are left alone, since dividing rounds them.
  const Tensor size = mean(abs(detach(halves)), along, true);
  const double most = internal::Limits(x.dtype()).second.ToDouble() / 4;
  Tensor scale = where(size > 0x1p30, minimum(size, most), 1);
  if (magnifies) scale = where(size < 0x1p-30, maximum(size, 1 / most), scale);
  const Tensor scaled = halves / scale;
  const Tensor total = sum(square(scaled - mean(scaled, along, true)), along, keepdim);

  const SymInt count = ReducedCount(x, dims);
  const Tensor freedom = IsFloating(correction.dtype())
                             ? maximum(full({}, count, x.dtype()) - correction, 0)
                             : Tensor::Number(sym_max(count - correction.integer(), 0));
  return {total / freedom, ReshapeTo(scale * 2, total.shape())};
}

Tensor Var(const Tensor& x, const Dims& dims, const Scalar& correction, bool keepdim) {
  if (IsComplex(x.dtype()))
    return Var(real(x), dims, correction, keepdim) + Var(imag(x), dims, correction, keepdim);
  // A variance vanishes along with the squares, and magnifying would lose its derivative too.
  const auto [scaled, unit] = SpreadOf(x, dims, correction, keepdim, /*magnifies=*/false);
  return to(scaled * unit * unit, x.dtype());
}

// `root(total)`, with the derivative of 0 at 0 that a norm is given.
template <typename Root>
Tensor FlatAtZero(const Tensor& total, Root root) {
  return where(total == 0, 0, root(where(total == 0, 1, total)));
}

Tensor Std(const Tensor& x, const Dims& dims, const Scalar& correction, bool keepdim) {
  if (IsComplex(x.dtype()))
    return abs(
        complex(Std(real(x), dims, correction, keepdim), Std(imag(x), dims, correction, keepdim)));
  const auto [scaled, unit] = SpreadOf(x, dims, correction, keepdim, /*magnifies=*/true);
  return to(FlatAtZero(scaled, sqrt) * unit, x.dtype());
}

Tensor WideNorm(const Tensor& x, double ord, const Dims& dims, bool keepdim) {
  if (ord == 0) return sum(x != 0, dims, keepdim);
  // The norm of one element needs no power, which could overflow.
  if (ord == 1 || ReducedCount(x, dims).Is(1)) return sum(abs(x), dims, keepdim);
  if (ord == 2) return FlatAtZero(sum(x * x, dims, keepdim), sqrt);
  if (std::isinf(ord)) return ord > 0 ? amax(abs(x), dims, keepdim) : amin(abs(x), dims, keepdim);
  const auto root = [&](const Tensor& total) { return pow(total, 1 / ord); };
  // Below an order of 1 a term is infinitely steep at 0, where it counts as flat instead.
  const Tensor terms = ord > 1
                           ? pow(abs(x), ord)
                           : where(x == 0, std::pow(0.0, ord), pow(abs(where(x == 0, 1, x)), ord));
  const Tensor total = sum(terms, dims, keepdim);
  return ord > 0 ? FlatAtZero(total, root) : root(total);
}

Tensor VectorNorm(const Tensor& x, double ord, const Dims& dims, bool keepdim) {
  if (IsComplex(x.dtype())) return VectorNorm(abs(x), ord, dims, keepdim);
  ExpectFloating(x.type());
  return to(WideNorm(to(x, Accumulator(x)), ord, dims, keepdim), x.dtype());
}

Tensor LogSumExp(const Tensor& given, const Dims& dims, bool keepdim) {
  if (HasEmpty(given, dims)) return log(sum(given, dims, keepdim));
  const Tensor x = to(given, Accumulator(given));
  Tensor shift = detach(amax(real(x), dims, true));
  shift = where(isinf(shift), 0, shift);
  const Tensor total = sum(exp(x - shift), dims, keepdim);
  return to(log(total) + reshape(shift, total.shape()), FloatingType({given}));
}

DType TruthType(const Tensor& x) { return x.dtype() == DType::kUInt8 ? x.dtype() : DType::kBool; }

Tensor Any(const Tensor& x, const Dims& dims, bool keepdim) {
  return to(sum(to(x, DType::kBool), dims, keepdim) != 0, TruthType(x));
}

Tensor All(const Tensor& x, const Dims& dims, bool keepdim) {
  return to(sum(!x, dims, keepdim) == 0, TruthType(x));
}

Tensor CountNonzero(const Tensor& x, const Dims& dims) { return sum(to(x, DType::kBool), dims); }

Tensor SumToSize(const Tensor& x, const Shape& shape) {
  if (shape.empty()) return sum(x);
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
}

Tensor Position(const Op& op, const Operand& x, std::optional<int64_t> dim, bool keepdim) {
  if (dim) return InRankOf(x, Apply(op, AtLeastVector(x), *dim, keepdim));
  const Tensor position = Apply(op, flatten(x), 0, false, x.source());
  return keepdim ? reshape({position, x.source()}, Shape(x.dim(), 1)) : position;
}

template <const Op& kPosition>
Tensors Extremum(const Tensor& x, int64_t dim, bool keepdim) {
  const Tensor positions = Position(kPosition, x, dim, true);
  const Shape shape = ReducedShape(x, {dim}, keepdim);
  return {ReshapeTo(gather(x, dim, positions), shape), ReshapeTo(positions, shape)};
}

ISOTRACE_EARLY const CompositeOp kProd("prod(Tensor self, int[] dim, bool keepdim)", Prod);
ISOTRACE_EARLY const CompositeOp kMean("mean(Tensor self, int[] dim, bool keepdim)", Mean);
ISOTRACE_EARLY const CompositeOp
    kVar("var(Tensor self, int[] dim, Scalar correction, bool keepdim)", Var);
ISOTRACE_EARLY const CompositeOp
    kStd("std(Tensor self, int[] dim, Scalar correction, bool keepdim)", Std);
ISOTRACE_EARLY const CompositeOp
    kVectorNorm("linalg_vector_norm(Tensor self, float ord, int[] dim, bool keepdim)", VectorNorm);
ISOTRACE_EARLY const CompositeOp kLogSumExp("logsumexp(Tensor self, int[] dim, bool keepdim)",
                                            LogSumExp);
ISOTRACE_EARLY const CompositeOp kAny("any(Tensor self, int[] dim, bool keepdim)", Any);
ISOTRACE_EARLY const CompositeOp kAll("all(Tensor self, int[] dim, bool keepdim)", All);
ISOTRACE_EARLY const CompositeOp kCountNonzero("count_nonzero(Tensor self, int[] dim)",
                                               CountNonzero);
ISOTRACE_EARLY const CompositeOp kSumToSize("sum_to_size(Tensor self, SymInt[] size)", SumToSize);
ISOTRACE_EARLY const CompositeOp kMax("max_dim(Tensor self, int dim, bool keepdim) -> Tensor[]",
                                      Extremum<prim::argmax>);
ISOTRACE_EARLY const CompositeOp kMin("min_dim(Tensor self, int dim, bool keepdim) -> Tensor[]",
                                      Extremum<prim::argmin>);

}  // namespace

Tensor sum(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(prim::sum, x, dims, keepdim);
}
Tensor mean(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kMean, x, dims, keepdim);
}
Tensor var(const Operand& x, const DimList& dims, const Scalar& correction, bool keepdim) {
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
Tensor prod(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kProd, x, dims, keepdim);
}
Tensor std(const Operand& x, const DimList& dims, const Scalar& correction, bool keepdim) {
  return Apply(kStd, x, dims, correction, keepdim);
}
Tensor linalg_vector_norm(const Operand& x, double ord, const DimList& dims, bool keepdim) {
  return Apply(kVectorNorm, x, ord, dims, keepdim);
}
Tensor sum_to_size(const Operand& x, const Shape& shape) { return Apply(kSumToSize, x, shape); }

Tensor argmax(const Operand& x, std::optional<int64_t> dim, bool keepdim) {
  return Position(prim::argmax, x, dim, keepdim);
}
Tensor argmin(const Operand& x, std::optional<int64_t> dim, bool keepdim) {
  return Position(prim::argmin, x, dim, keepdim);
}
std::pair<Tensor, Tensor> max(const Operand& x, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kMax, x, dim, keepdim));
}
std::pair<Tensor, Tensor> min(const Operand& x, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kMin, x, dim, keepdim));
}

}  // namespace isotrace
