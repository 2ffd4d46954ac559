#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

using enum Continuity;
using enum Promotion;

Op Unary(std::string_view name, Promotion promotion, Continuity continuity = kSmooth) {
  return {absl::StrCat(name, "(Tensor self)"),
          PointwiseRule,
          {.pointwise = promotion, .continuity = continuity}};
}

Op Binary(std::string_view name, OpTraits traits) {
  return {absl::StrCat(name, "(Tensor self, Tensor other)"), PointwiseRule, traits};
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
ISOTRACE_EARLY const Op sign = Unary("sign", kCommon, kJumps);
ISOTRACE_EARLY const Op signbit = Unary("signbit", kCompare);
ISOTRACE_EARLY const Op floor = Unary("floor", kNumeric, kJumps);
ISOTRACE_EARLY const Op ceil = Unary("ceil", kNumeric, kJumps);
ISOTRACE_EARLY const Op detach("detach(Tensor self)", PointwiseRule,
                               {.pointwise = kCommon, .view = true});
ISOTRACE_EARLY const Op logical_not = Unary("logical_not", kLogical);
ISOTRACE_EARLY const Op exp = Unary("exp", kFloating);
ISOTRACE_EARLY const Op expm1 = Unary("expm1", kFloating);
ISOTRACE_EARLY const Op log = Unary("log", kFloating, kSteepAtZero);
ISOTRACE_EARLY const Op log1p = Unary("log1p", kFloating);
ISOTRACE_EARLY const Op log2 = Unary("log2", kFloating, kSteepAtZero);
ISOTRACE_EARLY const Op log10 = Unary("log10", kFloating, kSteepAtZero);
ISOTRACE_EARLY const Op sqrt = Unary("sqrt", kFloating, kSteepAtZero);
ISOTRACE_EARLY const Op rsqrt = Unary("rsqrt", kFloating, kSteepAtZero);
ISOTRACE_EARLY const Op sin = Unary("sin", kFloating);
ISOTRACE_EARLY const Op cos = Unary("cos", kFloating);
ISOTRACE_EARLY const Op tanh = Unary("tanh", kFloating);
ISOTRACE_EARLY const Op sigmoid = Unary("sigmoid", kFloating);
ISOTRACE_EARLY const Op erf = Unary("erf", kFloating);

ISOTRACE_EARLY const Op add = Binary("add", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op sub = Binary("sub", {.pointwise = kNumeric});
ISOTRACE_EARLY const Op mul = Binary("mul", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op div = Binary("div", {.pointwise = kFloating});
ISOTRACE_EARLY const Op floor_divide =
    Binary("floor_divide", {.pointwise = kNumeric, .continuity = kJumps});
ISOTRACE_EARLY const Op remainder =
    Binary("remainder", {.pointwise = kNumeric, .continuity = kJumps});
ISOTRACE_EARLY const Op pow = Binary("pow", {.pointwise = kNumeric});
ISOTRACE_EARLY const Op atan2 =
    Binary("atan2", {.pointwise = kFloating, .continuity = kSteepAtZero});
ISOTRACE_EARLY const Op maximum = Binary("maximum", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op minimum = Binary("minimum", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op eq = Binary("eq", {.pointwise = kCompare, .commutative = true});
ISOTRACE_EARLY const Op ne = Binary("ne", {.pointwise = kCompare, .commutative = true});
ISOTRACE_EARLY const Op lt = Binary("lt", {.pointwise = kCompare});
ISOTRACE_EARLY const Op le = Binary("le", {.pointwise = kCompare});
ISOTRACE_EARLY const Op gt = Binary("gt", {.pointwise = kCompare});
ISOTRACE_EARLY const Op ge = Binary("ge", {.pointwise = kCompare});
ISOTRACE_EARLY const Op logical_and =
    Binary("logical_and", {.pointwise = kLogical, .commutative = true});
ISOTRACE_EARLY const Op logical_or =
    Binary("logical_or", {.pointwise = kLogical, .commutative = true});
ISOTRACE_EARLY const Op bitwise_and = Bitwise("bitwise_and");
ISOTRACE_EARLY const Op bitwise_or = Bitwise("bitwise_or");
ISOTRACE_EARLY const Op bitwise_xor = Bitwise("bitwise_xor");

ISOTRACE_EARLY const Op to("to(Tensor self, DType dtype)", PointwiseRule, {.pointwise = kCast});
ISOTRACE_EARLY const Op where("where(Tensor condition, Tensor self, Tensor other)", PointwiseRule,
                              {.pointwise = kSelect});
ISOTRACE_EARLY const Op fold_in("fold_in(Tensor key, Tensor data)", FoldInRule,
                                {.pointwise = kCommon});

}  // namespace isotrace::prim
