// Primitives on complex tensors, as arithmetic on their parts. That gives their derivatives too.
#include <numbers>
#include <utility>
#include <vector>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/emulation.h"

namespace isotrace::internal {
namespace {

// A real operand has no imaginary part, and may be a number.
struct Parts {
  static Parts Of(const Tensor& x, DType dtype) {
    if (x.type().is_number()) return {x};
    return {to(real(x), dtype), IsComplex(x.dtype()) ? to(imag(x), dtype) : Tensor()};
  }

  Parts Whole(DType dtype) const {
    const Tensor first = to(re, dtype);
    return {first, im.defined() ? im : zeros_like(first)};
  }

  Tensor re, im;
};

using Z = const Parts&;

// Of anything that is linear in each of two operands.
template <typename Multiply>
Parts Bilinear(Z a, Z b, Multiply multiply) {
  const Tensor first = multiply(a.re, b.re);
  if (!a.im.defined()) return {first, multiply(a.re, b.im)};
  if (!b.im.defined()) return {first, multiply(a.im, b.re)};
  return {first - multiply(a.im, b.im), multiply(a.re, b.im) + multiply(a.im, b.re)};
}

Parts TimesComplex(Z a, Z b) { return Bilinear(a, b, mul); }

// Smith's method squares nothing, and so overflows no sooner than the result.
Parts Quotient(Z a, Z b) {
  if (!b.im.defined()) return {a.re / b.re, a.im / b.re};
  const Tensor is_steep = abs(b.im) > abs(b.re);
  const Tensor greater = where(is_steep, b.im, b.re), lesser = where(is_steep, b.re, b.im);
  const Tensor ratio = lesser / where(greater == 0, 1, greater), scale = greater + lesser * ratio;
  const Parts top = TimesComplex(a, {where(is_steep, ratio, 1), -where(is_steep, 1, ratio)});
  return {top.re / scale, top.im / scale};
}

Parts OneOver(Z z) { return Quotient({Tensor::Number(1)}, z); }

Tensor IsZero(Z z) { return z.re == 0 && z.im == 0; }

// It counts as flat at 0.
Tensor Abs(Z z) { return where(IsZero(z), 0, hypot(where(IsZero(z), 1, z.re), z.im)); }

Parts Sign(Z z) {
  const Tensor size = hypot(where(IsZero(z), 1, z.re), z.im);
  return {where(IsZero(z), 0, z.re / size), where(IsZero(z), 0, z.im / size)};
}

Parts Exp(Z z) {
  const Tensor size = exp(z.re);
  // On the real axis it stays real, even if it overflows.
  return {size * cos(z.im), where(z.im == 0 && isinf(size), 0, size) * sin(z.im)};
}

Parts Expm1(Z z) { return {expm1(z.re) * cos(z.im) - square(sin(z.im * 0.5)) * 2, Exp(z).im}; }

Parts Log(Z z) { return {log(hypot(z.re, z.im)), atan2(z.im, z.re)}; }

Parts Log1p(Z z) {
  const Tensor is_small = abs(z.re) < 0.5 && abs(z.im) < 0.5;
  const Tensor x = where(is_small, z.re, 0), y = where(is_small, z.im, 0);
  const Parts plain = Log({z.re + 1, z.im});
  return {where(is_small, log1p(x * (x + 2) + y * y) * 0.5, plain.re), plain.im};
}

Parts TimesReal(Z z, double factor) { return {z.re * factor, z.im * factor}; }

// The greater part comes from a sum, and the lesser from that, so nothing cancels.
Parts Sqrt(Z z) {
  const Tensor is_left = z.re < 0;
  const Tensor greater = sqrt(where(is_left, -z.re, z.re) * 0.5 + hypot(z.re, z.im) * 0.5);
  const Tensor lesser = z.im / where(greater == 0, 1, greater * 2);
  const Tensor side = to(where(signbit(z.im), -1, 1), z.re.dtype());
  return {where(is_left, lesser * side, greater), where(is_left, greater * side, lesser)};
}

Parts Tanh(Z z) {
  const Tensor t = tanh(z.re), s = tan(z.im), scale = square(t * s) + 1;
  const Tensor sech_squared = sigmoid(z.re * 2) * sigmoid(z.re * -2) * 4;
  return {t * (s * s + 1) / scale, s * sech_squared / scale};
}

// Only the exponential of the left half plane is taken, which cannot overflow.
Parts Sigmoid(Z z) {
  const Tensor is_left = z.re < 0;
  const Parts e = Exp({where(is_left, z.re, -z.re), where(is_left, z.im, -z.im)});
  return Quotient({where(is_left, e.re, 1), where(is_left, e.im, 0)}, {e.re + 1, e.im});
}

Parts Power(Z base, Z exponent) {
  if (IsNumber(exponent.re, 1)) return base;
  if (IsNumber(exponent.re, 2)) return TimesComplex(base, base);
  if (IsNumber(exponent.re, 0.5)) return Sqrt(base);
  if (IsNumber(exponent.re, -1)) return OneOver(base);
  // The exponential magnifies the rounding of its argument.
  const auto wide = [](Z z) {
    const Parts whole = z.Whole(DType::kFloat64);
    return Parts{whole.re, to(whole.im, DType::kFloat64)};
  };
  const Parts a = wide(base), b = wide(exponent);
  const Tensor vanishes = IsZero(a) && b.re > 0;
  const Parts y =
      Exp(TimesComplex(b, Log({where(IsZero(a) && (vanishes || IsZero(b)), 1, a.re), a.im})));
  return {where(vanishes, 0, y.re), where(vanishes, 0, y.im)};
}

Parts Recurrence(Z factors, Z terms, int64_t dim) {
  using List = std::vector<Tensor>;
  List rows = {factors.re, factors.im, terms.re, terms.im};
  for (Tensor& x : rows) x = movedim(x, dim, 0);
  const Tensor none = zeros(Splice(rows[0].shape(), 0, 1, {}), rows[0].dtype());
  // The first factor is not used, whatever it is.
  for (Tensor* x : {&rows[0], &rows[1]}) *x = where(PositionsAlong(*x, 0) == 0, 0, *x);
  const auto step = [](const List& last, const List& row) {
    const Parts kept = TimesComplex({row[0], row[1]}, {last[0], last[1]});
    const List next = {kept.re + row[2], kept.im + row[3]};
    return std::pair(next, next);
  };
  const List all = Scan(step, List{none, none}, rows).second;
  return {movedim(all[0], 0, dim), movedim(all[1], 0, dim)};
}

constexpr std::pair<const Op*, Parts (*)(Z)> kUnary[] = {
    {&prim::abs, [](Z z) -> Parts { return {Abs(z)}; }},
    {&prim::sign, Sign},
    {&prim::exp, Exp},
    {&prim::expm1, Expm1},
    {&prim::log, Log},
    {&prim::log1p, Log1p},
    {&prim::log2, [](Z z) { return TimesReal(Log(z), std::numbers::log2e); }},
    {&prim::log10, [](Z z) { return TimesReal(Log(z), std::numbers::log10e); }},
    {&prim::sqrt, Sqrt},
    {&prim::rsqrt, [](Z z) { return OneOver(Sqrt(z)); }},
    {&prim::sin, [](Z z) -> Parts { return {sin(z.re) * cosh(z.im), cos(z.re) * sinh(z.im)}; }},
    {&prim::cos, [](Z z) -> Parts { return {cos(z.re) * cosh(z.im), -sin(z.re) * sinh(z.im)}; }},
    {&prim::tanh, Tanh},
    {&prim::sigmoid, Sigmoid},
};

class Emulation {
 public:
  Emulation(const OpCall& call, const Type& result) : call_(call), op_(call.op) {
    const DType whole = IsComplex(result.dtype()) ? result.dtype() : ResultType(call.inputs);
    dtype_ = PromoteTypes(RealDType(whole), DType::kFloat32);
    for (size_t i = 0; i < call.inputs.size(); ++i)
      z_.push_back(IsSelector(call, i) ? Parts{call.inputs[i], call.inputs[i]}
                                       : Parts::Of(call.inputs[i], dtype_));
  }

  Parts Run(DType result) const {
    for (const auto& [op, function] : kUnary) {
      if (op == &op_) return function(z_[0]);
    }
    if (z_.empty()) {
      OpCall real = call_;
      real.attr("dtype") = dtype_;
      return {Dispatch(real)[0]};
    }
    if (op_ == prim::to && result != DType::kBool) return z_[0];
    if (op_ == prim::to || op_ == prim::nonzero_static ||
        op_.traits().pointwise == Promotion::kLogical)
      return {On([&](size_t i) { return !IsZero(z_[i].Whole(dtype_)); })};
    if (op_ == prim::mul) return TimesComplex(z_[0], z_[1]);
    if (op_ == prim::div) return Quotient(z_[0], z_[1]);
    if (op_ == prim::pow) return Power(z_[0], z_[1]);
    if (op_ == prim::linear_recurrence)
      return Recurrence(z_[0], z_[1], call_.attr("dim").integer());
    if (op_ == prim::scatter_combine) return ScatteredProduct();
    if (op_ == prim::matmul || op_.FindAttr("groups")) {
      return Bilinear(z_[0], z_[1], [&](const Tensor& a, const Tensor& b) {
        return Dispatch(call_.With({a, b}))[0];
      });
    }
    const Parts both = Linear();
    if (op_ == prim::eq) return {both.re && both.im};
    return op_ == prim::ne ? Parts{both.re || both.im} : both;
  }

 private:
  // The call on other operands.
  template <typename Make>
  Tensor On(Make make) const {
    Tensors inputs;
    for (size_t i = 0; i < z_.size(); ++i) inputs.push_back(make(i));
    return Dispatch(call_.With(std::move(inputs)))[0];
  }

  // For an op that treats the two parts alike and apart.
  Parts Linear() const {
    const Tensor first = On([&](size_t i) { return z_[i].re; });
    // Adding 0 would lose the sign of a zero, which chooses the side of a branch cut.
    if (op_ == prim::add || op_ == prim::sub) {
      if (!z_[1].im.defined()) return {first, z_[0].im};
      if (!z_[0].im.defined()) return {first, op_ == prim::add ? z_[1].im : -z_[1].im};
    }
    return {first,
            On([&](size_t i) { return z_[i].im.defined() ? z_[i].im : z_[i].Whole(dtype_).im; })};
  }

  // Lengths multiply, and angles add.
  Parts ScatteredProduct() const {
    const Tensor size = On([&](size_t i) { return i == 1 ? z_[i].re : Abs(z_[i]); });
    const Tensor angle = Apply(prim::scatter_add, atan2(z_[0].im, z_[0].re), call_.attr("dim"),
                               z_[1].re, atan2(z_[2].im, z_[2].re));
    return {size * cos(angle), size * sin(angle)};
  }

  const OpCall& call_;
  const Op& op_;
  DType dtype_;  // Of the arithmetic.
  std::vector<Parts> z_;
};

}  // namespace

Tensor EmulateComplex(const OpCall& call, const Type& result) {
  const DType dtype = RealDType(result.dtype());
  const Parts z = Emulation(call, result).Run(result.dtype());
  if (dtype == result.dtype()) return to(z.re, dtype);
  const Parts whole = z.Whole(dtype);
  return complex(whole.re, to(whole.im, dtype));
}

}  // namespace isotrace::internal
