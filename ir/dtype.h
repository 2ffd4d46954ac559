// Element types and ATen's rules for promoting them.
#ifndef ISOTRACE_IR_DTYPE_H_
#define ISOTRACE_IR_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace isotrace {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

constexpr bool IsFloating(DType dtype) { return dtype >= DType::kFloat16; }
// False for bool.
constexpr bool IsInteger(DType dtype) { return dtype != DType::kBool && !IsFloating(dtype); }

size_t ByteSize(DType dtype);

// "bool", "u8", "i64", "bf16", "f32" and so on.
std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);

// The narrowest type that holds both, with any floating type above any integer type.
DType PromoteTypes(DType a, DType b);

// The dtype whose elements are the C++ type `T`.
template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return DType::kInt8;
  } else if constexpr (std::is_same_v<T, int16_t>) {
    return DType::kInt16;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::kInt32;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return DType::kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else {
    static_assert(std::is_same_v<T, double>, "no dtype has elements of this type");
    return DType::kFloat64;
  }
}

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

template <typename Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, DType dtype) {
  return out << DTypeName(dtype);
}

}  // namespace isotrace

#endif  // ISOTRACE_IR_DTYPE_H_
