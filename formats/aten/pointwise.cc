// Ops that work element by element.
#include <limits>
#include <numbers>

#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::aten {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A computed float is a tensor of rank 0, which promotion would round to 16 bits. ATen does not.
template <Tensor (*kFunction)(const Operand&, const Operand&)>
Result Scale(const Call& c) {
  const Tensor x = c.tensor("self"), factor = c.tensor("other");
  if (!IsFloating(x.dtype()) || x.dim() == 0 || !factor.type().Is(Type(DType::kFloat64, {})))
    return kFunction(x, factor);
  return to(kFunction(Wide(x), factor), x.dtype());
}

Result DivWithMode(const Call& c) {
  if (!c.has("rounding_mode")) return Scale<div>(c);
  return div(c.tensor("self"), c.tensor("other"), c.string("rounding_mode"));
}

Result LogAddExp2(const Call& c) {
  const Tensor a = c.tensor("self"), b = c.tensor("other");
  const DType dtype = internal::FloatingType({a, b});
  const auto natural = [&](const Tensor& x) {
    return internal::Widen(x, dtype) * std::numbers::ln2;
  };
  return to(logaddexp(natural(a), natural(b)) * std::numbers::log2e, dtype);
}

Tensor IsClose(const Call& c) {
  return isclose(c.tensor("self"), c.tensor("other"), c.real("rtol", 1e-5), c.real("atol", 1e-8),
                 c.boolean("equal_nan", false));
}

Result FloatPower(const Call& c) {
  const auto widest = [](const Tensor& x) {
    return to(x, IsComplex(x.dtype()) ? DType::kComplex128 : DType::kFloat64);
  };
  return pow(widest(c.tensor("self")), widest(c.tensor("exponent")));
}

const Family kPointwise = {
    {"abs absolute", Unary<abs>},
    {"neg negative", Unary<neg>},
    {"sign sgn", Unary<sign>},
    {"floor", Unary<floor>},
    {"ceil", Unary<ceil>},
    {"trunc fix", Unary<trunc>},
    {"frac", Unary<frac>},
    {"exp", Unary<exp>},
    {"exp2 special_exp2", Unary<exp2>},
    {"expm1 special_expm1", Unary<expm1>},
    {"log", Unary<log>},
    {"log1p special_log1p", Unary<log1p>},
    {"log2", Unary<log2>},
    {"log10", Unary<log10>},
    {"sqrt", Unary<sqrt>},
    {"rsqrt", Unary<rsqrt>},
    {"square", Unary<square>},
    {"reciprocal", Unary<reciprocal>},
    {"sin", Unary<sin>},
    {"cos", Unary<cos>},
    {"tan", Unary<tan>},
    {"asin arcsin", Unary<asin>},
    {"acos arccos", Unary<acos>},
    {"atan arctan", Unary<atan>},
    {"sinh", Unary<sinh>},
    {"cosh", Unary<cosh>},
    {"tanh", Unary<tanh>},
    {"asinh arcsinh", Unary<asinh>},
    {"acosh arccosh", Unary<acosh>},
    {"atanh arctanh", Unary<atanh>},
    {"sigmoid special_expit", Unary<sigmoid>},
    {"erf special_erf", Unary<erf>},
    {"sinc special_sinc", Unary<sinc>},
    {"isnan", Unary<isnan>},
    {"isinf", Unary<isinf>},
    {"isfinite", Unary<isfinite>},
    {"signbit", Unary<signbit>},
    {"logical_not", Unary<logical_not>},
    {"bitwise_not", Unary<bitwise_not>},
    {"isposinf", [](const Call& c) -> Result { return c.tensor("self") == kInfinity; }},
    {"isneginf", [](const Call& c) -> Result { return c.tensor("self") == -kInfinity; }},
    {"deg2rad",
     [](const Call& c) -> Result { return c.tensor("self") * (std::numbers::pi / 180); }},
    {"rad2deg",
     [](const Call& c) -> Result { return c.tensor("self") * (180 / std::numbers::pi); }},
    {"round round.decimals special_round",
     [](const Call& c) -> Result { return round(c.tensor("self"), c.integer("decimals", 0)); }},
    {"logit special_logit",
     [](const Call& c) -> Result { return logit(c.tensor("self"), c.optional_real("eps")); }},
    {"nan_to_num",
     [](const Call& c) -> Result {
       return nan_to_num(c.tensor("self"), c.real("nan", 0), c.optional_real("posinf"),
                         c.optional_real("neginf"));
     }},
    {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", Scale<mul>},
    {"div.Tensor div.Scalar divide.Tensor divide.Scalar true_divide.Tensor true_divide.Scalar",
     Scale<div>},
    {"floor_divide floor_divide.Scalar floor_divide_.Tensor", Binary<floor_divide>},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", Binary<remainder>},
    {"fmod.Tensor fmod.Scalar", Binary<fmod>},
    {"maximum max.other", Binary<maximum>},
    {"minimum min.other", Binary<minimum>},
    {"fmax", Binary<fmax>},
    {"fmin", Binary<fmin>},
    {"copysign.Tensor copysign.Scalar", Binary<copysign>},
    {"atan2 arctan2", Binary<atan2>},
    {"hypot", Binary<hypot>},
    {"logaddexp", Binary<logaddexp>},
    {"logaddexp2", LogAddExp2},
    {"nextafter", Binary<nextafter>},
    {"ldexp.Tensor ldexp_", Binary<ldexp>},
    {"frexp.Tensor", [](const Call& c) -> Result { return frexp(c.tensor("self")); }},
    {"gcd", Binary<gcd>},
    {"lcm", Binary<lcm>},
    {"heaviside",
     [](const Call& c) -> Result {
       return where(c.tensor("self") == 0, c.tensor("values"), c.tensor("self") > 0);
     }},
    {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy", Binary<xlogy>},
    {"eq.Tensor eq.Scalar", Binary<eq>},
    {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar", Binary<ne>},
    {"lt.Tensor lt.Scalar less.Tensor less.Scalar", Binary<lt>},
    {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar", Binary<le>},
    {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar", Binary<gt>},
    {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar", Binary<ge>},
    {"logical_and", Binary<logical_and>},
    {"logical_or", Binary<logical_or>},
    {"logical_xor", Binary<logical_xor>},
    {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor __and__.Tensor "
     "__and__.Scalar",
     Binary<bitwise_and>},
    {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor __or__.Tensor __or__.Scalar",
     Binary<bitwise_or>},
    {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor __xor__.Tensor "
     "__xor__.Scalar",
     Binary<bitwise_xor>},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_left_shift.Scalar_Tensor "
     "__lshift__.Tensor __lshift__.Scalar",
     Binary<bitwise_left_shift>},
    {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
     "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
     Binary<bitwise_right_shift>},
    {"add.Tensor add.Scalar",
     [](const Call& c) -> Result {
       return add(c.tensor("self"), c.tensor("other"), c.tensor("alpha", 1));
     }},
    {"sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar",
     [](const Call& c) -> Result {
       return sub(c.tensor("self"), c.tensor("other"), c.tensor("alpha", 1));
     }},
    {"rsub.Tensor rsub.Scalar",
     [](const Call& c) -> Result {
       return sub(c.tensor("other"), c.tensor("self"), c.tensor("alpha", 1));
     }},
    {"div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode", DivWithMode},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow_.Tensor",
     [](const Call& c) -> Result { return pow(c.tensor("self"), c.tensor("exponent")); }},
    {"float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar", FloatPower},
    {"isclose", [](const Call& c) -> Result { return IsClose(c); }},
    {"allclose", [](const Call& c) -> Result { return all(IsClose(c)); }},
    {"equal",
     [](const Call& c) -> Result {
       return SameShape(c.tensor("self").shape(), c.tensor("other").shape())
                  ? all(c.tensor("self") == c.tensor("other"))
                  : full({}, false, DType::kBool);
     }},
    {"addcmul",
     [](const Call& c) -> Result {
       return addcmul(c.tensor("self"), c.tensor("tensor1"), c.tensor("tensor2"),
                      c.tensor("value", 1));
     }},
    {"addcdiv",
     [](const Call& c) -> Result {
       return addcdiv(c.tensor("self"), c.tensor("tensor1"), c.tensor("tensor2"),
                      c.tensor("value", 1));
     }},
    {"lerp.Tensor lerp.Scalar",
     [](const Call& c) -> Result {
       return lerp(c.tensor("self"), c.tensor("end"), c.tensor("weight"));
     }},
    {"where.self where.ScalarSelf where.ScalarOther where.Scalar",
     [](const Call& c) -> Result {
       return where(to(c.tensor("condition"), DType::kBool), c.tensor("self"), c.tensor("other"));
     }},
    {"masked_fill.Tensor masked_fill.Scalar",
     [](const Call& c) -> Result {
       return masked_fill(c.tensor("self"), c.tensor("mask"), c.tensor("value"));
     }},
    {"clamp clamp.Tensor clip clip.Tensor clamp_min clamp_min.Tensor clamp_max clamp_max.Tensor",
     [](const Call& c) -> Result {
       return clamp(c.tensor("self"), c.optional_tensor("min"), c.optional_tensor("max"));
     }},
};

}  // namespace
}  // namespace isotrace::aten
