#include "isotrace/tracer/transforms/helpers.h"

#include "isotrace/tracer/ops.h"

namespace isotrace::transforms {

Flags Defined(const Tensors& tensors) {
  Flags defined;
  for (const Tensor& tensor : tensors) defined.push_back(tensor.defined());
  return defined;
}

bool ExpectType(const Tensor& x, const Type& type) {
  return x.type().is_tensor() && x.dtype() == type.dtype() &&
         std::ranges::equal(x.shape(), type.shape(),
                            [](const SymInt& a, const SymInt& b) { return Expect(a == b); });
}

Flags Owned(const Level& level, const Tensors& tensors) {
  Flags owned;
  for (const Tensor& tensor : tensors) owned.push_back(level.Owns(tensor));
  return owned;
}

Tensors Unwrap(const Level& level, const Tensors& tensors) {
  Tensors inner;
  for (const Tensor& tensor : tensors) inner.push_back(level.Unwrap(tensor));
  return inner;
}

Tensors ReviveAll(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = Tensor(Revive(tensor));
  return tensors;
}

Tensor AsTangentOf(const Tensor& result, const Tensor& tangent) {
  if (!tangent.defined() || !HasTangent(result)) return {};
  return ExpandTo(to(tangent, result.dtype()), result.shape());
}

Tensor AsCotangentOf(const Tensor& input, const Tensor& cotangent) {
  if (!cotangent.defined() || !HasTangent(input)) return {};
  if (SameShape(cotangent.shape(), input.shape())) return to(cotangent, input.dtype());
  // Sizes that only a guard makes equal are restated as the input's own. Otherwise the guard of one
  // branch would have to hold outside it.
  return to(ReshapeTo(sum_to_size(cotangent, input.shape()), input.shape()), input.dtype());
}

Tensor Accumulate(const Tensor& a, const Tensor& b) {
  if (a.defined() && b.defined()) return a + b;
  return a.defined() ? a : b;
}

Tensors FillZeros(Tensors derivatives, const Tensors& values) {
  for (size_t i = 0; i < derivatives.size(); ++i) {
    if (!derivatives[i].defined() && HasTangent(values[i])) derivatives[i] = zeros_like(values[i]);
  }
  return derivatives;
}

Tensor MoveDim(const Tensor& x, int64_t from, int64_t to) {
  return WrapDim(from, x.dim()) == WrapDim(to, x.dim()) ? x : movedim(x, from, to);
}

Tensor AsRows(const Tensor& x) {
  return ReshapeTo(x, {NumElements({x.shape().begin(), x.shape().end() - 1}), x.size(-1)});
}

Shape Concat(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape ShapeFrom(const Tensor& x, size_t first) {
  return {x.shape().begin() + first, x.shape().end()};
}

Tensor AsBatch(const Tensor& x, bool batched, const SymInt& size) {
  return batched ? x : expand(x, Concat({size}, x.shape()));
}

Tensor WithExampleRank(const Tensor& x, int64_t rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + 1, rank + 1 - x.dim(), 1);
  return ReshapeTo(x, shape);
}

Tensors ForNeeded(const VjpCall& call, absl::FunctionRef<Tensor(size_t)> rule) {
  Tensors cotangents(call.needed.size());
  for (size_t i = 0; i < cotangents.size(); ++i) {
    if (call.needed[i]) cotangents[i] = rule(i);
  }
  return cotangents;
}

}  // namespace isotrace::transforms
