#include "isotrace/formats/pt2/schema.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace isotrace::pt2 {
namespace {

constexpr std::pair<int64_t, DType> kDTypes[] = {
    {1, DType::kUInt8},    {2, DType::kInt8},      {3, DType::kInt16},   {4, DType::kInt32},
    {5, DType::kInt64},    {6, DType::kFloat16},   {7, DType::kFloat32}, {8, DType::kFloat64},
    {12, DType::kBool},    {13, DType::kBFloat16}, {9, DType::kFloat16}, {10, DType::kFloat32},
    {11, DType::kFloat64},
};

constexpr std::pair<int64_t, std::string_view> kOtherDTypes[] = {
    {28, "uint16"},          {29, "float8_e4m3fn"},  {30, "float8_e5m2"}, {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"}, {33, "float8_e8m0fnu"}, {34, "uint32"},      {35, "uint64"},
};

constexpr int64_t kStridedLayout = 7;

}  // namespace

std::optional<DType> FindDType(const Json& scalar_type) {
  for (const auto& [number, dtype] : kDTypes) {
    if (number == scalar_type.integer()) return dtype;
  }
  return std::nullopt;
}

bool IsComplex(const Json& scalar_type) {
  return scalar_type.integer() >= 9 && scalar_type.integer() <= 11;
}

std::string DescribeDType(const Json& scalar_type) {
  for (const auto& [number, name] : kOtherDTypes) {
    if (number == scalar_type.integer()) return absl::StrCat("the dtype ", name);
  }
  return absl::StrCat("the dtype number ", scalar_type.integer());
}

std::string ProblemWithTensor(const Json& meta) {
  if (!FindDType(meta["dtype"])) {
    return absl::StrCat("a tensor of ", DescribeDType(meta["dtype"]),
                        ": use bool, uint8, a signed integer or a real type of 16 bits or more");
  }
  const bool strided = meta["layout"].integer() == kStridedLayout;
  return strided ? "" : "a sparse or opaque tensor: convert it with to_dense() before the export";
}

double ReadFloat(const Json& value) {
  using Limits = std::numeric_limits<double>;
  const std::string_view text = value.is_string() ? value.string() : "";
  if (text == "Infinity") return Limits::infinity();
  if (text == "-Infinity") return -Limits::infinity();
  return text == "NaN" ? Limits::quiet_NaN() : value.real();
}

std::string_view ModulePath(const Json& node) {
  const Json* const metadata = node.Find("metadata");
  const Json* const stack = metadata != nullptr ? metadata->Find("nn_module_stack") : nullptr;
  if (stack == nullptr) return "";
  // Each module from the outermost in, as "key,path,class", with semicolons between.
  std::string_view text = stack->string();
  text.remove_prefix(text.rfind(';') + 1);
  text.remove_prefix(text.find(',') + 1);
  text = text.substr(0, text.find(','));
  return text.starts_with("_empty_nn_module_stack") ? "" : text;
}

}  // namespace isotrace::pt2
