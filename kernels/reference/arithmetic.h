// The definitions of pointwise ops that C++ has no function for, which faster kernels share.
#ifndef ISOTRACE_KERNELS_REFERENCE_ARITHMETIC_H_
#define ISOTRACE_KERNELS_REFERENCE_ARITHMETIC_H_

#include <cstddef>
#include <cstdint>

#include "isotrace/ir/op.h"

namespace isotrace::reference {

// What an operand of that rank is rounded or wrapped to, in a call with the ComputeType `compute`.
// As in ATen, a lone factor or divisor of 16-bit floats stays a float, since it may be beyond their
// range where the result is not.
DType OperandType(const Op& op, size_t operand, int64_t rank, DType compute);

// Remainders take the sign of the divisor, as in Python. Dividing an integer by zero throws.
double RealRemainder(double a, double b);
double RealFloorDivide(double a, double b);
int64_t IntegerRemainder(int64_t a, int64_t b);
int64_t IntegerFloorDivide(int64_t a, int64_t b);

int64_t Negate(int64_t a);
// A negative power is truncated, which leaves 0 unless the base is 1 or -1.
int64_t IntegerPow(int64_t base, int64_t exponent);

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_ARITHMETIC_H_
