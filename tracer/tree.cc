#include "isotrace/tracer/tree.h"

#include "absl/strings/str_split.h"
#include "isotrace/ir/error.h"

namespace isotrace::internal {

void KeyFields(TreeSpec& spec, std::string_view names) {
  spec.kind = TreeSpec::Kind::kDict;
  auto child = spec.children.begin();
  for (const std::string_view name :
       absl::StrSplit(names, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    (child++)->key = name;
  }
}

void ExpectFit(bool fits, const TreeSpec& spec) {
  if (!fits) Fail("the structure ", spec.ToString(), " is not the one that is expected here");
}

}  // namespace isotrace::internal
