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
Tensor eye(const SymInt& rows, const SymInt& columns, DType dtype = DType::kFloat32,
           CallSite site = CallSite::current());

Tensor arange(const SymInt& end, DType dtype = DType::kInt64, CallSite site = CallSite::current());
// By default the dtype is i64, or f32 if any of the three is floating.
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step = 1,
              std::optional<DType> dtype = {}, CallSite site = CallSite::current());
// `steps` evenly spaced values, with both ends among them.
Tensor linspace(const Scalar& start, const Scalar& end, const SymInt& steps,
                DType dtype = DType::kFloat32, CallSite site = CallSite::current());
// `base` to the power of each of those.
Tensor logspace(const Scalar& start, const Scalar& end, const SymInt& steps, double base = 10,
                DType dtype = DType::kFloat32, CallSite site = CallSite::current());

// alpha - beta * cos(2 * pi * i / n), where n is `length`, or one less if it is not periodic.
Tensor hamming_window(const SymInt& length, bool periodic = true, double alpha = 0.54,
                      double beta = 0.46, DType dtype = DType::kFloat32,
                      CallSite site = CallSite::current());
Tensor hann_window(const SymInt& length, bool periodic = true, DType dtype = DType::kFloat32,
                   CallSite site = CallSite::current());

// These use only the type of `x`, so the graph has a `full` that does not depend on it.
Tensor full_like(const Operand& x, const Scalar& value);
Tensor zeros_like(const Operand& x);
Tensor ones_like(const Operand& x);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_FACTORIES_H_
