#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_split.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

using enum Continuity;
using enum Promotion;

Types RealRule(const Signature& call) {
  ExpectNotComplex(call.inputs);
  return PointwiseRule(call);
}

Types AbsRule(const Signature& call) {
  const Type type = PointwiseRule(call)[0];
  return {Type(RealDType(type.dtype()), type.shape())};
}

Op Unary(std::string_view name, Promotion promotion, Continuity continuity = kSmooth,
         Op::ShapeRule rule = PointwiseRule) {
  return {absl::StrCat(name, "(Tensor self)"),
          rule,
          {.pointwise = promotion, .continuity = continuity}};
}

Op Binary(std::string_view name, OpTraits traits, Op::ShapeRule rule = PointwiseRule) {
  return {absl::StrCat(name, "(Tensor self, Tensor other)"), rule, traits};
}

// By the number of their operands. The last two of a polynomial's are its degree, and how many
// times it is differentiated.
constexpr std::array<std::string_view, 3> kSpecialFunctions = {
    "lgamma erfc erfcx erfinv ndtri i0 i0e i1 i1e k0 k0e k1 k1e j0 j1 y0 y1 airy_ai airy_ai_prime",
    "polygamma zeta igamma igammac",
    "chebyshev_t chebyshev_u chebyshev_v chebyshev_w hermite_h hermite_he laguerre legendre",
};

Types SpecialRule(const Signature& call) {
  const std::string& function = call.attr("function").string();
  const size_t count = call.inputs.size();
  if (count < 1 || count > kSpecialFunctions.size() ||
      std::ranges::count(
          std::vector<std::string_view>(absl::StrSplit(kSpecialFunctions[count - 1], ' ')),
          function) == 0) {
    Fail("there is no function of ", count, " operands named '", function, "'");
  }
  return RealRule(call);
}

Types FoldInRule(const Signature& call) {
  if (call.inputs[0].dtype() != DType::kInt64 || call.inputs[1].dtype() != DType::kInt64) {
    Fail("the key and the data must be i64");
  }
  return PointwiseRule(call);
}

Types BitwiseRule(const Signature& call) {
  if (IsInexact(ComputeType(call))) Fail("it needs integers or bools");
  return PointwiseRule(call);
}

Op Bitwise(std::string_view name) {
  return {absl::StrCat(name, "(Tensor self, Tensor other)"),
          BitwiseRule,
          {.pointwise = kCommon, .commutative = true}};
}

}  // namespace

ISOTRACE_EARLY const Op neg = Unary("neg", kNumeric);
ISOTRACE_EARLY const Op abs = Unary("abs", kNumeric, kSmooth, AbsRule);
ISOTRACE_EARLY const Op sign = Unary("sign", kCommon, kJumps);
ISOTRACE_EARLY const Op signbit = Unary("signbit", kCompare, kSmooth, RealRule);
ISOTRACE_EARLY const Op floor = Unary("floor", kNumeric, kJumps, RealRule);
ISOTRACE_EARLY const Op ceil = Unary("ceil", kNumeric, kJumps, RealRule);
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
ISOTRACE_EARLY const Op erf = Unary("erf", kFloating, kSmooth, RealRule);

ISOTRACE_EARLY const Op add = Binary("add", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op sub = Binary("sub", {.pointwise = kNumeric});
ISOTRACE_EARLY const Op mul = Binary("mul", {.pointwise = kCommon, .commutative = true});
ISOTRACE_EARLY const Op div = Binary("div", {.pointwise = kFloating});
ISOTRACE_EARLY const Op floor_divide =
    Binary("floor_divide", {.pointwise = kNumeric, .continuity = kJumps}, RealRule);
ISOTRACE_EARLY const Op remainder =
    Binary("remainder", {.pointwise = kNumeric, .continuity = kJumps}, RealRule);
ISOTRACE_EARLY const Op pow = Binary("pow", {.pointwise = kNumeric});
ISOTRACE_EARLY const Op atan2 =
    Binary("atan2", {.pointwise = kFloating, .continuity = kSteepAtZero}, RealRule);
ISOTRACE_EARLY const Op maximum =
    Binary("maximum", {.pointwise = kCommon, .commutative = true}, RealRule);
ISOTRACE_EARLY const Op minimum =
    Binary("minimum", {.pointwise = kCommon, .commutative = true}, RealRule);
ISOTRACE_EARLY const Op eq = Binary("eq", {.pointwise = kCompare, .commutative = true});
ISOTRACE_EARLY const Op ne = Binary("ne", {.pointwise = kCompare, .commutative = true});
ISOTRACE_EARLY const Op lt = Binary("lt", {.pointwise = kCompare}, RealRule);
ISOTRACE_EARLY const Op le = Binary("le", {.pointwise = kCompare}, RealRule);
ISOTRACE_EARLY const Op gt = Binary("gt", {.pointwise = kCompare}, RealRule);
ISOTRACE_EARLY const Op ge = Binary("ge", {.pointwise = kCompare}, RealRule);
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
ISOTRACE_EARLY const Op special("iso::special(Tensor[] operands, str function)", SpecialRule,
                                {.pointwise = kFloating, .continuity = kSteepAtZero});
ISOTRACE_EARLY const Op fold_in("fold_in(Tensor key, Tensor data)", FoldInRule,
                                {.pointwise = kCommon});

}  // namespace isotrace::prim
