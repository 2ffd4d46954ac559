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
  // The rest have no kernels of their own: docs/dtypes.md says how they are computed.
  kFloat8E4M3FN,
  kFloat8E5M2,
  kFloat8E4M3FNUZ,
  kFloat8E5M2FNUZ,
  kFloat8E8M0FNU,
  kComplex32,
  kComplex64,
  kComplex128,
  kUInt16,
  kUInt32,
  kUInt64,
};

// False for a complex dtype.
constexpr bool IsFloating(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat8E8M0FNU;
}
constexpr bool IsComplex(DType dtype) {
  return dtype >= DType::kComplex32 && dtype <= DType::kComplex128;
}
// False for bool.
constexpr bool IsInteger(DType dtype) {
  return dtype != DType::kBool && !IsFloating(dtype) && !IsComplex(dtype);
}

// The dtype of the two parts of a complex one. Any other stays as it is.
DType RealDType(DType dtype);
// The complex dtype with such parts, or c64 if there is none. A complex one stays as it is.
DType ComplexDType(DType dtype);

size_t ByteSize(DType dtype);

// "bool", "u8", "i64", "bf16", "f32", "f8e5m2", "c64" and so on.
std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);

// The narrowest type that holds both, with complex above floating above integer types.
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
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    return DType::kUInt16;
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return DType::kUInt32;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return DType::kUInt64;
  } else if constexpr (requires(T value) { value.imag(); }) {
    // std::complex, without its header.
    return DTypeOf<typename T::value_type>() == DType::kFloat32 ? DType::kComplex64
                                                                : DType::kComplex128;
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
