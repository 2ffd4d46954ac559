// The table of instructions. An op joins fused loops, in the dtypes that its entry covers, by
// having an entry of its name.
#include <array>
#include <cmath>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/kernels/simd/loop/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/loop/instructions.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "isotrace/kernels/simd/loop/functions-inl.h"
#include "isotrace/kernels/simd/loop/map-inl.h"
#include "isotrace/kernels/simd/loop/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// Cycles for an element.
constexpr double kCheap = 0.15, kSlow = 1;

}  // namespace

// A lambda does not inherit the target's attributes, so each has to repeat them.
#define ISOTRACE_X(result) [](auto x) HWY_ATTR { return result; }
#define ISOTRACE_XY(result) [](auto x, auto y) HWY_ATTR { return result; }
#define ISOTRACE_XYZ(result) [](auto x, auto y, auto z) HWY_ATTR { return result; }

absl::Span<const Instruction> InstructionsOfTarget() {
  using enum Form;
  static const std::array kTable = {
      Pointwise("neg", kAll, kCheap, ISOTRACE_X(hn::Neg(x))),
      Pointwise("abs", kAll, kCheap, ISOTRACE_X(hn::Abs(x))),
      Pointwise(
          "sign", kAll, kCheap,
          ISOTRACE_X(hn::Sub(Truth(x, hn::Gt(x, Like(x, 0))), Truth(x, hn::Lt(x, Like(x, 0)))))),
      Exact(Pointwise("signbit", kAll, kCheap, ISOTRACE_X(SignBit(x)))),
      Pointwise("floor", kAll, kCheap, ISOTRACE_X(WholeBelow(x))),
      Pointwise("ceil", kAll, kCheap, ISOTRACE_X(WholeAbove(x))),
      Pointwise("round:0", kReals, kCheap, ISOTRACE_X(hn::Round(x))),
      Pointwise("trunc", kReals, kCheap, ISOTRACE_X(hn::Trunc(x))),
      Pointwise("sqrt", kReals, kSlow, ISOTRACE_X(hn::Sqrt(x))),
      Pointwise("rsqrt", kReals, kSlow, ISOTRACE_X(hn::Div(Like(x, 1), hn::Sqrt(x)))),
      Pointwise("exp", kReals, kSlow, ISOTRACE_X(Exp(x))),
      Pointwise("exp2", kReals, kSlow, ISOTRACE_X(ISOTRACE_ON(-120, 120, hn::Exp2, std::exp2, x))),
      Pointwise("expm1", kReals, kSlow, ISOTRACE_X(ISOTRACE_ON(-80, 80, hn::Expm1, std::expm1, x))),
      Pointwise("log", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(kLeastNormal, kLargest, hn::Log, std::log, x))),
      Pointwise("log2", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(kLeastNormal, kLargest / 2, BinaryLog, std::log2, x))),
      Pointwise("log10", kReals, kSlow, ISOTRACE_X(DecimalLog(x))),
      Pointwise("log1p", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(-0.99, 1e30, hn::Log1p, std::log1p, x))),
      Pointwise("sin", kReals, kSlow, ISOTRACE_X(Wave<true>(x))),
      Pointwise("cos", kReals, kSlow, ISOTRACE_X(Wave<false>(x))),
      Pointwise("tanh", kReals, kSlow, ISOTRACE_X(Tanh(x))),
      Pointwise("sigmoid", kReals, kSlow, ISOTRACE_X(Sigmoid(x))),
      Pointwise("erf", kReals, kSlow, ISOTRACE_X(Erf(x))),

      Exact(Pointwise("relu", kAll, kCheap, ISOTRACE_X(Relu(x)))),
      Pointwise("silu", kF32, kSlow, ISOTRACE_X(Silu(x))),
      Pointwise("gelu:none", kF32, kSlow, ISOTRACE_X(Gelu(x))),
      Pointwise("gelu:tanh", kF32, kSlow, ISOTRACE_X(GeluTanh(x))),
      Pointwise("hardswish", kF32, kSlow, ISOTRACE_X(HardSwish(x))),

      Pointwise<kUnrolled>("add", kAllAndBytes, kCheap, ISOTRACE_XY(hn::Add(x, y))),
      Pointwise<kUnrolled>("sub", kAllAndBytes, kCheap, ISOTRACE_XY(hn::Sub(x, y))),
      Pointwise<kUnrolled>("mul", kAllAndBytes, kCheap, ISOTRACE_XY(hn::Mul(x, y))),
      // With one rounding where the machine can. No op can have this name.
      Pointwise<kUnrolled>("mul+add", kF32, kCheap, ISOTRACE_XYZ(hn::MulAdd(x, y, z))),
      Pointwise<kUnrolledF32>("div", kReals, kSlow, ISOTRACE_XY(hn::Div(x, y))),
      Pointwise<kOrScalars>("floor_divide", kAll, 2 * kSlow, Division<true>()),
      Pointwise<kOrScalars>("remainder", kAll, 2 * kSlow, Division<false>()),
      Pointwise<kOrScalars>("pow", kAll, 8 * kSlow, Power()),
      Pointwise("atan2", kReals, 2 * kSlow, ISOTRACE_XY(Angle(x, y))),
      Pointwise("fold_in", kI64, 4 * kSlow, ISOTRACE_XY(FoldIn(x, y))),
      // The steps of `uniform`.
      Pointwise("random:key", kI64, 2 * kSlow, ISOTRACE_X(MixBits(x))),
      Pointwise("random:bits", kI64, 2 * kSlow, ISOTRACE_XYZ(TopBits(RandomBits(x, y), z))),
      Exact(Pointwise<kUnrolledF32>("maximum", kAllAndBytes, kCheap, ISOTRACE_XY(Maximum(x, y)))),
      Exact(Pointwise<kUnrolledF32>("minimum", kAllAndBytes, kCheap, ISOTRACE_XY(Minimum(x, y)))),
      Pointwise("maximum+minimum", kF32, kCheap, ISOTRACE_XYZ(Minimum(Maximum(x, y), z))),

      Exact(
          Pointwise<kUnrolledF32>("eq", kAllAndBytes, kCheap, ISOTRACE_XY(Truth(x, hn::Eq(x, y))))),
      Exact(Pointwise<kUnrolledF32>("ne", kAllAndBytes, kCheap,
                                    ISOTRACE_XY(Truth(x, hn::Not(hn::Eq(x, y)))))),
      Exact(
          Pointwise<kUnrolledF32>("lt", kAllAndBytes, kCheap, ISOTRACE_XY(Truth(x, hn::Lt(x, y))))),
      Exact(
          Pointwise<kUnrolledF32>("le", kAllAndBytes, kCheap, ISOTRACE_XY(Truth(x, hn::Le(x, y))))),
      Exact(
          Pointwise<kUnrolledF32>("gt", kAllAndBytes, kCheap, ISOTRACE_XY(Truth(x, hn::Gt(x, y))))),
      Exact(
          Pointwise<kUnrolledF32>("ge", kAllAndBytes, kCheap, ISOTRACE_XY(Truth(x, hn::Ge(x, y))))),
      Exact(Pointwise<kUnrolledF32>("where", kAllAndBytes, kCheap,
                                    ISOTRACE_XYZ(hn::IfThenElse(IsZero(x), z, y)))),
      // These three also take bytes in which anything but 0 is true.
      Exact(Pointwise("logical_not", kAllAndBytes, kCheap, ISOTRACE_X(Truth(x, IsZero(x))))),
      Exact(Pointwise("logical_and", kAllAndBytes, kCheap,
                      ISOTRACE_XY(hn::Min(hn::Min(x, y), Like(x, 1))))),
      Exact(Pointwise("logical_or", kAllAndBytes, kCheap,
                      ISOTRACE_XY(hn::Min(hn::Max(x, y), Like(x, 1))))),
      // A bool is 0 or 1 in a register of any type, so its bits combine as the truths do.
      Exact(Pointwise("bitwise_and", kAllAndBytes, kCheap, ISOTRACE_XY(hn::And(x, y)))),
      Exact(Pointwise("bitwise_or", kAllAndBytes, kCheap, ISOTRACE_XY(hn::Or(x, y)))),
      Exact(Pointwise("bitwise_xor", kAllAndBytes, kCheap, ISOTRACE_XY(hn::Xor(x, y)))),
      Pointwise("bitwise_left_shift", kIntegers, kCheap, ISOTRACE_XY(Shifted<true>(x, y))),
      Pointwise("bitwise_right_shift", kIntegers, kCheap, ISOTRACE_XY(Shifted<false>(x, y))),

      Reducing<Sum>("sum", kAll, kCheap),
      Reducing<Product>("prod", kAll, kCheap),
      Exact(Reducing<Extreme<true>>("amax", kAll, kCheap)),
      Exact(Reducing<Extreme<false>>("amin", kAll, kCheap)),
  };
  return kTable;
}

#undef ISOTRACE_X
#undef ISOTRACE_XY
#undef ISOTRACE_XYZ

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(InstructionsOfTarget);

absl::Span<const Instruction> Instructions() {
  return HWY_DYNAMIC_DISPATCH(InstructionsOfTarget)();
}

const Instruction* FindInstruction(std::string_view name) {
  // Every instruction set has the same names in the same order.
  static const absl::NoDestructor positions([] {
    absl::flat_hash_map<std::string_view, size_t> by_name;
    for (const Instruction& instruction : Instructions())
      by_name.emplace(instruction.name, by_name.size());
    return by_name;
  }());
  const auto found = positions->find(name);
  return found == positions->end() ? nullptr : &Instructions()[found->second];
}

}  // namespace isotrace::kernels
#endif
