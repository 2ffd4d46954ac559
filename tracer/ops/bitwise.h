// Ops on the bits of integers and bools.
#ifndef ISOTRACE_TRACER_OPS_BITWISE_H_
#define ISOTRACE_TRACER_OPS_BITWISE_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

Tensor bitwise_not(const Operand& x);
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
// A count that is negative, or not below the dtype's width, shifts every bit out. A right shift
// keeps the sign.
Tensor bitwise_left_shift(const Operand& x, const Operand& count);
Tensor bitwise_right_shift(const Operand& x, const Operand& count);

inline Tensor operator~(const Operand& x) { return bitwise_not(x); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_BITWISE_H_
