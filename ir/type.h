// The type of a value in a program, and the shapes and scalars that it is made of.
#ifndef ISOTRACE_IR_TYPE_H_
#define ISOTRACE_IR_TYPE_H_

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "isotrace/ir/dtype.h"
#include "isotrace/ir/printable.h"
#include "isotrace/ir/sym_int.h"

namespace isotrace {

class Shape : public absl::InlinedVector<SymInt, 4> {
 public:
  using InlinedVector::InlinedVector;
  Shape(const std::vector<int64_t>& sizes) : InlinedVector(sizes.begin(), sizes.end()) {}

  // "[2, s0]".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Shape);
};

// Dimension numbers, or other integers that are never symbolic.
using Dims = absl::InlinedVector<int64_t, 6>;

using SymbolLookup = absl::FunctionRef<SymInt(const Symbol&)>;

SymInt NumElements(const Shape& shape);
// Whether the two are the same expressions. Unlike ==, this never makes a guard.
bool SameShape(const Shape& a, const Shape& b);

// A plain number: a bool, an integer that may be symbolic, or a double.
class Scalar {
 public:
  Scalar() = default;
  Scalar(SymInt value) : integer_(std::move(value)) {}
  template <std::integral T>
  Scalar(T value)
      : dtype_(std::same_as<T, bool> ? DType::kBool : DType::kInt64),
        integer_(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : dtype_(DType::kFloat64), real_(static_cast<double>(value)) {}

  // kBool, kInt64 or kFloat64.
  DType dtype() const { return dtype_; }
  bool is_constant() const { return integer_.is_constant(); }
  // The value of a bool or an integer.
  const SymInt& integer() const { return integer_; }
  double ToDouble() const {
    return dtype_ == DType::kFloat64 ? real_ : static_cast<double>(integer_.value());
  }

  Scalar Substitute(SymbolLookup lookup) const {
    return is_constant() ? *this : Scalar(integer_.Substitute(lookup));
  }
  // The same bits: NaN is itself, and 0.0 is not -0.0.
  bool Is(const Scalar& other) const;
  size_t Hash() const;
  // Text that parses back exactly, but for a NaN's payload. A double has a point or an exponent.
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Scalar);

 private:
  DType dtype_ = DType::kInt64;
  SymInt integer_;
  double real_ = 0;
};

class Type {
 public:
  // The type of an absent optional operand.
  Type() = default;
  // A tensor. Throws for more than 64 dimensions.
  Type(DType dtype, Shape shape);
  // A plain number, such as the 2 of `x * 2` or a size. Its value is part of its type. As an
  // operand it acts as a tensor of rank 0 that never widens another operand's dtype within its
  // category.
  static Type Number(Scalar value);

  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  bool is_number() const { return kind_ == Kind::kNumber; }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Scalar& number() const { return number_; }
  int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  // A negative `dim` counts from the end.
  const SymInt& size(int64_t dim) const;
  SymInt numel() const { return NumElements(shape_); }

  // Whether it mentions no symbol.
  bool is_static() const;
  // Visits each size of a tensor, or the value of an integer.
  void ForEachSize(absl::FunctionRef<void(const SymInt&)> visit) const;
  Type Substitute(SymbolLookup lookup) const;
  bool Is(const Type& other) const;

  // "f32[2, s0]", "number[s0]" or "none".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Type);

 private:
  enum class Kind : uint8_t { kNone, kTensor, kNumber };

  Kind kind_ = Kind::kNone;
  DType dtype_ = DType::kFloat32;
  Shape shape_;
  Scalar number_;
};

using Types = absl::InlinedVector<Type, 1>;

// The size of a tensor's data. Throws if a size is symbolic or negative, or for more than 1 TiB.
size_t ByteCount(const Type& type);

// `dim` as an index in [0, rank), with a negative one counted from the end. Throws if there is
// none.
int64_t WrapDim(int64_t dim, int64_t rank);

}  // namespace isotrace

#endif  // ISOTRACE_IR_TYPE_H_
