// Small steps that rules and modes share. None adds an op that would change nothing.
#ifndef ISOTRACE_TRACER_TRANSFORMS_HELPERS_H_
#define ISOTRACE_TRACER_TRANSFORMS_HELPERS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/transforms/flat.h"
#include "isotrace/tracer/transforms/rules.h"

namespace isotrace::transforms {

using TensorsFunction = absl::FunctionRef<Tensors(const Tensors&)>;

inline Tensors ToTensors(const Leaves& leaves) { return {leaves.begin(), leaves.end()}; }
inline Leaves ToLeaves(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

// `f` without the structure of its result, which a call stores in `spec`.
inline auto OnTensors(TreeFunction f, TreeSpec& spec) {
  return [f, &spec](const Tensors& inputs) {
    FlatTree result = f(ToLeaves(inputs));
    spec = std::move(result.spec);
    return ToTensors(result.leaves);
  };
}

inline bool Any(const Flags& flags) { return std::ranges::count(flags, true) > 0; }
inline bool AnyDefined(const Tensors& tensors) {
  return std::ranges::any_of(tensors, &Tensor::defined);
}
Flags Defined(const Tensors& tensors);
inline bool HasTangent(const Tensor& x) { return x.type().is_tensor() && IsInexact(x.dtype()); }
// Whether `x` can be a tensor of `type`, which then becomes a guard.
[[nodiscard]] bool ExpectType(const Tensor& x, const Type& type);

// Which of `tensors` are handles of `level`, and what they all stand for below it.
Flags Owned(const Level& level, const Tensors& tensors);
Tensors Unwrap(const Level& level, const Tensors& tensors);
Tensors ReviveAll(Tensors tensors);

// Applies to a derivative the broadcasting and promotion that led to `result`, or undoes those that
// `input` went through. Undefined if either tensor can have no part in a derivative.
Tensor AsTangentOf(const Tensor& result, const Tensor& tangent);
Tensor AsCotangentOf(const Tensor& input, const Tensor& cotangent);
// The sum, where an undefined tensor is zero.
Tensor Accumulate(const Tensor& a, const Tensor& b);
// `derivatives` with zeros for those that are undefined although their value can have one.
Tensors FillZeros(Tensors derivatives, const Tensors& values);

using internal::ExpandTo;
using internal::ReshapeTo;
Tensor MoveDim(const Tensor& x, int64_t from, int64_t to);
// `x` as a matrix whose rows are its last dimension.
Tensor AsRows(const Tensor& x);
Shape Concat(Shape first, const Shape& second);
// The shape of `x` from dimension `first` on.
Shape ShapeFrom(const Tensor& x, size_t first);

// `x` with the batch first, repeated if it is not batched.
Tensor AsBatch(const Tensor& x, bool batched, const SymInt& size);
// The batch `x` with dimensions of 1 after its first, so that each example has `rank`.
Tensor WithExampleRank(const Tensor& x, int64_t rank);

// The cotangents of a call: `rule(i)` for each operand that needs one.
Tensors ForNeeded(const VjpCall& call, absl::FunctionRef<Tensor(size_t)> rule);

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_HELPERS_H_
