#include "isotrace/formats/aten/foreach.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace isotrace::aten {
namespace {

// The others have the same name, and no overload. One binding serves both tensors and numbers.
constexpr std::pair<std::string_view, std::string_view> kOverloads[] = {
    {"add", "add.Tensor"},        {"sub", "sub.Tensor"},        {"mul", "mul.Tensor"},
    {"div", "div.Tensor"},        {"pow", "pow.Tensor_Tensor"}, {"lerp", "lerp.Tensor"},
    {"clamp_min", "maximum"},     {"clamp_max", "minimum"},     {"norm", "linalg_vector_norm"},
    {"powsum", "linalg__powsum"},
};

}  // namespace

std::string ElementOverload(std::string_view name) {
  if (!absl::ConsumePrefix(&name, "_foreach_") || name.ends_with("out")) return "";
  name = name.substr(0, name.find('.'));
  const bool in_place = absl::ConsumeSuffix(&name, "_");
  for (const auto& [op, overload] : kOverloads) {
    if (name == op) name = overload;
  }
  const std::string_view op = name.substr(0, name.find('.'));
  return op.starts_with('_') ? "" : absl::StrCat(op, in_place ? "_" : "", name.substr(op.size()));
}

std::string_view ElementArgument(std::string_view op, std::string_view name) {
  if (name == "scalar" || name == "scalars") return op.starts_with("addc") ? "value" : "other";
  return name == "tensors1" ? "end" : name == "weights" ? "weight" : name;
}

}  // namespace isotrace::aten
