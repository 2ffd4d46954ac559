#include "isotrace/tracer/ops/bitwise.h"

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::ResultType;

Tensor BitwiseNot(const Tensor& x) { return x.dtype() == DType::kBool ? !x : x ^ -1; }

// The operands of a shift as i64, in which a product or a quotient stands for it.
struct Shift {
  Shift(const Tensor& x, const Tensor& bits)
      : dtype(ResultType({x, bits})),
        value(to(to(x, dtype), DType::kInt64)),
        count(to(to(bits, dtype), DType::kInt64)) {
    if (!IsInteger(dtype)) Fail("it needs integers");
  }

  DType dtype;
  Tensor value;
  Tensor count;
};

// Integer powers wrap around, and a negative one is 0.
Tensor LeftShift(const Tensor& x, const Tensor& count) {
  const Shift shift(x, count);
  return to(shift.value * pow(2, shift.count), shift.dtype);
}

Tensor RightShift(const Tensor& x, const Tensor& count) {
  const Shift shift(x, count);
  const Tensor leaves_sign = shift.count < 0 || shift.count > 62;
  const Tensor shifted = floor_divide(shift.value, pow(2, where(leaves_sign, 0, shift.count)));
  return to(where(leaves_sign, where(shift.value < 0, -1, 0), shifted), shift.dtype);
}

ISOTRACE_EARLY const CompositeOp kBitwiseNot("bitwise_not(Tensor self)", BitwiseNot);
ISOTRACE_EARLY const CompositeOp kLeftShift("bitwise_left_shift(Tensor self, Tensor other)",
                                            LeftShift);
ISOTRACE_EARLY const CompositeOp kRightShift("bitwise_right_shift(Tensor self, Tensor other)",
                                             RightShift);

// On bools, the logical op is the one that back ends fuse.
Tensor OnBits(const Op& bitwise, const Op& logical, const Operand& a, const Operand& b) {
  return Apply(a.dtype() == DType::kBool && b.dtype() == DType::kBool ? logical : bitwise, a, b);
}

}  // namespace

Tensor bitwise_not(const Operand& x) { return Apply(kBitwiseNot, x); }
Tensor bitwise_and(const Operand& a, const Operand& b) {
  return OnBits(prim::bitwise_and, prim::logical_and, a, b);
}
Tensor bitwise_or(const Operand& a, const Operand& b) {
  return OnBits(prim::bitwise_or, prim::logical_or, a, b);
}
Tensor bitwise_xor(const Operand& a, const Operand& b) {
  return OnBits(prim::bitwise_xor, prim::ne, a, b);
}
Tensor bitwise_left_shift(const Operand& x, const Operand& count) {
  return Apply(kLeftShift, x, count);
}
Tensor bitwise_right_shift(const Operand& x, const Operand& count) {
  return Apply(kRightShift, x, count);
}

}  // namespace isotrace
