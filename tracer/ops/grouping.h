// Ops that count elements by value, or treat them in groups, as a mixture of experts does.
#ifndef ISOTRACE_TRACER_OPS_GROUPING_H_
#define ISOTRACE_TRACER_OPS_GROUPING_H_

#include <tuple>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// How many elements lie in each of `bins` equal parts of [min, max]. If the two are equal, the
// range is that of the elements.
Tensor histc(const Operand& x, int64_t bins = 100, double min = 0, double max = 0);
// How often each of 0, 1, ... is in a vector, or the sum of its weights. The size depends on data.
Tensor bincount(const Operand& x, const Operand& weights = {}, const SymInt& minlength = 0);

// The distinct elements in order, or the first of each run of equal ones. Then come the position of
// each element of `x` among those, and their counts. The sizes depend on data.
std::tuple<Tensor, Tensor, Tensor> unique(const Operand& x);
std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Operand& x);
// The same for the slices along `dim`, which are ordered as words are.
std::tuple<Tensor, Tensor, Tensor> unique_dim(const Operand& x, int64_t dim,
                                              bool consecutive = false);

// Multiplies each group of the rows of `x` by its own matrix. `ends` has the row at which each
// group ends, and any rows after the last group give zeros.
Tensor grouped_mm(const Operand& x, const Operand& matrices, const Operand& ends);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_GROUPING_H_
