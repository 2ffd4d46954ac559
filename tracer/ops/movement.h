// Ops that rearrange elements. Tensors are immutable, so a view and a copy cannot be told apart.
#ifndef ISOTRACE_TRACER_OPS_MOVEMENT_H_
#define ISOTRACE_TRACER_OPS_MOVEMENT_H_

#include <optional>
#include <source_location>
#include <string_view>
#include <vector>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// One size may be -1.
Tensor reshape(const Operand& x, const Shape& shape);
Tensor view(const Operand& x, const Shape& shape);
Tensor flatten(const Operand& x, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Operand& x, int64_t dim, const Shape& sizes);
// Drops those of `dims`, or of all dimensions, whose size is 1. On a symbolic size that is a
// branch, and so a guard.
Tensor squeeze(const Operand& x, const DimList& dims);
Tensor squeeze(const Operand& x);
Tensor unsqueeze(const Operand& x, int64_t dim);

Tensor permute(const Operand& x, const DimList& dims);
Tensor transpose(const Operand& x, int64_t dim0, int64_t dim1);
// The dimensions that are not named keep their order.
Tensor movedim(const Operand& x, const DimList& source, const DimList& destination);
Tensor flip(const Operand& x, const DimList& dims);
// With no `dims`, one shift moves the elements in row-major order.
Tensor roll(const Operand& x, const Shape& shifts, const DimList& dims = {});

// A size of -1 keeps that dimension.
Tensor expand(const Operand& x, const Shape& shape);
std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors,
                                      std::source_location site = std::source_location::current());
// Each vector, spread over the grid of them all. With "xy" for "ij", the first two dimensions swap.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing = "ij",
                             std::source_location site = std::source_location::current());
// Copies of all of `x`. `repeat` needs a count for each dimension, and `tile` takes 1 for the
// first.
Tensor repeat(const Operand& x, const Shape& repeats);
Tensor tile(const Operand& x, const Shape& repeats);
// Copies of each element in turn, along `dim` or else in the flattened tensor. `repeats` is a
// number or a vector of counts. The result's size then depends on data, unless `output_size` gives
// it.
Tensor repeat_interleave(const Operand& x, const Operand& repeats, std::optional<int64_t> dim = {},
                         const std::optional<SymInt>& output_size = {});

// As in ATen, `cat` accepts a tensor of shape [0] beside tensors of any shape.
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0,
           std::source_location site = std::source_location::current());
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0,
             std::source_location site = std::source_location::current());
// `pad` has the amounts before and after the last dimension, then the one before it, and so on.
Tensor constant_pad_nd(const Operand& x, const Shape& pad, const Scalar& value = 0);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_MOVEMENT_H_
