// Bindings for op functions that take only tensors, and the arguments of a reduction.
#ifndef ISOTRACE_FORMATS_ATEN_ADAPTERS_H_
#define ISOTRACE_FORMATS_ATEN_ADAPTERS_H_

#include "isotrace/formats/aten/call.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::aten {

template <Tensor (*kFunction)(const Operand&)>
Result Unary(const Call& c) {
  return kFunction(c.tensor(c.has("x") ? "x" : c.has("A") ? "A" : "self"));
}

template <Tensor (*kFunction)(const Operand&, const Operand&)>
Result Binary(const Call& c) {
  return kFunction(c.tensor("self"), c.tensor("other"));
}

inline Dims Along(const Call& c) { return c.dims("dim", {}); }
inline bool Keepdim(const Call& c) { return c.boolean("keepdim", false); }

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_ADAPTERS_H_
