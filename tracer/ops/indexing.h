// Ops that pick elements by the values of another tensor. An index out of range is an error.
#ifndef ISOTRACE_TRACER_OPS_INDEXING_H_
#define ISOTRACE_TRACER_OPS_INDEXING_H_

#include <optional>
#include <string_view>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The index is a vector of positions along `dim`. Of several writes to one place, the last stays.
Tensor index_select(const Operand& x, int64_t dim, const Operand& index);
Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source);
Tensor index_copy(const Operand& x, int64_t dim, const Operand& index, const Operand& source);

// The index has the rank of `x`, and gives each element's position along `dim`. A source is a
// number, or a tensor that is at least as large as the index.
Tensor gather(const Operand& x, int64_t dim, const Operand& index);
Tensor scatter(const Operand& x, int64_t dim, const Operand& index, const Operand& source);
Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source);
// `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, an element of `x`
// counts only if nothing is scattered to it.
Tensor scatter_reduce(const Operand& x, int64_t dim, const Operand& index, const Operand& source,
                      std::string_view reduce, bool include_self = true);

// NumPy's x[i, :, j], with an undefined tensor for each `:`. The indices broadcast, a negative one
// counts from the end, and a bool mask stands for the coordinates of its true elements.
Tensor index(const Operand& x, const std::vector<Tensor>& indices);
// `x` with `values` written, or added, to that part.
Tensor index_put(const Operand& x, const std::vector<Tensor>& indices, const Operand& values,
                 bool accumulate = false);
Tensor index_fill(const Operand& x, int64_t dim, const Operand& index, const Operand& value);
// `gather`, with the other dimensions broadcast and with negative positions, or else from the
// flattened tensor.
Tensor take_along_dim(const Operand& x, const Operand& indices, std::optional<int64_t> dim = {});
// `x` with the elements of `source`, in order, where the mask is true.
Tensor masked_scatter(const Operand& x, const Operand& mask, const Operand& source);

Tensor one_hot(const Operand& indices, const SymInt& num_classes);

// The value of a tensor of one integer or bool. In a trace it is a symbol that each run reads anew
// and checks against `range`. The narrower the range, the fewer guards its uses need.
SymInt item(const Operand& x, Range range = Range::All());
// The coordinates of the non-zero elements, as i64[count, rank]. In a trace the count is a symbol.
Tensor nonzero(const Operand& x);
// The first `size` of them, padded with -1.
Tensor nonzero_static(const Operand& x, const SymInt& size);
Tensor masked_select(const Operand& x, const Operand& mask);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_INDEXING_H_
