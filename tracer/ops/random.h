// Random ops. Each takes one key from the current generator.
#ifndef ISOTRACE_TRACER_OPS_RANDOM_H_
#define ISOTRACE_TRACER_OPS_RANDOM_H_

#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/ops/factories.h"

namespace isotrace {

// Uniform in [0, 1), standard normal, and integers in [low, high).
Tensor rand(const Shape& shape, DType dtype = DType::kFloat32, CallSite site = CallSite::current());
Tensor randn(const Shape& shape, DType dtype = DType::kFloat32,
             CallSite site = CallSite::current());
Tensor randint(int64_t low, int64_t high, const Shape& shape, CallSite site = CallSite::current());

// Zeroes each element with probability `p`, and scales the others to keep the mean.
Tensor dropout(const Operand& x, double p = 0.5, bool train = true);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_RANDOM_H_
