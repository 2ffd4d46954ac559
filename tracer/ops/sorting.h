// Ops that order elements. NaN is the largest value, and equal elements keep their order.
#ifndef ISOTRACE_TRACER_OPS_SORTING_H_
#define ISOTRACE_TRACER_OPS_SORTING_H_

#include <utility>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Each pair is the values, and their positions in `x`.
std::pair<Tensor, Tensor> sort(const Operand& x, int64_t dim = -1, bool descending = false);
std::pair<Tensor, Tensor> topk(const Operand& x, const SymInt& k, int64_t dim = -1,
                               bool largest = true);
Tensor argsort(const Operand& x, int64_t dim = -1, bool descending = false);
// The k-th smallest element, counting from 1.
std::pair<Tensor, Tensor> kthvalue(const Operand& x, const SymInt& k, int64_t dim = -1,
                                   bool keepdim = false);
// The first NaN, or else the lower of the middle elements.
std::pair<Tensor, Tensor> median(const Operand& x, int64_t dim, bool keepdim = false);

// The first place in the last dimension of `sorted` where each value could go, or with `right` the
// last. `sorted` is a vector, or has the leading dimensions of `values`.
Tensor searchsorted(const Operand& sorted, const Operand& values, bool right = false);
// Whether each element is among `candidates`. It compares every pair.
Tensor isin(const Operand& elements, const Operand& candidates);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_SORTING_H_
