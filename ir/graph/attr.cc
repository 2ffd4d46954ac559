#include "isotrace/ir/attr.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

template <typename T>
const T& Get(const Attr::Value& value, const char* kind) {
  const T* held = std::get_if<T>(&value);
  if (held == nullptr) Fail("the attribute is not ", kind);
  return *held;
}

}  // namespace

const Scalar& Attr::scalar() const { return Get<Scalar>(value_, "a number"); }
const Shape& Attr::shape() const { return Get<Shape>(value_, "a list"); }
DType Attr::dtype() const { return Get<DType>(value_, "a dtype"); }
const std::string& Attr::string() const { return Get<std::string>(value_, "a string"); }

const std::shared_ptr<const Graph>& Attr::graph() const {
  return Get<std::shared_ptr<const Graph>>(value_, "a graph");
}

Dims Attr::dims() const {
  Dims dims;
  for (const SymInt& dim : shape()) dims.push_back(dim.value());
  return dims;
}

bool Attr::is_static() const {
  bool constant = true;
  ForEachSize([&](const SymInt& size) { constant = constant && size.is_constant(); });
  return constant;
}

void Attr::ForEachSize(absl::FunctionRef<void(const SymInt&)> visit) const {
  if (const auto* number = std::get_if<Scalar>(&value_)) {
    if (number->dtype() == DType::kInt64) visit(number->integer());
  } else if (const auto* list = std::get_if<Shape>(&value_)) {
    for (const SymInt& size : *list) visit(size);
  }
}

Attr Attr::Substitute(SymbolLookup lookup) const {
  Attr result = *this;
  if (auto* number = std::get_if<Scalar>(&result.value_)) {
    *number = number->Substitute(lookup);
  } else if (auto* list = std::get_if<Shape>(&result.value_)) {
    for (SymInt& size : *list) size = size.Substitute(lookup);
  }
  return result;
}

bool Attr::Is(const Attr& other) const {
  if (value_.index() != other.value_.index()) return false;
  if (std::holds_alternative<Scalar>(value_)) return scalar().Is(other.scalar());
  if (std::holds_alternative<Shape>(value_)) return SameShape(shape(), other.shape());
  if (std::holds_alternative<DType>(value_)) return dtype() == other.dtype();
  if (std::holds_alternative<std::string>(value_)) return string() == other.string();
  return is_none() || graph() == other.graph();
}

size_t Attr::Hash() const {
  if (std::holds_alternative<Scalar>(value_)) return scalar().Hash();
  size_t hash = value_.index();
  ForEachSize([&](const SymInt& size) { hash = absl::HashOf(hash, size.Hash()); });
  return hash;
}

std::string Attr::ToString() const {
  if (std::holds_alternative<Scalar>(value_)) return scalar().ToString();
  if (std::holds_alternative<Shape>(value_)) return shape().ToString();
  if (std::holds_alternative<DType>(value_)) return absl::StrCat(dtype());
  if (std::holds_alternative<std::string>(value_)) return '"' + absl::CEscape(string()) + '"';
  return is_none() ? "none" : "graph";
}

bool SameAttrs(const Attrs& a, const Attrs& b) { return std::ranges::equal(a, b, &Attr::Is); }

Attrs Substitute(const Attrs& attrs, SymbolLookup lookup) {
  Attrs result;
  result.reserve(attrs.size());
  for (const Attr& attr : attrs) result.push_back(attr.Substitute(lookup));
  return result;
}

}  // namespace isotrace
