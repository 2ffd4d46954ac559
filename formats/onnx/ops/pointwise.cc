// Operators that work element by element.
#include <cmath>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/special.h"

namespace isotrace::onnx {
namespace {

template <Tensor (*kFunction)(const Operand&)>
Result Unary(const Call& c) {
  return kFunction(c[0]);
}

// Folds any number of operands, as Max and Sum have.
template <Tensor (*kFunction)(const Operand&, const Operand&)>
Result Binary(const Call& c) {
  Tensor result = c[0];
  for (const Tensor& next : c.tensors(1)) {
    if (next.dtype() != result.dtype())
      Fail("the operands are ", result.type(), " and ", next.type());
    const Tensor right = Beside(c, next, result);
    result = kFunction(Beside(c, result, right), right);
  }
  return result;
}

Tensor Divide(const Operand& a, const Operand& b) {
  return IsInteger(a.dtype()) && IsInteger(b.dtype()) ? div(a, b, "trunc") : div(a, b);
}

// The result has the base's dtype, whatever the exponent's is.
Result Power(const Call& c) {
  const Tensor& base = c[0];
  const std::optional<Scalar> number =
      c[1].dim() <= base.dim() ? c.known().FindNumber(c[1]) : std::nullopt;
  const DType dtype = IsFloating(base.dtype())   ? base.dtype()
                      : IsFloating(c[1].dtype()) ? DType::kFloat64
                                                 : DType::kInt64;
  return to(pow(to(base, dtype), number ? Tensor::Number(*number) : to(c[1], dtype)), base.dtype());
}

Result Where(const Call& c) {
  if (c[1].dtype() != c[2].dtype()) Fail("the operands are ", c[1].type(), " and ", c[2].type());
  const Tensor otherwise = Beside(c, c[2], c[1]);
  return where(c[0], Beside(c, c[1], otherwise), otherwise);
}

Result Clip(const Call& c) {
  Tensor x = c[0];
  if (c.has("min") || c.has_input(1))
    x = maximum(x, c.has("min") ? Tensor::Number(c.real("min")) : c.scalar(1));
  if (c.has("max") || c.has_input(2))
    x = minimum(x, c.has("max") ? Tensor::Number(c.real("max")) : c.scalar(2));
  return x;
}

Result Cast(const Call& c) {
  const ElementType type = c.op() == "Cast" ? ElementType::Of(c.integer("to"))
                                            : ElementType{c[1].dtype(), c.value(1).narrow_bits};
  if (type.dtype == DType::kFloat32 && c.value(0).in_f32.defined())
    return Convert(c, c.value(0).in_f32, type.dtype);
  if (type.narrow_bits == 0) return Convert(c, c[0], type.dtype);
  // Only the low bits stay.
  const int64_t count = 1 << type.narrow_bits, least = type.dtype == DType::kInt8 ? -count / 2 : 0;
  return Value(Convert(c, (to(c[0], DType::kInt64) - least) % count + least, type.dtype),
               type.narrow_bits);
}

Result Dropout(const Call& c) {
  c.Ignore({"ratio", "seed"});
  if (!c.has_input(2) || c.known().FindIntegers(c[2]) == Dims{0})
    return {c[0], ones(c[0].shape(), c.version() < 10 ? c[0].dtype() : DType::kBool)};
  const Tensor ratio = to(c.has_input(1) ? c[1] : full({}, 0.5), DType::kFloat32) * c.scalar(2);
  const Tensor kept = rand(c[0].shape()) >= ratio;
  return {to(where(kept, c[0] / (1 - ratio), 0), c[0].dtype()), kept};
}

Tensor Swish(const Tensor& x, double alpha) {
  return alpha == 1 ? silu(x) : x * sigmoid(x * alpha);
}

// Halves are widened, so that several steps round once.
template <Tensor (*kGate)(const Call&, const Tensor&)>
Result Gated(const Call& c) {
  return to(kGate(c, Widen(c[0], c[0].dtype())) * c[1], c[0].dtype());
}
// The standard wants its negative tail exact too, where 1 + erf cancels.
Tensor GeluGate(const Call& c, const Tensor& x) {
  return c.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu(x, "tanh")
                                                             : x * 0.5 * erfc(x * -std::sqrt(0.5));
}
Tensor SwishGate(const Call& c, const Tensor& x) { return Swish(x, c.real("alpha", 1)); }

Tensor Biased(const Call& c) { return c.has_input(1) ? c[0] + c[1] : c[0]; }

const Family kPointwise = {
    {"Abs", Unary<abs>},
    {"Acos", Unary<acos>},
    {"Acosh", Unary<acosh>},
    {"Asin", Unary<asin>},
    {"Asinh", Unary<asinh>},
    {"Atan", Unary<atan>},
    {"Atanh", Unary<atanh>},
    {"BitwiseNot", Unary<bitwise_not>},
    {"Ceil", Unary<ceil>},
    {"Cos", Unary<cos>},
    {"Cosh", Unary<cosh>},
    {"Exp", Unary<exp>},
    {"Expm1", Unary<expm1>},
    {"Floor", Unary<floor>},
    {"HardSwish", Unary<hardswish>},
    {"IsNaN", Unary<isnan>},
    {"Log", Unary<log>},
    {"Log1p", Unary<log1p>},
    {"Mish", Unary<mish>},
    {"Neg", Unary<neg>},
    {"Not", Unary<logical_not>},
    {"Reciprocal", Unary<reciprocal>},
    {"Relu", Unary<relu>},
    {"Sigmoid", Unary<sigmoid>},
    {"Sin", Unary<sin>},
    {"Sinh", Unary<sinh>},
    {"Sqrt", Unary<sqrt>},
    {"Tan", Unary<tan>},
    {"Tanh", Unary<tanh>},
    {"Add Sum", Binary<add>},
    {"And", Binary<logical_and>},
    {"BitwiseAnd", Binary<bitwise_and>},
    {"BitwiseOr", Binary<bitwise_or>},
    {"BitwiseXor", Binary<bitwise_xor>},
    {"Div", Binary<Divide>},
    {"Equal", Binary<eq>},
    {"Greater", Binary<gt>},
    {"GreaterOrEqual", Binary<ge>},
    {"Less", Binary<lt>},
    {"LessOrEqual", Binary<le>},
    {"Max", Binary<maximum>},
    {"Min", Binary<minimum>},
    {"Mul", Binary<mul>},
    {"Or", Binary<logical_or>},
    {"Sub", Binary<sub>},
    {"Xor", Binary<logical_xor>},
    {"BitCast",
     [](const Call& c) -> Result {
       const DType dtype = c.dtype("to", c[0].dtype());
       const auto stored = [](DType type) { return type == DType::kBool ? DType::kUInt8 : type; };
       return to(bitcast(to(c[0], stored(c[0].dtype())), stored(dtype)), dtype);
     }},
    {"BitShift",
     [](const Call& c) -> Result {
       return c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? bitwise_left_shift(c[0], c[1])
                                                                 : bitwise_right_shift(c[0], c[1]);
     }},
    {"Cast CastLike", Cast},
    {"Celu", [](const Call& c) -> Result { return celu(c[0], c.real("alpha", 1)); }},
    {"Clip", Clip},
    {"Dropout", Dropout},
    {"Elu", [](const Call& c) -> Result { return elu(c[0], c.real("alpha", 1)); }},
    {"Erf", [](const Call& c) -> Result { return to(erf(c[0]), c[0].dtype()); }},
    {"GeGLU", Gated<GeluGate>},
    {"Gelu ms.Gelu",
     [](const Call& c) -> Result { return gelu(c[0], c.choice("approximate", {"none", "tanh"})); }},
    {"HardSigmoid",
     [](const Call& c) -> Result {
       const double alpha = c.real("alpha", 0.2f), beta = c.real("beta", 0.5);
       return alpha == 1.0f / 6 && beta == 0.5 ? hardsigmoid(c[0])
                                               : clamp(c[0] * alpha + beta, 0, 1);
     }},
    {"IsInf",
     [](const Call& c) -> Result {
       const Tensor x = ByteSize(c[0].dtype()) == 1 ? to(c[0], DType::kFloat32) : c[0];
       return (x == kInfinity && c.flag("detect_positive", true)) ||
              (x == -kInfinity && c.flag("detect_negative", true));
     }},
    {"LeakyRelu", [](const Call& c) -> Result { return leaky_relu(c[0], c.real("alpha", 0.01f)); }},
    {"Mean", [](const Call& c) -> Result { return Binary<add>(c)[0].tensor / c.values().size(); }},
    {"Mod",
     [](const Call& c) -> Result {
       return c.flag("fmod") ? Binary<fmod>(c) : Binary<remainder>(c);
     }},
    {"Pow", Power},
    {"PRelu", [](const Call& c) -> Result { return where(c[0] < 0, c[0] * c[1], c[0]); }},
    {"Round", [](const Call& c) -> Result { return round(c[0]); }},
    {"Selu",
     [](const Call& c) -> Result {
       return elu(c[0], c.real("alpha", 1.67326319217681884765625),
                  c.real("gamma", 1.05070102214813232421875));
     }},
    {"Shrink",
     [](const Call& c) -> Result {
       const double bias = c.real("bias", 0), lambda = c.real("lambd", 0.5);
       return to(where(c[0] < -lambda, c[0] + bias, where(c[0] > lambda, c[0] - bias, 0)),
                 c[0].dtype());
     }},
    {"Sign",
     [](const Call& c) -> Result {
       return IsFloating(c[0].dtype()) ? where(isnan(c[0]), c[0], sign(c[0])) : sign(c[0]);
     }},
    {"Softplus", [](const Call& c) -> Result { return softplus(c[0]); }},
    {"Softsign", [](const Call& c) -> Result { return c[0] / (abs(c[0]) + 1); }},
    {"SwiGLU", Gated<SwishGate>},
    {"Swish", [](const Call& c) -> Result { return SwishGate(c, c[0]); }},
    {"ThresholdedRelu",
     [](const Call& c) -> Result { return where(c[0] > c.real("alpha", 1), c[0], 0); }},
    {"Where", Where},
    {"ms.BiasGelu", [](const Call& c) -> Result { return gelu(Biased(c)); }},
    {"ms.FastGelu", [](const Call& c) -> Result { return gelu(Biased(c), "tanh"); }},
    {"ms.QuickGelu", [](const Call& c) -> Result { return Swish(c[0], c.real("alpha", 1.702f)); }},
};

}  // namespace

Tensor Convert(const Call& c, const Tensor& x, DType dtype) {
  const bool saturates = c.flag("saturate", true);
  const std::string_view rounding = c.choice("round_mode", {"up", "down", "nearest"});
  if (!IsFloating(dtype) || ByteSize(dtype) != 1 || x.dtype() == dtype) return to(x, dtype);
  const Tensor wide = to(x, x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32);
  if (dtype == DType::kFloat8E8M0FNU) {
    // Only powers of 2.
    const auto [mantissa, exponent] =
        frexp(saturates ? clamp(abs(wide), 0x1p-127, 0x1p127) : abs(wide));
    const Tensor goes_up =
        rounding == "up" ? mantissa > 0.5 : mantissa >= (rounding == "down" ? 1 : 0.75);
    return to(ldexp(ones_like(wide), exponent - 1 + goes_up) * (mantissa / mantissa), dtype);
  }
  const double most = internal::Limits(dtype).second.ToDouble();
  if (!saturates)
    return to(dtype == DType::kFloat8E4M3FN ? where(abs(wide) > 464, NAN, wide) : wide, dtype);
  const bool has_infinities_as_nan =
      c.version() < 24 && (dtype == DType::kFloat8E4M3FNUZ || dtype == DType::kFloat8E5M2FNUZ);
  const Tensor clamped = clamp(wide, -most, most);
  return to(has_infinities_as_nan ? where(isinf(wide), wide, clamped) : clamped, dtype);
}

}  // namespace isotrace::onnx
