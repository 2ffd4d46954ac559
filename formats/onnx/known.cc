#include "isotrace/formats/onnx/known.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <utility>

#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/decompositions.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::onnx {
namespace {

using Maybe = std::optional<Element>;

// Sizes are integers, and floats are only ever a few scales. Anything larger is data.
bool IsSmall(const Type& type) {
  if (!type.is_tensor()) return type.is_number();
  const DType dtype = type.dtype();
  if (!type.is_static() || dtype > DType::kFloat64 || type.rank() > 8) return false;
  return std::ranges::all_of(type.shape(),
                             [](const SymInt& size) { return size.value() <= 128; }) &&
         type.numel().value() <= (IsFloating(dtype) ? 16 : 128);
}

Element FromScalar(const Scalar& value) {
  return IsFloating(value.dtype()) ? Element{.real = value.ToDouble()} : Element{value.integer()};
}

// Nothing for a double that is no small multiple of 1/1024, whose rounding would matter.
Maybe AsRatio(const Element& x) {
  if (!x.real) return x;
  const double scaled = *x.real * 1024;
  if (!(std::abs(scaled) < 1e9) || scaled != std::floor(scaled)) return std::nullopt;
  const int64_t common = std::gcd(static_cast<int64_t>(scaled), 1024);
  return Element{static_cast<int64_t>(scaled) / common, 1024 / common};
}

// 1 if `x` is at least 0, and otherwise 0.
SymInt IsNotNegative(const SymInt& x) {
  return IsKnown(x >= 0) ? 1 : IsKnown(x < 0) ? 0 : sym_min(sym_max(x + 1, 0), 1);
}

SymInt IsZero(const SymInt& x) {
  return IsKnown(x == 0) ? 1 : IsKnown(x != 0) ? 0 : 1 - sym_min(sym_max(x, -x), 1);
}

SymInt Truncated(const SymInt& a, const SymInt& b) {
  return IsKnown(a >= 0) ? a / b : sym_max(a, 0) / b - sym_max(-a, 0) / b;
}

// The operands are a / d and b / d.
Maybe OnRatios(std::string_view op, const SymInt& a, const SymInt& b, int64_t d) {
  if (op == "add") return Element{a + b, d};
  if (op == "sub") return Element{a - b, d};
  if (op == "mul") return Element{a * b, (SymInt(d) * d).value()};
  if (op == "maximum") return Element{sym_max(a, b), d};
  if (op == "minimum") return Element{sym_min(a, b), d};
  if (op == "eq" || op == "ne") return Element{op == "eq" ? IsZero(a - b) : 1 - IsZero(a - b)};
  if (op == "ge" || op == "le") return Element{IsNotNegative(op == "ge" ? a - b : b - a)};
  if (op == "gt" || op == "lt") return Element{IsNotNegative((op == "gt" ? a - b : b - a) - 1)};
  if (op == "logical_and") return Element{(1 - IsZero(a)) * (1 - IsZero(b))};
  if (op == "logical_or") return Element{1 - IsZero(a) * IsZero(b)};
  if (op == "neg") return Element{-a, d};
  if (op == "abs") return Element{sym_max(a, -a), d};
  if (op == "floor") return Element{a / d};
  if (op == "ceil") return Element{(a + d - 1) / d};
  if (op == "logical_not") return Element{IsZero(a)};
  if (op == "div") return b.is_constant() && b.value() > 0 ? Maybe({a, b.value()}) : std::nullopt;
  if (op != "floor_divide" && op != "trunc_divide" && op != "remainder") return std::nullopt;
  // A run would divide by zero too, so this costs no case.
  if (b.range().min < 0 || !Expect(b > 0)) return std::nullopt;
  return op == "remainder" ? Element{a % b, d}
                           : Element{op == "floor_divide" ? a / b : Truncated(a, b)};
}

std::optional<double> OnReals(std::string_view op, double a, double b) {
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul") return a * b;
  if (op == "div") return a / b;
  if (op == "pow") return std::pow(a, b);
  if (op == "sqrt") return std::sqrt(a);
  if (op == "neg") return -a;
  if (op == "floor") return std::floor(a);
  if (op == "ceil") return std::ceil(a);
  return std::nullopt;
}

// As an element of `dtype`, or nothing where a run would round or wrap in a way that this does not.
Maybe Converted(const Maybe& x, DType dtype) {
  if (!x) return x;
  if (IsFloating(dtype)) {
    if (!x->is_constant()) return dtype >= DType::kFloat32 ? x : std::nullopt;
    // Both kinds of half hold these.
    const bool is_plain =
        std::abs(x->ToDouble()) <= 256 && x->ToDouble() == std::floor(x->ToDouble());
    if (dtype < DType::kFloat32 && !is_plain) return std::nullopt;
    const double value =
        dtype == DType::kFloat64 ? x->ToDouble() : static_cast<float>(x->ToDouble());
    return Element{.real = value};
  }
  if (x->real && dtype == DType::kBool) return Element{*x->real != 0 ? 1 : 0};
  if (x->real && !(std::abs(*x->real) < 1e15)) return std::nullopt;
  if (dtype == DType::kBool) return Element{1 - IsZero(x->numerator)};
  const SymInt value = x->real               ? static_cast<int64_t>(*x->real)
                       : x->denominator == 1 ? x->numerator
                                             : Truncated(x->numerator, x->denominator);
  // No size comes near the end of i32.
  const int64_t most = dtype == DType::kInt64   ? INT64_MAX
                       : dtype == DType::kInt32 ? INT32_MAX
                                                : 127;
  const bool fits =
      value.is_constant()
          ? value.value() <= most && value.value() >= (dtype == DType::kUInt8 ? 0 : -most - 1)
          : most > 127;
  return fits ? Maybe(Element{value}) : std::nullopt;
}

Maybe Pointwise(std::string_view op, const Elements& operands) {
  if (op == "where" && operands[0] && operands[0]->is_constant())
    return operands[operands[0]->ToDouble() != 0 ? 1 : 2];
  if (!std::ranges::all_of(operands, &Maybe::has_value)) return std::nullopt;
  if (op == "to" || op == "detach") return operands[0];
  const Element &x = *operands[op == "where" ? 1 : 0], &y = *operands.back();
  if ((x.real || y.real) && x.is_constant() && y.is_constant() && op != "where") {
    if (const std::optional<double> value = OnReals(op, x.ToDouble(), y.ToDouble()))
      return Element{.real = value};
  }
  const Maybe a = AsRatio(x), b = AsRatio(y);
  if (!a || !b) return std::nullopt;
  const int64_t d = a->denominator == b->denominator
                        ? a->denominator
                        : (SymInt(a->denominator) * b->denominator).value();
  const SymInt left = a->numerator * (d / a->denominator),
               right = b->numerator * (d / b->denominator);
  return op == "where" ? Element{right + operands[0]->numerator * (left - right), d}
                       : OnRatios(op, left, right, d);
}

// Works out the elements of one call's result, from those of its operands.
class Evaluator {
 public:
  Evaluator(const OpCall& call, std::vector<Elements> operands, const Type& result)
      : call_(call), op_(call.name()), operands_(std::move(operands)), result_(result) {}

  // `index` has the coordinates of the element, and `flat` its place.
  Maybe At(Dims index, int64_t flat) const {
    if (op_ == "full") return FromScalar(call_.attr("fill_value").scalar());
    if (op_ == "arange") return Element{flat};
    if (op_ == "reshape") return operands_[0][flat];
    if (op_ == "expand") return Read(0, index);
    if (call_.op.traits().reduction) return Reduced();
    if (call_.op.is_pointwise() || op_ == "trunc_divide") {
      Elements values;
      for (size_t i = 0; i < operands_.size(); ++i) values.push_back(Read(i, index));
      return Pointwise(op_, values);
    }
    if (op_ == "permute") {
      Dims source(index.size());
      for (size_t i = 0; i < index.size(); ++i)
        source[Wrapped(call_.attr("dims").dims()[i])] = index[i];
      return Read(0, source);
    }
    if (op_ == "flip") {
      for (const int64_t dim : index.empty() ? Dims() : call_.attr("dims").dims())
        index[Wrapped(dim)] = Size(0, dim) - 1 - index[Wrapped(dim)];
      return Read(0, index);
    }
    return op_ == "slice" || op_ == "cat" || op_ == "index_select" || op_ == "gather"
               ? AlongDim(std::move(index))
               : std::nullopt;
  }

 private:
  int64_t Wrapped(int64_t dim) const { return WrapDim(dim, call_.inputs[0].dim()); }
  int64_t Size(size_t operand, int64_t dim) const {
    return call_.inputs[operand].size(dim).value();
  }

  // With broadcasting.
  Maybe Read(size_t operand, const Dims& index) const {
    const int64_t rank = call_.inputs[operand].dim();
    int64_t place = 0;
    for (int64_t dim = 0; dim < rank; ++dim)
      place = place * Size(operand, dim) +
              (Size(operand, dim) == 1 ? 0 : index[index.size() - rank + dim]);
    return operands_[operand].at(place);
  }

  Maybe AlongDim(Dims index) const {
    const int64_t dim = Wrapped(call_.attr("dim").integer());
    if (op_ == "cat") {
      size_t part = 0;
      while (index[dim] >= Size(part, dim)) index[dim] -= Size(part++, dim);
      return Read(part, index);
    }
    Maybe position;
    if (op_ == "slice") {
      const int64_t step = call_.attr("step").integer();
      position = {SliceBounds(Size(0, dim), call_.attr("start"), call_.attr("end"), step).start +
                  index[dim] * step};
    } else {
      position = op_ == "gather" ? Read(1, index) : operands_[1][index[dim]];
    }
    if (!position || !position->is_constant()) return std::nullopt;
    index[dim] = position->numerator.value();
    return index[dim] >= 0 && index[dim] < Size(0, dim) ? Read(0, index) : std::nullopt;
  }

  // Only of everything.
  Maybe Reduced() const {
    const std::string_view step = op_ == "sum"    ? "add"
                                  : op_ == "prod" ? "mul"
                                  : op_ == "amax" ? "maximum"
                                  : op_ == "amin" ? "minimum"
                                                  : "";
    if (step.empty() || !result_.numel().Is(1)) return std::nullopt;
    if (operands_[0].empty()) return Element{op_ == "prod" ? 1 : 0};
    Maybe total = operands_[0][0];
    for (size_t i = 1; i < operands_[0].size(); ++i)
      total = Pointwise(step, {total, operands_[0][i]});
    return total;
  }

  const OpCall& call_;
  std::string_view op_;
  std::vector<Elements> operands_;
  const Type& result_;
};

}  // namespace

bool Known::HasAny(const Tensor& x) const {
  return IsSmall(x.type()) && (x.type().is_number() || x.handle() == nullptr ||
                               entries_.contains(&x.type()) || x.numel().Is(0));
}

bool Known::IsFromWeights(const Tensor& x) const {
  const auto found = entries_.find(&x.type());
  return found != entries_.end() && found->second.from_weights;
}

Elements Known::ElementsOf(const Tensor& x) const {
  if (x.type().is_number()) return {FromScalar(x.type().number())};
  if (!x.numel().is_constant()) Fail("expected a list of a fixed length, not ", x.type());
  limits::kPieces.Check(x.numel().value());
  if (const auto found = entries_.find(&x.type()); found != entries_.end())
    return found->second.elements;
  Elements elements(x.numel().value());
  for (size_t i = 0;
       i < elements.size() && x.handle() == nullptr && x.has_data() && !IsComplex(x.dtype()); ++i)
    elements[i] = FromScalar(x.ElementAt(static_cast<int64_t>(i)));
  return elements;
}

void Known::Note(const Tensor& handle, const Tensor& data) {
  if (IsSmall(data.type()) ||
      (data.dim() == 1 && data.dtype() == DType::kInt64 && data.numel().value() <= 4096))
    entries_[&handle.type()] = {handle, ElementsOf(data), IsFloating(data.dtype())};
}

Known::Shift Known::ShiftOf(const Tensor& x) const {
  const auto found = shifts_.find(&x.type());
  return found == shifts_.end() ? Shift{x, x} : found->second;
}

void Known::NoteShift(const OpCall& call, const Tensor& result) {
  const std::optional<Dims> step = call.inputs.size() == 1 ? Dims{0} : FindIntegers(call.inputs[1]);
  if (!step || step->front() < -128 || step->front() > 128) return;
  const Shift source = ShiftOf(call.inputs[0]);
  shifts_[&result.type()] = {result, source.base, source.amount + step->front()};
}

bool Known::AreNeighbours(const Tensor& first, const Tensor& second) const {
  return ShiftOf(first).base.Is(ShiftOf(second).base) &&
         ShiftOf(second).amount - ShiftOf(first).amount == 1;
}

Tensors Known::Handle(const OpCall& call) {
  const auto is_integer = [](const Tensor& x) {
    return x.dtype() == DType::kInt64 && x.numel().Is(1);
  };
  if ((call.name() == "add" || call.name() == "reshape") &&
      std::ranges::all_of(call.inputs, is_integer) && !HasAny(call.inputs[0])) {
    Tensors results = Dispatch(call);
    NoteShift(call, results[0]);
    return results;
  }
  const auto has_any = [&](const Tensor& x) { return !x.defined() || HasAny(x); };
  const auto is_small = [](const Tensor& x) { return !x.defined() || IsSmall(x.type()); };
  const auto is_graph = [](const Attr& attr) { return attr.is_graph(); };
  if (call.op.draws() || std::ranges::any_of(call.attrs, is_graph) ||
      !std::ranges::all_of(call.inputs, is_small) ||
      (!call.inputs.empty() && std::ranges::none_of(call.inputs, has_any)))
    return Dispatch(call);
  // Its definition would hide that it divides sizes.
  if (call.op.is_composite() && call.name() != "trunc_divide") {
    if (!std::ranges::all_of(call.inputs, has_any)) return Dispatch(call);
    static const auto* const all = new Decompositions(Decompositions::All());
    const ModeScope again(*this);
    return (*all->Find(call.op))(call);
  }
  Tensors results = Dispatch(call);
  if (results.size() != 1 || !results[0].type().is_tensor() || !IsSmall(results[0].type()))
    return results;

  const Type& type = results[0].type();
  std::vector<Elements> operands;
  for (const Tensor& input : call.inputs)
    operands.push_back(input.defined() ? ElementsOf(input) : Elements(1));
  const Evaluator evaluator(call, std::move(operands), type);
  Elements elements(type.numel().value());
  Dims index(type.rank(), 0);
  for (int64_t flat = 0; flat < std::ssize(elements); ++flat) {
    // Arithmetic that overflows leaves an element unknown.
    elements[flat] = Catch([&] {
                       return Converted(evaluator.At(index, flat), type.dtype());
                     }).value_or(std::nullopt);
    for (int64_t dim = type.rank() - 1; dim >= 0 && ++index[dim] == type.size(dim).value(); --dim)
      index[dim] = 0;
  }
  if (std::ranges::any_of(elements, &Maybe::has_value))
    entries_[&type] = {
        results[0], std::move(elements),
        std::ranges::any_of(call.inputs, [&](const Tensor& x) { return IsFromWeights(x); })};
  return results;
}

std::optional<Shape> Known::FindSizes(const Tensor& x) const {
  if (!x.type().is_static() ||
      (!HasAny(x) && x.handle() != nullptr && !entries_.contains(&x.type())))
    return std::nullopt;
  Shape sizes;
  for (const Maybe& element : ElementsOf(x)) {
    if (!element || element->real || element->denominator != 1) return std::nullopt;
    sizes.push_back(element->numerator);
  }
  return sizes;
}

std::optional<Dims> Known::FindIntegers(const Tensor& x) const {
  const std::optional<Shape> sizes = FindSizes(x);
  if (!sizes || !std::ranges::all_of(*sizes, &SymInt::is_constant)) return std::nullopt;
  return Attr(*sizes).dims();
}

std::optional<std::vector<double>> Known::FindReals(const Tensor& x) const {
  if (!HasAny(x)) return std::nullopt;
  std::vector<double> reals;
  for (const Maybe& element : ElementsOf(x)) {
    if (!element || !element->is_constant()) return std::nullopt;
    reals.push_back(element->ToDouble());
  }
  return reals;
}

std::optional<Scalar> Known::FindNumber(const Tensor& x) const {
  if (!x.numel().Is(1) || !HasAny(x) || IsFromWeights(x)) return std::nullopt;
  const Maybe element = ElementsOf(x)[0];
  if (!element || (IsFloating(x.dtype()) && !element->is_constant())) return std::nullopt;
  if (x.dtype() == DType::kBool)
    return element->is_constant() ? std::optional<Scalar>(element->ToDouble() != 0) : std::nullopt;
  return IsFloating(x.dtype()) ? Scalar(element->ToDouble()) : Scalar(element->numerator);
}

Shape Known::Sizes(const Tensor& x, Range range) {
  if (IsFloating(x.dtype()) || IsComplex(x.dtype())) Fail("expected integers, not ", x.type());
  Shape sizes;
  for (const Maybe& element : ElementsOf(x)) {
    sizes.push_back(element ? element->numerator
                            : item(select(reshape(x, {-1}), 0, sizes.size()), range));
  }
  return sizes;
}

}  // namespace isotrace::onnx
