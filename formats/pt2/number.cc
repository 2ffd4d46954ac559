#include "isotrace/formats/pt2/number.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::pt2 {
namespace {

using Ratio = Number::Ratio;
using Exact = std::optional<Number>;
using Integers = const Shape&;
using Ratios = const std::vector<Ratio>&;
using Floats = const std::vector<Tensor>&;

// 1 if `x` is not negative, and otherwise 0.
SymInt Step(const SymInt& x) { return sym_min(sym_max(x + 1, 0), 1); }

Exact Power(const SymInt& base, const SymInt& exponent) {
  if (!exponent.is_constant() || exponent < 0 || exponent > 62) return std::nullopt;
  SymInt result = 1;
  for (int64_t i = 0; i < exponent.value(); ++i) result *= base;
  return result;
}

SymInt Floor(const Ratio& x) { return x.numerator / x.denominator; }

// To the even neighbour on a tie.
SymInt Round(const Ratio& x) {
  const Ratio shifted = {2 * x.numerator + x.denominator, 2 * x.denominator};
  const SymInt up = Floor(shifted);
  return up - Step(-(shifted.numerator % shifted.denominator)) * (up % 2);
}

// It has the sign of x[0] - x[1].
SymInt Gap(Ratios x) {
  return x[0].numerator * x[1].denominator - x[1].numerator * x[0].denominator;
}

// Arithmetic on a quotient that was rounded would round twice, so it needs powers of two.
Exact IfUnrounded(Ratios operands, const SymInt& numerator, const SymInt& denominator) {
  const auto unrounded = [](const Ratio& x) {
    return x.denominator.is_constant() && std::has_single_bit<uint64_t>(x.denominator.value());
  };
  if (!std::ranges::all_of(operands, unrounded) || !IsKnown(denominator > 0)) return std::nullopt;
  return Ratio{numerator, denominator};
}

Tensor ToInteger(const Tensor& x) { return to(x, DType::kInt64); }

// Each way is null if it does not apply, and they are tried in this order.
struct Operator {
  std::string_view name;
  size_t arity;
  Exact (*on_integers)(Integers);
  Exact (*on_ratios)(Ratios);
  Tensor (*on_floats)(Floats);
  bool keeps_integers = false;  // Then on_floats computes on integer tensors too.
};

constexpr Operator kOperators[] = {
    {"add", 2, [](Integers x) -> Exact { return x[0] + x[1]; },
     [](Ratios x) {
       return IfUnrounded(x, Gap({x[0], {-x[1].numerator, x[1].denominator}}),
                          x[0].denominator * x[1].denominator);
     },
     [](Floats x) { return x[0] + x[1]; }},
    {"sub", 2, [](Integers x) -> Exact { return x[0] - x[1]; },
     [](Ratios x) { return IfUnrounded(x, Gap(x), x[0].denominator * x[1].denominator); },
     [](Floats x) { return x[0] - x[1]; }},
    {"mul", 2, [](Integers x) -> Exact { return x[0] * x[1]; },
     [](Ratios x) {
       return IfUnrounded(x, x[0].numerator * x[1].numerator, x[0].denominator * x[1].denominator);
     },
     [](Floats x) { return x[0] * x[1]; }},
    {"truediv", 2, nullptr,
     [](Ratios x) {
       return IfUnrounded(x, x[0].numerator * x[1].denominator, x[0].denominator * x[1].numerator);
     },
     [](Floats x) { return x[0] / x[1]; }},
    {"floordiv", 2, [](Integers x) -> Exact { return x[0] / x[1]; }, nullptr,
     [](Floats x) { return floor_divide(x[0], x[1]); }},
    {"mod", 2, [](Integers x) -> Exact { return x[0] % x[1]; }, nullptr,
     [](Floats x) { return x[0] % x[1]; }},
    {"pow", 2, [](Integers x) { return Power(x[0], x[1]); }, nullptr,
     [](Floats x) { return pow(x[0], x[1]); }, true},
    {"min", 2, [](Integers x) -> Exact { return sym_min(x[0], x[1]); }, nullptr,
     [](Floats x) { return minimum(x[0], x[1]); }},
    {"max", 2, [](Integers x) -> Exact { return sym_max(x[0], x[1]); }, nullptr,
     [](Floats x) { return maximum(x[0], x[1]); }},
    {"neg", 1, [](Integers x) -> Exact { return -x[0]; },
     [](Ratios x) -> Exact { return Ratio{-x[0].numerator, x[0].denominator}; },
     [](Floats x) { return -x[0]; }},
    {"pos", 1, [](Integers x) -> Exact { return x[0]; }, [](Ratios x) -> Exact { return x[0]; },
     [](Floats x) { return x[0]; }},
    {"abs", 1, [](Integers x) -> Exact { return sym_max(x[0], -x[0]); }, nullptr,
     [](Floats x) { return abs(x[0]); }},
    {"float", 1, nullptr, [](Ratios x) -> Exact { return x[0]; }, [](Floats x) { return x[0]; }},
    {"sqrt", 1, nullptr, nullptr, [](Floats x) { return sqrt(x[0]); }},
    {"floor", 1, nullptr, [](Ratios x) -> Exact { return Floor(x[0]); },
     [](Floats x) { return ToInteger(floor(x[0])); }},
    {"ceil", 1, nullptr,
     [](Ratios x) -> Exact { return -Floor({-x[0].numerator, x[0].denominator}); },
     [](Floats x) { return ToInteger(ceil(x[0])); }},
    {"trunc", 1, nullptr,
     [](Ratios x) -> Exact {
       return sym_max(x[0].numerator, 0) / x[0].denominator -
              sym_max(-x[0].numerator, 0) / x[0].denominator;
     },
     [](Floats x) { return ToInteger(x[0]); }},
    {"round", 1, nullptr, [](Ratios x) -> Exact { return Round(x[0]); },
     [](Floats x) {
       const Tensor down = floor(x[0]), rest = x[0] - down;
       return ToInteger(down + (rest > 0.5 || (rest == 0.5 && down % 2 == 1)));
     }},
    {"eq", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) == 0; },
     [](Floats x) { return x[0] == x[1]; }},
    {"ne", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) != 0; },
     [](Floats x) { return x[0] != x[1]; }},
    {"lt", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) < 0; },
     [](Floats x) { return x[0] < x[1]; }},
    {"le", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) <= 0; },
     [](Floats x) { return x[0] <= x[1]; }},
    {"gt", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) > 0; },
     [](Floats x) { return x[0] > x[1]; }},
    {"ge", 2, nullptr, [](Ratios x) -> Exact { return Gap(x) >= 0; },
     [](Floats x) { return x[0] >= x[1]; }},
    {"ite", 3, [](Integers x) -> Exact { return x[2] + x[0] * (x[1] - x[2]); }, nullptr,
     [](Floats x) { return where(x[0] != 0, x[1], x[2]); }},
    // These two take bools only, and the next three are written in terms of others: see below.
    {"and", 2, [](Integers x) -> Exact { return x[0] + x[1] >= 2; }},
    {"or", 2, [](Integers x) -> Exact { return x[0] + x[1] >= 1; }},
    {"not", 1},
    {"lshift", 2},
    {"rshift", 2},
};

const Operator* OperatorNamed(std::string_view name) {
  const Operator* found = std::ranges::find(kOperators, name, &Operator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

const Operator& Get(std::string_view name, size_t arity) {
  const Operator* op = OperatorNamed(name);
  if (op == nullptr || op->arity != arity) {
    FailWith(absl::StatusCode::kUnimplemented, "the function ", formats::Printable(name), " of ",
             arity, " numbers: compute it on a tensor");
  }
  return *op;
}

bool IsShift(std::string_view name) { return name == "lshift" || name == "rshift"; }
std::string_view ShiftAsArithmetic(std::string_view name) {
  return name == "lshift" ? "mul" : "floordiv";
}

}  // namespace

Number Number::Read(const Tensor& tensor) {
  const Type& type = tensor.type();
  if (type.is_number() && IsFloating(type.dtype())) return Number(type.number().ToDouble());
  if (IsInexact(type.dtype())) {
    Number number(0.0);
    number.value_ = to(type.rank() == 0 ? tensor : reshape(tensor, {}),
                       IsComplex(type.dtype()) ? DType::kComplex128 : DType::kFloat64);
    return number;
  }
  const bool is_bool = type.dtype() == DType::kBool;
  const SymInt value = type.is_number() ? type.number().integer()
                                        : item(tensor, is_bool ? Range{0, 1} : Range::All());
  return is_bool ? Number(value >= 1) : Number(value);
}

SymInt Number::integer() const {
  if (is_float()) Fail("a float stands where an integer belongs");
  if (is_integer()) return std::get<SymInt>(value_);
  const auto& condition = std::get<SymBool>(value_);
  const SymInt& x = condition.expression();
  if (condition.relation() == SymBool::Relation::kAtLeast) return Step(x);
  const SymInt equal = sym_min(Step(x), Step(-x));
  return condition.relation() == SymBool::Relation::kEqual ? equal : 1 - equal;
}

SymBool Number::truth() const {
  return std::get<SymBool>(is_bool() ? value_ : ApplyOperator("ne", {*this, SymInt()}).value_);
}

std::optional<Ratio> Number::ratio() const {
  if (!is_float()) return Ratio{integer(), 1};
  if (const auto* ratio = std::get_if<Ratio>(&value_)) return *ratio;
  const auto* constant = std::get_if<double>(&value_);
  // These bounds keep a product with a size within the 53 bits of a double.
  constexpr int64_t kLimit = 1 << 24;
  for (int64_t scale = 1; constant != nullptr && scale < kLimit; scale *= 2) {
    const double scaled = *constant * static_cast<double>(scale);
    if (std::abs(scaled) < kLimit && scaled == std::floor(scaled)) {
      return Ratio{static_cast<int64_t>(scaled), scale};
    }
  }
  return std::nullopt;
}

Tensor Number::ToOperand() const {
  if (is_integer()) return Tensor::Number(integer());
  if (is_bool()) return Predicate(std::get<SymBool>(value_)).value();
  if (const auto* constant = std::get_if<double>(&value_)) return Tensor::Number(*constant);
  if (const auto* tensor = std::get_if<Tensor>(&value_)) return *tensor;
  const auto& [numerator, denominator] = std::get<Ratio>(value_);
  if (numerator.is_constant() && denominator.is_constant()) {
    return Tensor::Number(Scalar(numerator).ToDouble() / Scalar(denominator).ToDouble());
  }
  const Tensor top = full({}, numerator, DType::kFloat64);
  return denominator.Is(1) ? top : top / denominator;
}

Tensor Number::ToTensor() const {
  const Tensor operand = ToOperand();
  return operand.type().is_number() ? full({}, operand.type().number(), operand.dtype()) : operand;
}

bool IsOperator(std::string_view name) { return OperatorNamed(name) != nullptr; }

std::optional<Number> ApplyExactly(std::string_view name, absl::Span<const Number> operands) {
  const Operator& op = Get(name, operands.size());
  if (name == "not") return !operands[0].truth();
  if (IsShift(name)) {
    const Exact factor = Power(2, operands[1].integer());
    return factor ? ApplyExactly(ShiftAsArithmetic(name), {operands[0], *factor}) : std::nullopt;
  }
  if (op.on_floats == nullptr && !std::ranges::all_of(operands, &Number::is_bool)) {
    FailWith(absl::StatusCode::kUnimplemented, "bitwise `", name,
             "` of sizes: use arithmetic, or compute it on a tensor");
  }
  if (op.on_integers != nullptr && std::ranges::none_of(operands, &Number::is_float)) {
    Shape integers;
    for (const Number& operand : operands) integers.push_back(operand.integer());
    return op.on_integers(integers);
  }
  std::vector<Ratio> ratios;
  for (const Number& operand : operands) {
    std::optional<Ratio> ratio = operand.ratio();
    if (!ratio || op.on_ratios == nullptr) return std::nullopt;
    ratios.push_back(*std::move(ratio));
  }
  return op.on_ratios(ratios);
}

Number ApplyOperator(std::string_view name, absl::Span<const Number> operands) {
  if (Exact result = ApplyExactly(name, operands)) return *std::move(result);
  if (IsShift(name)) {
    return ApplyOperator(ShiftAsArithmetic(name),
                         {operands[0], ApplyOperator("pow", {SymInt(2), operands[1]})});
  }
  const Operator& op = Get(name, operands.size());
  const bool integers = op.keeps_integers && std::ranges::none_of(operands, &Number::is_float) &&
                        IsKnown(operands.back().integer() >= 0);
  std::vector<Tensor> tensors;
  for (const Number& operand : operands) {
    tensors.push_back(to(operand.ToTensor(), integers ? DType::kInt64 : DType::kFloat64));
  }
  return Number::Read(op.on_floats(tensors));
}

}  // namespace isotrace::pt2
