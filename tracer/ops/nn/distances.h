// Distances between vectors, in the norm of order `p`.
#ifndef ISOTRACE_TRACER_OPS_NN_DISTANCES_H_
#define ISOTRACE_TRACER_OPS_NN_DISTANCES_H_

#include <optional>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Between each row of a, [..., m, width], and each of b, [..., n, width], as [..., m, n]. For p = 2
// a matrix product is faster but loses precision between close rows. By default it is used unless
// m and n are at most 25.
Tensor cdist(const Operand& a, const Operand& b, double p = 2, std::optional<bool> use_matmul = {});
// Between each row of a matrix and each later row.
Tensor pdist(const Operand& x, double p = 2);
// The norm of a - b + eps along the last dimension.
Tensor pairwise_distance(const Operand& a, const Operand& b, double p = 2, double eps = 1e-6,
                         bool keepdim = false);
// A norm below `eps` counts as `eps`.
Tensor cosine_similarity(const Operand& a, const Operand& b, int64_t dim = 1, double eps = 1e-8);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_DISTANCES_H_
