// Random ops. Each takes one key from the current generator.
#ifndef ISOTRACE_TRACER_OPS_RANDOM_H_
#define ISOTRACE_TRACER_OPS_RANDOM_H_

#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/ops/factories.h"

namespace isotrace {

// Uniform in [0, 1), standard normal, and integers in [low, high). Both parts of a complex number
// are uniform, or share the variance of 1.
Tensor rand(const Shape& shape, DType dtype = DType::kFloat32, CallSite site = CallSite::current());
Tensor randn(const Shape& shape, DType dtype = DType::kFloat32,
             CallSite site = CallSite::current());
Tensor randint(int64_t low, int64_t high, const Shape& shape, CallSite site = CallSite::current());
// 0, 1, ..., n - 1 in a random order.
Tensor randperm(const SymInt& n, CallSite site = CallSite::current());
// 1 with the probability that each element gives, and otherwise 0.
Tensor bernoulli(const Operand& probabilities);
// Counts with the mean that each element gives.
Tensor poisson(const Operand& rates);
// Positions in the last dimension, drawn in proportion to the weights there.
Tensor multinomial(const Operand& weights, const SymInt& num_samples, bool replacement = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_RANDOM_H_
