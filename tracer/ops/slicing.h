// Ops that take regular parts of a tensor. Each `_scatter` gives `x` with that part replaced.
#ifndef ISOTRACE_TRACER_OPS_SLICING_H_
#define ISOTRACE_TRACER_OPS_SLICING_H_

#include <optional>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Python's x[start:end:step] along `dim`.
Tensor slice(const Operand& x, int64_t dim, std::optional<SymInt> start = {},
             std::optional<SymInt> end = {}, int64_t step = 1);
Tensor slice_scatter(const Operand& x, const Operand& source, int64_t dim,
                     std::optional<SymInt> start = {}, std::optional<SymInt> end = {},
                     int64_t step = 1);
Tensor narrow(const Operand& x, int64_t dim, const SymInt& start, const SymInt& length);
Tensor select(const Operand& x, int64_t dim, const SymInt& index);
Tensor select_scatter(const Operand& x, const Operand& source, int64_t dim, const SymInt& index);

// A graph has a fixed number of parts, so on a symbolic size the last three guard that number.
std::vector<Tensor> split_with_sizes(const Operand& x, const Shape& sizes, int64_t dim = 0);
// The last part may be shorter.
std::vector<Tensor> split(const Operand& x, const SymInt& split_size, int64_t dim = 0);
// `split` with the least size that gives at most `chunks` parts.
std::vector<Tensor> chunk(const Operand& x, int64_t chunks, int64_t dim = 0);
std::vector<Tensor> unbind(const Operand& x, int64_t dim = 0);

// The windows of `size` that start every `step` along `dim`. Their elements are a new last
// dimension.
Tensor unfold(const Operand& x, int64_t dim, const SymInt& size, int64_t step);
// Strides and the offset count the elements of `x` in row-major order.
Tensor as_strided(const Operand& x, const Shape& size, const Shape& stride,
                  const SymInt& storage_offset = 0);
Tensor as_strided_scatter(const Operand& x, const Operand& source, const Shape& size,
                          const Shape& stride, const SymInt& storage_offset = 0);

// The difference of neighbours along `dim`, taken `n` times. For bools it is whether they differ.
Tensor diff(const Operand& x, int64_t n = 1, int64_t dim = -1);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_SLICING_H_
