#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/arithmetic.h"
#include "isotrace/kernels/reference/cursor.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"
#include "isotrace/kernels/reference/random.h"
#include "isotrace/kernels/reference/special.h"

namespace isotrace::reference {
namespace {

constexpr size_t kMaxOperands = 3;

template <typename Wide>
using Operands = std::array<Wide, kMaxOperands>;

// A condition is 0 or 1, which every dtype holds.
template <typename Wide>
void Map(const KernelCall& call, Wide (*function)(const Operands<Wide>&)) {
  const Buffer& out = call.outputs[0];
  const int64_t count = out.numel();
  std::array<Cursor, kMaxOperands> cursors;
  std::array<bool, kMaxOperands> broadcasts = {};
  int64_t storage = 0;
  std::array<Buffer, kMaxOperands> converted;
  for (size_t k = 0; k < call.inputs.size(); ++k) {
    converted[k].dtype = OperandType(call.op, k, call.inputs[k].rank(), call.compute);
    converted[k].data = &storage;
    broadcasts[k] = call.inputs[k].numel() != count;
    if (broadcasts[k]) cursors[k] = {out.sizes, BroadcastStrides(call.inputs[k].sizes, out.rank())};
  }
  Operands<Wide> operands = {};
  for (int64_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < call.inputs.size(); ++k) {
      const Buffer& input = call.inputs[k];
      const int64_t offset = broadcasts[k] ? cursors[k].Next() : i;
      if (input.dtype == call.compute) {
        operands[k] = Load<Wide>(input, offset);
      } else {
        CopyElement(input, offset, converted[k], 0);
        operands[k] = Load<Wide>(converted[k], 0);
      }
    }
    Store(function(operands), out, i);
  }
}

template <auto kFunction, typename Wide>
Wide Apply(const Operands<Wide>& x) {
  if constexpr (std::is_invocable_v<decltype(kFunction), Wide>) {
    return kFunction(x[0]);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), Wide, Wide>) {
    return kFunction(x[0], x[1]);
  } else {
    return kFunction(x[0], x[1], x[2]);
  }
}

// For an op that always computes in `Wide`.
template <typename Wide, auto kFunction>
void Only(const KernelCall& call) {
  Map<Wide>(call, Apply<kFunction, Wide>);
}

template <auto kReal, auto kInteger = kReal>
void Either(const KernelCall& call) {
  IsFloating(call.compute) ? Only<double, kReal>(call) : Only<int64_t, kInteger>(call);
}

void Special(const KernelCall& call) { Map(call, FindSpecial(call.attr("function").string())); }

constexpr auto kIdentity = [](auto a) { return a; };
constexpr auto kSign = [](auto a) { return (a > 0) - (a < 0); };
constexpr auto kAdd = [](auto a, auto b) { return Add(a, b); };
constexpr auto kSubtract = [](auto a, auto b) { return Subtract(a, b); };
constexpr auto kMultiply = [](auto a, auto b) { return Multiply(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return Maximum(a, b); };
constexpr auto kMinimum = [](auto a, auto b) { return Minimum(a, b); };
constexpr auto kWhere = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };

}  // namespace

Family PointwiseKernels() {
  return {
      {&prim::neg, Either<[](double a) { return -a; }, Negate>},
      {&prim::abs, Either<[](double a) { return std::abs(a); },
                          [](int64_t a) { return a < 0 ? Negate(a) : a; }>},
      {&prim::sign, Either<kSign>},
      {&prim::signbit, Either<[](auto a) { return std::signbit(a); }>},
      {&prim::floor, Either<[](double a) { return std::floor(a); }, kIdentity>},
      {&prim::ceil, Either<[](double a) { return std::ceil(a); }, kIdentity>},
      {&prim::detach, Either<kIdentity>},
      {&prim::to, Either<kIdentity>},
      {&prim::exp, Only<double, [](double a) { return std::exp(a); }>},
      {&prim::expm1, Only<double, [](double a) { return std::expm1(a); }>},
      {&prim::log, Only<double, [](double a) { return std::log(a); }>},
      {&prim::log1p, Only<double, [](double a) { return std::log1p(a); }>},
      {&prim::log2, Only<double, [](double a) { return std::log2(a); }>},
      {&prim::log10, Only<double, [](double a) { return std::log10(a); }>},
      {&prim::sqrt, Only<double, [](double a) { return std::sqrt(a); }>},
      {&prim::rsqrt, Only<double, [](double a) { return 1 / std::sqrt(a); }>},
      {&prim::sin, Only<double, [](double a) { return std::sin(a); }>},
      {&prim::cos, Only<double, [](double a) { return std::cos(a); }>},
      {&prim::tanh, Only<double, [](double a) { return std::tanh(a); }>},
      {&prim::sigmoid, Only<double, [](double a) { return 1 / (1 + std::exp(-a)); }>},
      {&prim::erf, Only<double, [](double a) { return std::erf(a); }>},
      {&prim::add, Either<kAdd>},
      {&prim::sub, Either<kSubtract>},
      {&prim::mul, Either<kMultiply>},
      {&prim::div, Only<double, [](double a, double b) { return a / b; }>},
      {&prim::floor_divide, Either<RealFloorDivide, IntegerFloorDivide>},
      {&prim::remainder, Either<RealRemainder, IntegerRemainder>},
      {&prim::pow, Either<[](double a, double b) { return std::pow(a, b); }, IntegerPow>},
      {&prim::atan2, Only<double, [](double a, double b) { return std::atan2(a, b); }>},
      {&prim::maximum, Either<kMaximum>},
      {&prim::minimum, Either<kMinimum>},
      {&prim::eq, Either<std::equal_to<>{}>},
      {&prim::ne, Either<std::not_equal_to<>{}>},
      {&prim::lt, Either<std::less<>{}>},
      {&prim::le, Either<std::less_equal<>{}>},
      {&prim::gt, Either<std::greater<>{}>},
      {&prim::ge, Either<std::greater_equal<>{}>},
      {&prim::logical_not, Only<int64_t, [](bool a) { return !a; }>},
      {&prim::logical_and, Only<int64_t, [](bool a, bool b) { return a && b; }>},
      {&prim::logical_or, Only<int64_t, [](bool a, bool b) { return a || b; }>},
      {&prim::bitwise_and, Only<int64_t, std::bit_and<>{}>},
      {&prim::bitwise_or, Only<int64_t, std::bit_or<>{}>},
      {&prim::bitwise_xor, Only<int64_t, std::bit_xor<>{}>},
      {&prim::where, Either<kWhere>},
      {&prim::special, Special},
      {&prim::fold_in, Only<int64_t, FoldIn>},
  };
}

}  // namespace isotrace::reference
