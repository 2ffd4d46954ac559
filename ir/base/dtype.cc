#include "isotrace/ir/dtype.h"

#include <algorithm>
#include <array>

#include "isotrace/ir/base/emulated.h"

namespace isotrace {
namespace {

struct Description {
  std::string_view name;
  size_t bytes;
};

// In the order of the enum.
constexpr std::array<Description, 21> kDescriptions = {{
    {"bool", 1},     {"u8", 1},     {"i8", 1},         {"i16", 2},        {"i32", 4},
    {"i64", 8},      {"f16", 2},    {"bf16", 2},       {"f32", 4},        {"f64", 8},
    {"f8e4m3fn", 1}, {"f8e5m2", 1}, {"f8e4m3fnuz", 1}, {"f8e5m2fnuz", 1}, {"f8e8m0fnu", 1},
    {"c32", 4},      {"c64", 8},    {"c128", 16},      {"u16", 2},        {"u32", 4},
    {"u64", 8},
}};

// `high` is emulated, and after `low` in the enum.
DType PromoteEmulated(DType low, DType high) {
  if (IsComplex(low) || IsComplex(high))
    return ComplexDType(PromoteTypes(RealDType(low), RealDType(high)));
  if (IsFloating(high))
    return IsFloating(low) ? (low == DType::kFloat64 ? low : DType::kFloat32) : high;
  if (IsFloating(low)) return low;
  if (low <= DType::kUInt8 || IsEmulated(low)) return high;
  // No signed type holds u64, so that wraps.
  return std::max(low, high == DType::kUInt16 ? DType::kInt32 : DType::kInt64);
}

}  // namespace

size_t ByteSize(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].bytes; }

std::string_view DTypeName(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].name; }

std::optional<DType> DTypeFromName(std::string_view name) {
  for (size_t i = 0; i < kDescriptions.size(); ++i) {
    if (kDescriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType RealDType(DType dtype) {
  if (dtype == DType::kComplex32) return DType::kFloat16;
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

DType ComplexDType(DType dtype) {
  if (RealDType(dtype) == DType::kFloat16) return DType::kComplex32;
  return RealDType(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

DType PromoteTypes(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (IsEmulated(high) && low != high) return PromoteEmulated(low, high);
  // The two pairs in which neither type holds the other.
  if (low == DType::kUInt8 && high == DType::kInt8) return DType::kInt16;
  if (low == DType::kFloat16 && high == DType::kBFloat16) return DType::kFloat32;
  return high;
}

}  // namespace isotrace
