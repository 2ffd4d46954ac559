// Steps that bindings share, most for an op that takes a constant where the model computes a
// number.
#ifndef ISOTRACE_FORMATS_ATEN_COMPUTED_H_
#define ISOTRACE_FORMATS_ATEN_COMPUTED_H_

#include <string_view>

#include "isotrace/formats/aten/call.h"

namespace isotrace::aten {

// A 16-bit float in f32, so that a formula rounds once. Any other tensor stays as it is.
Tensor Wide(const Tensor& x);

// A Scalar argument, as a tensor of rank 0 with the dtype of `like`.
Tensor ScalarLike(const Tensor& like, const Call& call, std::string_view name,
                  const Scalar& otherwise = 0);

// As view.dtype: the same bytes in another dtype, with a last size to match.
Tensor Reinterpret(const Tensor& x, DType dtype);

// 0, step, 2 * step and so on, below `size`.
Tensor Steps(const SymInt& size, const SymInt& step);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_COMPUTED_H_
