// Runs a small program of pointwise ops and reductions in one pass over memory.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_FUSED_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_FUSED_H_

#include <array>
#include <cstdint>
#include <vector>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/buffer.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

// Every value is an f32, with 0 and 1 for false and true. The groups are ordered by arity.
enum class Opcode : uint8_t {
  kInput,
  kConstant,

  kCopy,
  kNeg,
  kAbs,
  kSign,
  kSignBit,
  kRelu,
  kFloor,
  kCeil,
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTanh,
  kSigmoid,
  kSilu,
  kGelu,
  kGeluTanh,
  kHardSwish,
  kErf,
  kIsZero,
  kIsNonzero,
  // Over the last dimension. The result is broadcast back along it.
  kRowSum,
  kRowMax,
  kRowMin,

  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kMaximum,
  kMinimum,
  kEq,
  kNe,
  kLt,
  kLe,
  kGt,
  kGe,
  kAnd,
  kOr,

  kWhere,
  kMulAdd,  // a * b + c, with one rounding where the machine can.
};

constexpr int Arity(Opcode opcode) {
  if (opcode < Opcode::kCopy) return 0;
  if (opcode < Opcode::kAdd) return 1;
  return opcode < Opcode::kWhere ? 2 : 3;
}

constexpr bool IsRowReduction(Opcode opcode) {
  return opcode >= Opcode::kRowSum && opcode <= Opcode::kRowMin;
}

// A value is named by the position of the instruction that makes it.
struct Instruction {
  Opcode opcode = Opcode::kConstant;
  std::array<int, 3> args = {};  // Earlier values, or for kInput the number of the input.
  float constant = 0;
};

// An f32 or bool array, with one stride for each dimension of the loop.
struct FusedInput {
  DType dtype = DType::kFloat32;
  Extents strides;
};

struct FusedOutput {
  int value = 0;
  DType dtype = DType::kFloat32;
  Extents strides;
  // Sums the value over the dimensions whose stride is 0; the others must leave no gaps.
  // Otherwise the value must not vary along such dimensions.
  bool sum = false;
};

struct FusedProgram {
  Extents sizes;  // Of the loop. None is 0.
  std::vector<FusedInput> inputs;
  std::vector<Instruction> instructions;
  std::vector<FusedOutput> outputs;

  // Appends an instruction and returns its value.
  int Emit(Opcode opcode, int a = 0, int b = 0, int c = 0) {
    instructions.push_back({opcode, {a, b, c}});
    return static_cast<int>(instructions.size()) - 1;
  }
  int Constant(float value) {
    instructions.push_back({.constant = value});
    return static_cast<int>(instructions.size()) - 1;
  }
};

KernelPtr PrepareFused(const FusedProgram& program);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_FUSED_H_
