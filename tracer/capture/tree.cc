#include "isotrace/tracer/tree.h"

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "isotrace/ir/error.h"

namespace isotrace::internal {
namespace {

using Names = absl::InlinedVector<std::string_view, 8>;

Names SplitNames(std::string_view names) {
  Names split;
  for (const std::string_view name :
       absl::StrSplit(names, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    split.push_back(name);
  }
  return split;
}

}  // namespace

void KeyFields(TreeSpec& spec, std::string_view names) {
  spec.kind = TreeSpec::Kind::kDict;
  auto child = spec.children.begin();
  for (const std::string_view name : SplitNames(names)) (child++)->key = name;
}

FieldPlaces PlaceFields(const TreeSpec& spec, std::string_view names) {
  const Names fields = SplitNames(names);
  ExpectFit(spec.children.size() == fields.size(), spec);
  FieldPlaces by_position, by_name;
  size_t leaves = 0;
  for (const TreeSpec& child : spec.children) {
    by_position.emplace_back(&child, leaves);
    leaves += child.LeafCount();
  }
  for (const std::string_view field : fields) {
    const auto child = std::ranges::find(spec.children, field, &TreeSpec::key);
    if (child == spec.children.end()) return by_position;
    by_name.push_back(by_position[child - spec.children.begin()]);
  }
  return by_name;
}

int64_t IntegerKey(const TreeSpec& child) {
  int64_t key = 0;
  if (!absl::SimpleAtoi(child.key, &key)) Fail("the key '", child.key, "' is no integer");
  return key;
}

void ExpectFit(bool fits, const TreeSpec& spec) {
  if (!fits) Fail("the structure ", spec, " is not the one that is expected here");
}

}  // namespace isotrace::internal
