// Ops that rearrange elements. Tensors are immutable, so a view and a copy cannot be told apart.
#ifndef ISOTRACE_TRACER_OPS_MOVEMENT_H_
#define ISOTRACE_TRACER_OPS_MOVEMENT_H_

#include <optional>
#include <source_location>
#include <vector>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// One size may be -1.
Tensor reshape(const Operand& x, const Shape& shape);
Tensor view(const Operand& x, const Shape& shape);
Tensor flatten(const Operand& x, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Operand& x, int64_t dim, const Shape& sizes);
// Drops `dim` if its size is 1. On a symbolic size that is a branch, and so a guard.
Tensor squeeze(const Operand& x, int64_t dim);
Tensor unsqueeze(const Operand& x, int64_t dim);

Tensor permute(const Operand& x, const DimList& dims);
Tensor transpose(const Operand& x, int64_t dim0, int64_t dim1);
Tensor flip(const Operand& x, const DimList& dims);
// A size of -1 keeps that dimension.
Tensor expand(const Operand& x, const Shape& shape);

// Python's x[start:end:step] along `dim`. slice_scatter gives `x` with that part replaced.
Tensor slice(const Operand& x, int64_t dim, std::optional<SymInt> start = {},
             std::optional<SymInt> end = {}, int64_t step = 1);
Tensor slice_scatter(const Operand& x, const Operand& source, int64_t dim,
                     std::optional<SymInt> start = {}, std::optional<SymInt> end = {},
                     int64_t step = 1);
Tensor narrow(const Operand& x, int64_t dim, const SymInt& start, const SymInt& length);
Tensor select(const Operand& x, int64_t dim, const SymInt& index);
std::vector<Tensor> split_with_sizes(const Operand& x, const Shape& sizes, int64_t dim = 0);
// `chunks` parts of equal size. Unlike ATen's, it requires that they divide the dimension.
std::vector<Tensor> chunk(const Operand& x, int64_t chunks, int64_t dim = 0);

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0,
           std::source_location site = std::source_location::current());
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0,
             std::source_location site = std::source_location::current());
// `pad` has the amounts before and after the last dimension, then the one before it, and so on.
Tensor constant_pad_nd(const Operand& x, const Shape& pad, const Scalar& value = 0);

// Zeroes what lies above, or below, a diagonal of the last two dimensions.
Tensor tril(const Operand& x, int64_t diagonal = 0);
Tensor triu(const Operand& x, int64_t diagonal = 0);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_MOVEMENT_H_
