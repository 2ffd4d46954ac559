#include "isotrace/formats/pt2/advice.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/text.h"

namespace isotrace::pt2 {

std::string AdviceOnOverload(std::string_view name) {
  if (!absl::StrContains(name, "::")) return "write it with other ops in the model";
  return absl::StrCat(
      "the archive holds no code for an op outside ATen; write it with ATen ops, or in C++ define "
      "a "
      "CompositeOp or a CustomOp named ",
      formats::Printable(name.substr(0, name.find('.'))));
}

std::string_view AdviceOnHigherOrderOp(std::string_view name) {
  if (name == "flex_attention") return "use scaled_dot_product_attention with a mask";
  if (name.starts_with("auto_functionalized"))
    return "have the op that it wraps return its results instead of changing its arguments";
  return "write its body in the model, with torch.cond, while_loop, scan or map for control flow";
}

}  // namespace isotrace::pt2
