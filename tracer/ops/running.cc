#include "isotrace/tracer/ops/running.h"

#include <algorithm>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::InRankOf;
using internal::PositionsAlong;

Tensor Cumprod(const Tensor& given, int64_t dim) {
  const Tensor x =
      to(AtLeastVector(given), IsInexact(given.dtype()) ? given.dtype() : DType::kInt64);
  // Adding -0.0 changes nothing, not even the sign of a zero.
  const Tensor terms = where(PositionsAlong(x, dim) == 0, x, full({}, -0.0, x.dtype()));
  return InRankOf(given, Apply(prim::linear_recurrence, x, terms, dim));
}

// Combines each element with the one 1, 2, 4, ... places before it, after which it stands for its
// whole prefix.
template <typename Combine>
Tensor ByDoubling(Tensor x, int64_t dim, Combine combine) {
  const SymInt size = x.size(dim);
  const int64_t longest =
      size.is_constant() ? size.value() : std::min<int64_t>(size.range().max, 1 << 24);
  Check(size <= longest);
  const Tensor positions = PositionsAlong(x, dim);
  for (SymInt step = 1; step < longest; step *= 2) {
    const Tensor earlier = index_select(x, dim, maximum(flatten(positions) - step, 0));
    x = where(positions >= step, combine(earlier, x), x);
  }
  return x;
}

Tensor LogCumSumExp(const Tensor& x, int64_t dim) {
  const DType dtype = internal::FloatingType({x});
  if (IsComplex(dtype) && x.dim() > 0 && !x.numel().Is(0)) {
    // In turn, since the order of the sums chooses the branch of the logarithm.
    const auto step = [](const Tensor& total, const Tensor& row) {
      const Tensor next = logaddexp(total, row);
      return std::pair(next, next);
    };
    const Tensor rows = movedim(x, dim, 0),
                 rest = Scan(step, select(rows, 0, 0), slice(rows, 0, 1)).second;
    return movedim(cat({slice(rows, 0, 0, 1), rest}, 0), 0, dim);
  }
  return InRankOf(x,
                  to(ByDoubling(internal::Widen(AtLeastVector(x), dtype), dim, logaddexp), dtype));
}

template <bool kGreatest>
Tensors RunningExtremum(const Tensor& given, int64_t dim) {
  const Tensor x = AtLeastVector(given);
  const Tensor best = ByDoubling(detach(x), dim, kGreatest ? maximum : minimum);
  const Tensor records = where(x == best || isnan(x), PositionsAlong(x, dim), 0);
  const Tensor positions = InRankOf(given, ByDoubling(records, dim, maximum));
  return {gather(given, dim, positions), positions};
}

ISOTRACE_EARLY const CompositeOp kCumprod("cumprod(Tensor self, int dim)", Cumprod);
ISOTRACE_EARLY const CompositeOp kLogCumSumExp("logcumsumexp(Tensor self, int dim)", LogCumSumExp);
ISOTRACE_EARLY const CompositeOp kCummax("cummax(Tensor self, int dim) -> Tensor[]",
                                         RunningExtremum<true>);
ISOTRACE_EARLY const CompositeOp kCummin("cummin(Tensor self, int dim) -> Tensor[]",
                                         RunningExtremum<false>);

}  // namespace

Tensor cumsum(const Operand& x, int64_t dim) {
  return InRankOf(x, Apply(prim::cumsum, AtLeastVector(x), dim));
}
Tensor cumprod(const Operand& x, int64_t dim) { return Apply(kCumprod, x, dim); }
Tensor logcumsumexp(const Operand& x, int64_t dim) { return Apply(kLogCumSumExp, x, dim); }
std::pair<Tensor, Tensor> cummax(const Operand& x, int64_t dim) {
  return internal::ToPair(ApplyAll(kCummax, x, dim));
}
std::pair<Tensor, Tensor> cummin(const Operand& x, int64_t dim) {
  return internal::ToPair(ApplyAll(kCummin, x, dim));
}

}  // namespace isotrace
