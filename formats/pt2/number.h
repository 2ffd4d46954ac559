// Python's numbers, as an exported graph computes with them.
#ifndef ISOTRACE_FORMATS_PT2_NUMBER_H_
#define ISOTRACE_FORMATS_PT2_NUMBER_H_

#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/types/span.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::pt2 {

// An int, a bool or a float, which may depend on sizes or on data. There are no symbolic floats, so
// such a float is a ratio of sizes while that is exact, and from then on a tensor, as a complex
// number is.
class Number {
 public:
  // The double nearest to the quotient. The denominator is positive.
  struct Ratio {
    SymInt numerator, denominator;
  };

  Number(SymInt value) : value_(std::move(value)) {}
  Number(SymBool value) : value_(std::move(value)) {}
  Number(Ratio value) : value_(std::move(value)) {}
  explicit Number(double value) : value_(value) {}
  // The value of a tensor of one element, or of a Tensor::Number.
  static Number Read(const Tensor& tensor);

  bool is_bool() const { return std::holds_alternative<SymBool>(value_); }
  bool is_integer() const { return std::holds_alternative<SymInt>(value_); }
  bool is_float() const { return !is_bool() && !is_integer(); }

  // Of an int, or of a bool as 0 or 1.
  SymInt integer() const;
  // Whether it is not zero.
  SymBool truth() const;
  // Nothing for a float that is no ratio of modest integers.
  std::optional<Ratio> ratio() const;

  // A Tensor::Number if one can hold it, and otherwise the same as ToTensor.
  Tensor ToOperand() const;
  // Of rank 0, and bool, i64, f64 or c128.
  Tensor ToTensor() const;

 private:
  std::variant<SymInt, SymBool, double, Ratio, Tensor> value_;
};

// `name` is as in Python's modules operator and math: "add", "floordiv", "ge", "trunc" and so on,
// and "and", "or", "not", "min", "max", "float" and "ite".
bool IsOperator(std::string_view name);
// Nothing if it takes ops on tensors.
std::optional<Number> ApplyExactly(std::string_view name, absl::Span<const Number> operands);
Number ApplyOperator(std::string_view name, absl::Span<const Number> operands);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_NUMBER_H_
