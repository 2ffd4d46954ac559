#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

using enum Promotion;

constexpr bool kCommutative = true;

Op Unary(std::string_view name, Promotion promotion) {
  return {absl::StrCat(name, "(Tensor self)"), PointwiseRule, {.pointwise = promotion}};
}

Op Binary(std::string_view name, Promotion promotion, bool commutative = false) {
  return {absl::StrCat(name, "(Tensor self, Tensor other)"),
          PointwiseRule,
          {.pointwise = promotion, .commutative = commutative}};
}

Types FoldInRule(const Signature& call) {
  if (call.inputs[0].dtype() != DType::kInt64 || call.inputs[1].dtype() != DType::kInt64) {
    Fail("the key and the data must be i64");
  }
  return PointwiseRule(call);
}

Types BitwiseRule(const Signature& call) {
  if (IsFloating(ComputeType(call))) Fail("it needs integers or bools");
  return PointwiseRule(call);
}

Op Bitwise(std::string_view name) {
  return {absl::StrCat(name, "(Tensor self, Tensor other)"),
          BitwiseRule,
          {.pointwise = kCommon, .commutative = true}};
}

}  // namespace

ISOTRACE_EARLY const Op neg = Unary("neg", kNumeric);
ISOTRACE_EARLY const Op abs = Unary("abs", kNumeric);
ISOTRACE_EARLY const Op sign = Unary("sign", kCommon);
ISOTRACE_EARLY const Op signbit = Unary("signbit", kCompare);
ISOTRACE_EARLY const Op floor = Unary("floor", kNumeric);
ISOTRACE_EARLY const Op ceil = Unary("ceil", kNumeric);
ISOTRACE_EARLY const Op detach = Unary("detach", kCommon);
ISOTRACE_EARLY const Op logical_not = Unary("logical_not", kLogical);
ISOTRACE_EARLY const Op exp = Unary("exp", kFloating);
ISOTRACE_EARLY const Op expm1 = Unary("expm1", kFloating);
ISOTRACE_EARLY const Op log = Unary("log", kFloating);
ISOTRACE_EARLY const Op log1p = Unary("log1p", kFloating);
ISOTRACE_EARLY const Op log2 = Unary("log2", kFloating);
ISOTRACE_EARLY const Op log10 = Unary("log10", kFloating);
ISOTRACE_EARLY const Op sqrt = Unary("sqrt", kFloating);
ISOTRACE_EARLY const Op rsqrt = Unary("rsqrt", kFloating);
ISOTRACE_EARLY const Op sin = Unary("sin", kFloating);
ISOTRACE_EARLY const Op cos = Unary("cos", kFloating);
ISOTRACE_EARLY const Op tanh = Unary("tanh", kFloating);
ISOTRACE_EARLY const Op sigmoid = Unary("sigmoid", kFloating);
ISOTRACE_EARLY const Op erf = Unary("erf", kFloating);

ISOTRACE_EARLY const Op add = Binary("add", kCommon, kCommutative);
ISOTRACE_EARLY const Op sub = Binary("sub", kNumeric);
ISOTRACE_EARLY const Op mul = Binary("mul", kCommon, kCommutative);
ISOTRACE_EARLY const Op div = Binary("div", kFloating);
ISOTRACE_EARLY const Op floor_divide = Binary("floor_divide", kNumeric);
ISOTRACE_EARLY const Op remainder = Binary("remainder", kNumeric);
ISOTRACE_EARLY const Op pow = Binary("pow", kNumeric);
ISOTRACE_EARLY const Op atan2 = Binary("atan2", kFloating);
ISOTRACE_EARLY const Op maximum = Binary("maximum", kCommon, kCommutative);
ISOTRACE_EARLY const Op minimum = Binary("minimum", kCommon, kCommutative);
ISOTRACE_EARLY const Op eq = Binary("eq", kCompare, kCommutative);
ISOTRACE_EARLY const Op ne = Binary("ne", kCompare, kCommutative);
ISOTRACE_EARLY const Op lt = Binary("lt", kCompare);
ISOTRACE_EARLY const Op le = Binary("le", kCompare);
ISOTRACE_EARLY const Op gt = Binary("gt", kCompare);
ISOTRACE_EARLY const Op ge = Binary("ge", kCompare);
ISOTRACE_EARLY const Op logical_and = Binary("logical_and", kLogical, kCommutative);
ISOTRACE_EARLY const Op logical_or = Binary("logical_or", kLogical, kCommutative);
ISOTRACE_EARLY const Op bitwise_and = Bitwise("bitwise_and");
ISOTRACE_EARLY const Op bitwise_or = Bitwise("bitwise_or");
ISOTRACE_EARLY const Op bitwise_xor = Bitwise("bitwise_xor");

ISOTRACE_EARLY const Op to("to(Tensor self, DType dtype)", PointwiseRule, {.pointwise = kCast});
ISOTRACE_EARLY const Op where("where(Tensor condition, Tensor self, Tensor other)", PointwiseRule,
                              {.pointwise = kSelect});
ISOTRACE_EARLY const Op fold_in("fold_in(Tensor key, Tensor data)", FoldInRule,
                                {.pointwise = kCommon});

}  // namespace isotrace::prim
