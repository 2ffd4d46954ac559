#include "isotrace/formats/aten/call.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/error.h"

namespace isotrace::aten {
namespace {

using Kind = Argument::Kind;

std::string_view Describe(Kind kind) {
  switch (kind) {
    case Kind::kNone:
      return "None";
    case Kind::kValue:
      return "a tensor or a number";
    case Kind::kList:
      return "a list";
    case Kind::kString:
      return "a string";
    case Kind::kDType:
      return "a dtype";
    case Kind::kPlacement:
      break;
  }
  return "a device or a layout";
}

const Scalar& NumberOf(const Tensor& value, std::string_view name) {
  if (!value.defined()) Fail("the argument ", name, " holds None where a number belongs");
  if (!value.type().is_number()) {
    Refuse(absl::StrCat("a computed `", name, "`"), "make it a constant");
  }
  return value.type().number();
}

const SymInt& SizeOf(const Scalar& number, std::string_view name) {
  if (IsFloating(number.dtype())) {
    Fail("the argument ", name, " must be an integer, but is ", number.ToString());
  }
  return number.integer();
}

}  // namespace

Call::Call(std::vector<Argument> arguments, std::vector<Type> recorded)
    : arguments_(std::move(arguments)), recorded_(std::move(recorded)) {}

const Argument* Call::Find(std::string_view name) const {
  for (const Argument& argument : arguments_) {
    if (argument.name != name) continue;
    argument.read = true;
    return argument.kind == Kind::kNone ? nullptr : &argument;
  }
  return nullptr;
}

const Argument& Call::Get(std::string_view name, Kind kind) const {
  const Argument* argument = Find(name);
  if (argument == nullptr) Fail("the argument ", name, " is missing");
  if (argument->kind != kind && (kind != Kind::kList || argument->kind != Kind::kValue)) {
    Fail("the argument ", name, " must be ", Describe(kind), ", but is ", Describe(argument->kind));
  }
  return *argument;
}

std::vector<Scalar> Call::Numbers(std::string_view name) const {
  std::vector<Scalar> numbers;
  for (const Tensor& value : Get(name, Kind::kList).values) {
    numbers.push_back(NumberOf(value, name));
  }
  return numbers;
}

bool Call::has(std::string_view name) const {
  return std::ranges::any_of(arguments_, [&](const Argument& argument) {
    return argument.name == name && argument.kind != Kind::kNone;
  });
}

bool Call::computed(std::initializer_list<std::string_view> names) const {
  const auto varies = [](const Tensor& value) {
    return value.type().is_number() ? !value.type().number().is_constant() : value.defined();
  };
  return std::ranges::any_of(arguments_, [&](const Argument& argument) {
    return std::ranges::count(names, argument.name) > 0 &&
           std::ranges::any_of(argument.values, varies);
  });
}

Tensor Call::tensor(std::string_view name) const { return Get(name, Kind::kValue).values.at(0); }

Tensor Call::tensor(std::string_view name, const Scalar& otherwise) const {
  return has(name) ? tensor(name) : Tensor::Number(otherwise);
}

Tensor Call::optional_tensor(std::string_view name) const {
  return has(name) ? tensor(name) : Tensor();
}

std::vector<Tensor> Call::tensors(std::string_view name) const {
  return Get(name, Kind::kList).values;
}

Scalar Call::scalar(std::string_view name) const { return NumberOf(tensor(name), name); }

Scalar Call::scalar(std::string_view name, const Scalar& otherwise) const {
  return has(name) ? scalar(name) : otherwise;
}

std::optional<Scalar> Call::optional_scalar(std::string_view name) const {
  return has(name) ? std::optional(scalar(name)) : std::nullopt;
}

bool Call::boolean(std::string_view name) const { return integer(name) != 0; }

bool Call::boolean(std::string_view name, bool otherwise) const {
  return has(name) ? boolean(name) : otherwise;
}

int64_t Call::integer(std::string_view name) const { return size(name).value(); }

int64_t Call::integer(std::string_view name, int64_t otherwise) const {
  return has(name) ? integer(name) : otherwise;
}

std::optional<int64_t> Call::optional_integer(std::string_view name) const {
  return has(name) ? std::optional(integer(name)) : std::nullopt;
}

SymInt Call::size(std::string_view name) const { return SizeOf(scalar(name), name); }

SymInt Call::size(std::string_view name, const SymInt& otherwise) const {
  return has(name) ? size(name) : otherwise;
}

std::optional<SymInt> Call::optional_size(std::string_view name) const {
  return has(name) ? std::optional(size(name)) : std::nullopt;
}

double Call::real(std::string_view name) const { return scalar(name).ToDouble(); }

double Call::real(std::string_view name, double otherwise) const {
  return has(name) ? real(name) : otherwise;
}

std::optional<double> Call::optional_real(std::string_view name) const {
  return has(name) ? std::optional(real(name)) : std::nullopt;
}

Dims Call::dims(std::string_view name) const {
  Dims dims;
  for (const SymInt& size : shape(name)) dims.push_back(size.value());
  return dims;
}

Dims Call::dims(std::string_view name, const Dims& otherwise) const {
  return has(name) ? dims(name) : otherwise;
}

Shape Call::shape(std::string_view name) const {
  Shape shape;
  for (const Scalar& number : Numbers(name)) shape.push_back(SizeOf(number, name));
  return shape;
}

Shape Call::shape(std::string_view name, const Shape& otherwise) const {
  return has(name) ? shape(name) : otherwise;
}

std::vector<double> Call::reals(std::string_view name) const {
  std::vector<double> reals;
  if (!has(name)) return reals;
  for (const Scalar& number : Numbers(name)) reals.push_back(number.ToDouble());
  return reals;
}

bool Call::is_string(std::string_view name) const {
  return has(name) && Find(name)->kind == Kind::kString;
}

std::string Call::string(std::string_view name) const {
  return std::string(Get(name, Kind::kString).text);
}

std::string Call::string(std::string_view name, std::string_view otherwise) const {
  return has(name) ? string(name) : std::string(otherwise);
}

DType Call::dtype(std::string_view name) const { return Get(name, Kind::kDType).dtype; }

DType Call::dtype(std::string_view name, DType otherwise) const {
  return has(name) ? dtype(name) : otherwise;
}

std::optional<DType> Call::optional_dtype(std::string_view name) const {
  return has(name) ? std::optional(dtype(name)) : std::nullopt;
}

void Call::Ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) Find(name);
}

void Call::Overwrite(std::string_view name, Tensor value) const {
  Get(name, Kind::kValue).overwritten = std::move(value);
}

const Type& Call::recorded(size_t result) const {
  static const absl::NoDestructor<Type> kUnknown;
  return result < recorded_.size() ? recorded_[result] : *kUnknown;
}

void Call::CheckAllRead() const {
  for (const Argument& argument : arguments_) {
    if (argument.read || argument.kind == Kind::kNone || argument.kind == Kind::kPlacement ||
        argument.name == "pin_memory") {
      continue;
    }
    Refuse(absl::StrCat("the argument `", argument.name, "`"), "leave it at its default");
  }
}

void Refuse(std::string_view feature, std::string_view advice) {
  FailWith(absl::StatusCode::kUnimplemented, feature, advice.empty() ? "" : ": ", advice);
}

}  // namespace isotrace::aten
