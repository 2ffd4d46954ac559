#include "isotrace/tracer/tree_spec.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace isotrace {

TreeSpec TreeSpec::FlatList(size_t count) {
  return {.kind = Kind::kList, .children = std::vector<TreeSpec>(count, {.kind = Kind::kTensor})};
}

size_t TreeSpec::LeafCount() const {
  size_t count = is_leaf() ? 1 : 0;
  for (const TreeSpec& child : children) count += child.LeafCount();
  return count;
}

void TreeSpec::NameLeaves(const std::string& root, std::vector<std::string>& names) const {
  if (is_leaf()) names.push_back(root);
  for (size_t i = 0; i < children.size(); ++i) {
    children[i].NameLeaves(
        absl::StrCat(root, "_", kind == Kind::kDict ? children[i].key : absl::StrCat(i)), names);
  }
}

std::string TreeSpec::ToString() const {
  if (is_leaf()) return kind == Kind::kTensor ? "*" : "size";
  if (kind == Kind::kNone) return "none";
  if (kind == Kind::kNumber) return number.ToString();
  if (kind == Kind::kString) return absl::StrCat("\"", absl::CEscape(text), "\"");
  const bool dict = kind == Kind::kDict;
  const std::string items =
      absl::StrJoin(children, ", ", [&](std::string* out, const TreeSpec& child) {
        absl::StrAppend(out, dict ? child.key + ": " : "", child.ToString());
      });
  return absl::StrCat(dict ? "{" : "[", items, dict ? "}" : "]");
}

bool operator==(const TreeSpec& a, const TreeSpec& b) {
  return a.kind == b.kind && a.key == b.key && a.number.Is(b.number) && a.text == b.text &&
         a.children == b.children;
}

}  // namespace isotrace
