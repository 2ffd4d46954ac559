#include "isotrace/ir/dtype.h"

#include <algorithm>
#include <array>

namespace isotrace {
namespace {

struct Description {
  std::string_view name;
  size_t bytes;
};

// In the order of the enum.
constexpr std::array<Description, 10> kDescriptions = {{
    {"bool", 1},
    {"u8", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"f16", 2},
    {"bf16", 2},
    {"f32", 4},
    {"f64", 8},
}};

}  // namespace

size_t ByteSize(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].bytes; }

std::string_view DTypeName(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].name; }

std::optional<DType> DTypeFromName(std::string_view name) {
  for (size_t i = 0; i < kDescriptions.size(); ++i) {
    if (kDescriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType PromoteTypes(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  // The two pairs in which neither type holds the other.
  if (low == DType::kUInt8 && high == DType::kInt8) return DType::kInt16;
  if (low == DType::kFloat16 && high == DType::kBFloat16) return DType::kFloat32;
  return high;
}

}  // namespace isotrace
