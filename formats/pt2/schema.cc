#include "isotrace/formats/pt2/schema.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace isotrace::pt2 {
namespace {

constexpr std::pair<int64_t, DType> kDTypes[] = {
    {1, DType::kUInt8},           {2, DType::kInt8},
    {3, DType::kInt16},           {4, DType::kInt32},
    {5, DType::kInt64},           {6, DType::kFloat16},
    {7, DType::kFloat32},         {8, DType::kFloat64},
    {9, DType::kComplex32},       {10, DType::kComplex64},
    {11, DType::kComplex128},     {12, DType::kBool},
    {13, DType::kBFloat16},       {28, DType::kUInt16},
    {29, DType::kFloat8E4M3FN},   {30, DType::kFloat8E5M2},
    {31, DType::kFloat8E4M3FNUZ}, {32, DType::kFloat8E5M2FNUZ},
    {33, DType::kFloat8E8M0FNU},  {34, DType::kUInt32},
    {35, DType::kUInt64},
};

constexpr int64_t kStridedLayout = 7;

}  // namespace

std::optional<DType> FindDType(const Json& scalar_type) {
  for (const auto& [number, dtype] : kDTypes) {
    if (number == scalar_type.integer()) return dtype;
  }
  return std::nullopt;
}

std::string DescribeDType(const Json& scalar_type) {
  return absl::StrCat("the dtype number ", scalar_type.integer());
}

std::string ProblemWithTensor(const Json& meta) {
  if (!FindDType(meta["dtype"])) {
    return absl::StrCat("a tensor of ", DescribeDType(meta["dtype"]),
                        ": use one of 8 bits or more");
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
