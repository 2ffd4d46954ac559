#include "isotrace/kernels/reference/arithmetic.h"

#include <cmath>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/elements.h"

namespace isotrace::reference {

DType OperandType(const Op& op, size_t operand, int64_t rank, DType compute) {
  const bool scales = op == prim::mul || (op == prim::div && operand == 1);
  const bool stays = scales && rank == 0 && IsFloating(compute);
  return stays ? PromoteTypes(compute, DType::kFloat32) : compute;
}

double RealRemainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) would be one too high where the quotient rounds up to an integer.
double RealFloorDivide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

int64_t IntegerRemainder(int64_t a, int64_t b) {
  if (b == 0) Fail("integer division of ", a, " by zero");
  // The least int64 over -1 overflows.
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t Negate(int64_t a) { return Subtract(int64_t{0}, a); }

int64_t IntegerFloorDivide(int64_t a, int64_t b) {
  const bool inexact = IntegerRemainder(a, b) != 0;
  return b == -1 ? Negate(a) : a / b - (inexact && (a < 0) != (b < 0));
}

int64_t IntegerPow(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if (bits & 1) result = Multiply(result, base);
    base = Multiply(base, base);
  }
  return result;
}

}  // namespace isotrace::reference
