// What the definitions of the layers share. It is not part of the public interface.
#ifndef ISOTRACE_TRACER_OPS_NN_HELPERS_H_
#define ISOTRACE_TRACER_OPS_NN_HELPERS_H_

#include <cstdint>

#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::nn {

using internal::kInfinity;

inline constexpr CompositeTraits kCompilesEagerly = {.compiles_eagerly = true};

// A floating tensor in at least f32, where sums and squares of 16-bit floats neither overflow nor
// round at each step. Throws for any other dtype, and passes an undefined tensor through.
Tensor Widen(const Tensor& x);

// A symbolic size gets a guard either way. With no example it counts as not empty.
bool IsEmptyAlong(const Tensor& x, int64_t dim);

Shape LastSizes(const Tensor& x, int64_t count);
// The shape of `x`, with another size along `dim`.
Shape Resized(const Tensor& x, int64_t dim, const SymInt& size);

// `values` followed by `count` dimensions of size 1, to line it up for broadcasting.
Tensor Trailed(const Tensor& values, int64_t count);

// One value for each of `rank` spatial dimensions, from that many or from one. Each must be at
// least `least`. Errors speak of `what`.
Dims PerDimension(const Dims& values, int64_t rank, int64_t least, const char* what);

// Throws unless `x` is [channels, spatial...] or [batch, channels, spatial...].
void ExpectImage(const Tensor& x, int64_t spatial_rank);
// Throws unless an operand that is given has this shape.
void ExpectShapeIfGiven(const Tensor& operand, const Shape& shape, const char* what);

// Replaces dimension `dim` with the dimensions of `positions`, by reading the elements there.
Tensor Pick(const Tensor& x, int64_t dim, const Tensor& positions);

// Attention's scores with `mask` added or, for a bool mask, with `fill` where that is false. The
// mask must stretch to the scores' shape.
Tensor MaskScores(const Tensor& scores, const Tensor& mask, double fill);

}  // namespace isotrace::nn

#endif  // ISOTRACE_TRACER_OPS_NN_HELPERS_H_
