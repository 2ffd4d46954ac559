// Ops that make tensors from sizes.
#ifndef ISOTRACE_TRACER_OPS_FACTORIES_H_
#define ISOTRACE_TRACER_OPS_FACTORIES_H_

#include <optional>
#include <source_location>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The last parameter of an op with no tensor operand. Leave it out.
using CallSite = std::source_location;

// By default the dtype is bool, i64 or f32, to suit the value.
Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {},
            CallSite site = CallSite::current());
Tensor zeros(const Shape& shape, DType dtype = DType::kFloat32,
             CallSite site = CallSite::current());
Tensor ones(const Shape& shape, DType dtype = DType::kFloat32, CallSite site = CallSite::current());
Tensor eye(const SymInt& size, DType dtype = DType::kFloat32, CallSite site = CallSite::current());

Tensor arange(const SymInt& end, DType dtype = DType::kInt64, CallSite site = CallSite::current());
Tensor arange(const SymInt& start, const SymInt& end, int64_t step = 1, DType dtype = DType::kInt64,
              CallSite site = CallSite::current());

// These use only the type of `x`, so the graph has a `full` that does not depend on it.
Tensor full_like(const Operand& x, const Scalar& value);
Tensor zeros_like(const Operand& x);
Tensor ones_like(const Operand& x);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_FACTORIES_H_
