#include "isotrace/ir/type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "absl/hash/hash.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"

namespace isotrace {

SymInt NumElements(const Shape& shape) {
  SymInt count = 1;
  for (const SymInt& size : shape) count *= size;
  return count;
}

bool SameShape(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, &SymInt::Is); }

std::string Shape::ToString() const { return absl::StrCat("[", absl::StrJoin(*this, ", "), "]"); }

bool Scalar::Is(const Scalar& other) const {
  return dtype_ == other.dtype_ && integer_.Is(other.integer_) &&
         std::bit_cast<uint64_t>(real_) == std::bit_cast<uint64_t>(other.real_);
}

size_t Scalar::Hash() const {
  return absl::HashOf(dtype_, integer_.Hash(), std::bit_cast<uint64_t>(real_));
}

std::string Scalar::ToString() const {
  if (dtype_ == DType::kBool) return integer_.Is(0) ? "false" : "true";
  if (dtype_ == DType::kInt64) return integer_.ToString();
  if (std::isnan(real_)) return std::signbit(real_) ? "-nan" : "nan";
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), real_).ptr);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

Type::Type(DType dtype, Shape shape)
    : kind_(Kind::kTensor), dtype_(dtype), shape_(std::move(shape)) {
  limits::kRank.Check(shape_.size());
}

Type Type::Number(Scalar value) {
  Type type(value.dtype(), {});
  type.kind_ = Kind::kNumber;
  type.number_ = std::move(value);
  return type;
}

const SymInt& Type::size(int64_t dim) const { return shape_[WrapDim(dim, rank())]; }

bool Type::is_static() const {
  return number_.is_constant() && std::ranges::all_of(shape_, &SymInt::is_constant);
}

void Type::ForEachSize(absl::FunctionRef<void(const SymInt&)> visit) const {
  for (const SymInt& size : shape_) visit(size);
  if (is_number() && dtype_ == DType::kInt64) visit(number_.integer());
}

Type Type::Substitute(SymbolLookup lookup) const {
  Type result = *this;
  for (SymInt& size : result.shape_) size = size.Substitute(lookup);
  result.number_ = number_.Substitute(lookup);
  return result;
}

bool Type::Is(const Type& other) const {
  return kind_ == other.kind_ && dtype_ == other.dtype_ && SameShape(shape_, other.shape_) &&
         number_.Is(other.number_);
}

std::string Type::ToString() const {
  if (is_none()) return "none";
  if (is_number()) return absl::StrCat("number[", number_.ToString(), "]");
  return absl::StrCat(dtype_, shape_);
}

size_t ByteCount(const Type& type) {
  auto bytes = static_cast<int64_t>(ByteSize(type.dtype()));
  bool empty = false;
  for (const SymInt& size : type.shape()) {
    if (!size.is_constant()) Fail("a tensor with data cannot have the symbolic type ", type);
    if (size.value() < 0) Fail("the shape ", type.shape(), " has a negative size");
    if (size.value() == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(bytes, size.value(), &bytes) ||
               bytes > limits::kTensorBytes.most) {
      limits::kTensorBytes.Refuse(type.ToString());
    }
  }
  return empty ? 0 : bytes;
}

int64_t WrapDim(int64_t dim, int64_t rank) {
  if (dim < -rank || dim >= rank) Fail("dimension ", dim, " is out of range for rank ", rank);
  return dim < 0 ? dim + rank : dim;
}

}  // namespace isotrace
