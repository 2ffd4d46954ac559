// An op's arguments other than tensors.
#ifndef ISOTRACE_IR_ATTR_H_
#define ISOTRACE_IR_ATTR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "isotrace/ir/printable.h"
#include "isotrace/ir/type.h"

namespace isotrace {

class Graph;

// None, a scalar, a list of sizes, a dtype, a string or a subgraph. An accessor of another kind
// throws.
class Attr {
 public:
  using Value =
      std::variant<std::monostate, Scalar, Shape, DType, std::string, std::shared_ptr<const Graph>>;

  Attr() = default;
  template <typename T>
    requires std::is_arithmetic_v<T>
  Attr(T value) : value_(Scalar(value)) {}
  Attr(Scalar value) : value_(std::move(value)) {}
  Attr(SymInt value) : value_(Scalar(std::move(value))) {}
  Attr(Shape value) : value_(std::move(value)) {}
  Attr(const Dims& value) : value_(Shape(value.begin(), value.end())) {}
  Attr(DType value) : value_(value) {}
  Attr(std::string value) : value_(std::move(value)) {}
  Attr(const char* value) : value_(std::string(value)) {}
  Attr(std::shared_ptr<const Graph> value) : value_(std::move(value)) {}
  template <typename T>
  Attr(const std::optional<T>& value) : Attr(value ? Attr(*value) : Attr()) {}

  const Value& value() const { return value_; }
  bool is_none() const { return value_.index() == 0; }
  bool is_graph() const { return std::holds_alternative<std::shared_ptr<const Graph>>(value_); }

  const Scalar& scalar() const;
  const SymInt& size() const { return scalar().integer(); }
  int64_t integer() const { return size().value(); }
  bool boolean() const { return integer() != 0; }
  double real() const { return scalar().ToDouble(); }
  const Shape& shape() const;
  Dims dims() const;
  DType dtype() const;
  const std::string& string() const;
  const std::shared_ptr<const Graph>& graph() const;

  // These three leave a subgraph alone: its symbols are its own.
  bool is_static() const;
  void ForEachSize(absl::FunctionRef<void(const SymInt&)> visit) const;
  Attr Substitute(SymbolLookup lookup) const;

  // Subgraphs are compared by identity.
  bool Is(const Attr& other) const;
  size_t Hash() const;

  // As in the text form, but a subgraph is just "graph".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Attr);

 private:
  Value value_;
};

using Attrs = std::vector<Attr>;

bool SameAttrs(const Attrs& a, const Attrs& b);
Attrs Substitute(const Attrs& attrs, SymbolLookup lookup);

}  // namespace isotrace

#endif  // ISOTRACE_IR_ATTR_H_
