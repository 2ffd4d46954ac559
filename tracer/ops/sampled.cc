#include "isotrace/tracer/ops/sampled.h"

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// `dim` is negative.
Tensor Steps(const Tensor& x, int64_t dim) { return slice(x, dim, 1) - slice(x, dim, {}, -1); }

Tensor Areas(const Tensor& y, const Tensor& spacing, int64_t dim) {
  const Tensor heights = slice(y, dim, 1) + slice(y, dim, {}, -1);
  if (spacing.dim() == 0) return heights * 0.5 * spacing;
  const Tensor x = spacing.dim() == 1 ? nn::Trailed(spacing, -dim - 1) : spacing;
  if (x.dim() < -dim) Fail("the coordinates lack the dimension");
  return heights * Steps(x, dim) * 0.5;
}

template <bool kRunning>
Tensor Trapezoid(const Tensor& y, const Tensor& spacing, int64_t dim) {
  dim = WrapDim(dim, y.dim()) - y.dim();
  const DType dtype = internal::FloatingType({y, spacing});
  // Integers with integer coordinates keep their own arithmetic until the halving, as in ATen.
  const bool integers = spacing.dim() > 0 && IsInteger(y.dtype()) && IsInteger(spacing.dtype());
  const Tensor areas = integers
                           ? Areas(y, spacing, dim)
                           : Areas(internal::Widen(y, dtype), internal::Widen(spacing, dtype), dim);
  return to(kRunning ? cumsum(areas, dim) : sum(areas, dim), dtype);
}

// The slope of the parabola through three neighbours, from those of the two chords.
Tensor Gradient(const Tensor& given, const Tensor& spacing, int64_t dim, int64_t edge_order) {
  dim = WrapDim(dim, given.dim()) - given.dim();
  if (edge_order != 1 && edge_order != 2) Fail("edge_order must be 1 or 2");
  if (!Expect(given.size(dim) > edge_order)) Fail("it needs more elements than edge_order");
  if (spacing.dim() > 0)
    ExpectEqual(spacing.shape(), {given.size(dim)}, "the coordinates and the samples");
  const DType dtype = internal::FloatingType({given, spacing});
  const Tensor y = internal::Widen(given, dtype), x = internal::Widen(spacing, dtype);
  const Tensor widths =
      nn::Trailed(x.dim() == 0 ? expand(x, {y.size(dim) - 1}) : Steps(x, -1), -dim - 1);
  const Tensor chords = Steps(y, dim) / widths;
  const Tensor bends = Steps(chords, dim) / (slice(widths, dim, 1) + slice(widths, dim, {}, -1));
  const auto edge = [&](int64_t at, double side) {
    const Tensor chord = narrow(chords, dim, at, 1);
    return edge_order == 1 ? chord
                           : chord + narrow(bends, dim, at, 1) * narrow(widths, dim, at, 1) * side;
  };
  const Tensor inner = slice(chords, dim, {}, -1) + bends * slice(widths, dim, {}, -1);
  return to(cat({edge(0, -1), inner, edge(-1, 1)}, dim), dtype);
}

ISOTRACE_EARLY const CompositeOp kTrapezoid("iso::trapezoid(Tensor y, Tensor spacing, int dim)",
                                            Trapezoid<false>);
ISOTRACE_EARLY const CompositeOp kRunningTrapezoid(
    "iso::cumulative_trapezoid(Tensor y, Tensor spacing, int dim)", Trapezoid<true>);
ISOTRACE_EARLY const CompositeOp
    kGradient("iso::gradient(Tensor self, Tensor spacing, int dim, int edge_order)", Gradient);

}  // namespace

Tensor trapezoid(const Operand& y, const Operand& spacing, int64_t dim) {
  return Apply(kTrapezoid, y, spacing, dim);
}
Tensor cumulative_trapezoid(const Operand& y, const Operand& spacing, int64_t dim) {
  return Apply(kRunningTrapezoid, y, spacing, dim);
}
Tensor gradient(const Operand& y, const Operand& spacing, int64_t dim, int64_t edge_order) {
  return Apply(kGradient, y, spacing, dim, edge_order);
}

}  // namespace isotrace
