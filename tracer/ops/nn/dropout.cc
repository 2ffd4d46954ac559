#include "isotrace/tracer/ops/nn/dropout.h"

#include <cmath>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

constexpr CompositeTraits kDraws = {.has_effect = true};

// True for each element, or each channel, that is kept.
Tensor Kept(const Tensor& x, double p, bool whole_channels) {
  ExpectFloating(x.type());
  if (!(p >= 0 && p <= 1)) Fail("p must be in [0, 1], not ", p);
  if (!whole_channels) return rand(x.shape()) >= p;
  if (x.dim() < 2) Fail("the input must be [batch, channels, ...]");
  return nn::Trailed(rand({x.size(0), x.size(1)}) >= p, x.dim() - 2);
}

// A product, unlike a selection, keeps a dropped NaN, as ATen does.
Tensor Drop(const Tensor& x, const Tensor& kept, double p) {
  return x * kept * (p == 1 ? 0 : 1 / (1 - p));
}

Tensor Dropout(const Tensor& x, double p) { return Drop(x, Kept(x, p, false), p); }

Tensors NativeDropout(const Tensor& x, double p) {
  const Tensor kept = Kept(x, p, false);
  return {Drop(x, kept, p), kept};
}

Tensor FeatureDropout(const Tensor& x, double p) { return Drop(x, Kept(x, p, true), p); }

// A dropped element takes selu's least value, and then all are scaled and shifted.
Tensor AlphaDropout(const Tensor& x, double p, bool whole_channels) {
  constexpr double kLeast = -1.7580993408473766;
  const double scale = p == 1 ? 0 : 1 / std::sqrt((1 - p) * (1 + p * kLeast * kLeast));
  const Tensor kept = Kept(x, p, whole_channels), wide = nn::Widen(x);
  return to((wide * kept + (to(!kept, wide.dtype()) - p) * kLeast) * scale, x.dtype());
}

ISOTRACE_EARLY const CompositeOp kDropout("dropout(Tensor input, float p)", Dropout, kDraws);
ISOTRACE_EARLY const CompositeOp kNativeDropout("native_dropout(Tensor input, float p) -> Tensor[]",
                                                NativeDropout, kDraws);
ISOTRACE_EARLY const CompositeOp kFeatureDropout("feature_dropout(Tensor input, float p)",
                                                 FeatureDropout, kDraws);
ISOTRACE_EARLY const CompositeOp kAlphaDropout(
    "alpha_dropout(Tensor input, float p, *, bool whole_channels)", AlphaDropout, kDraws);

}  // namespace

Tensor dropout(const Operand& x, double p, bool train) {
  return train && p != 0 ? Apply(kDropout, x, p) : Tensor(x);
}

std::pair<Tensor, Tensor> native_dropout(const Operand& x, double p, bool train) {
  if (!train || p == 0) return {x, ones(x.shape(), DType::kBool, x.source())};
  return internal::ToPair(ApplyAll(kNativeDropout, x, p));
}

Tensor feature_dropout(const Operand& x, double p, bool train) {
  return train && p != 0 ? Apply(kFeatureDropout, x, p) : Tensor(x);
}

Tensor alpha_dropout(const Operand& x, double p, bool train) {
  return train && p != 0 ? Apply(kAlphaDropout, x, p, false) : Tensor(x);
}

Tensor feature_alpha_dropout(const Operand& x, double p, bool train) {
  return train && p != 0 ? Apply(kAlphaDropout, x, p, true) : Tensor(x);
}

}  // namespace isotrace
