#include "isotrace/formats/pt2/signature.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/aten/call.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/pt2/expression.h"
#include "isotrace/ir/error.h"

namespace isotrace::pt2 {
namespace {

// Keys the children of `spec`, if `keys` has a string or an integer for each.
void KeyChildren(TreeSpec& spec, const Json& keys) {
  const auto is_key = [](const Json& key) { return key.is_string() || key.is_integer(); };
  if (!keys.is_list() || keys.list().size() != spec.children.size() ||
      !std::ranges::all_of(keys.list(), is_key)) {
    return;
  }
  spec.kind = TreeSpec::Kind::kDict;
  for (size_t i = 0; i < spec.children.size(); ++i) {
    const Json& key = keys.at(i);
    spec.children[i].key =
        key.is_string() ? std::string(key.string()) : absl::StrCat(key.integer());
  }
}

// What a container has beside its children is its context, which is JSON in a string for most.
void KeyByContext(TreeSpec& spec, const Json& context, const Json* named_tuples) {
  if (context.is_object()) {
    if (const Json* keys = context.Find("dict_context")) KeyChildren(spec, *keys);
  }
  if (!context.is_string()) return;
  if (const Json* tuple =
          named_tuples == nullptr ? nullptr : named_tuples->Find(context.string())) {
    KeyChildren(spec, (*tuple)["field_names"]);
  } else if (context.string().starts_with('[')) {
    const formats::JsonDocument keys(context.string(), "the keys of a container");
    // A dataclass has its fields and then those that are None.
    const bool nested = !keys.root().list().empty() && keys.root().at(0).is_list();
    KeyChildren(spec, nested ? keys.root().at(0) : keys.root());
  }
}

// Every leaf is a tensor for now.
TreeSpec ToSpec(const Json& tree, const Json* named_tuples) {
  if (tree.Find("type") == nullptr) return {.kind = TreeSpec::Kind::kTensor};
  TreeSpec spec = {.kind = TreeSpec::Kind::kList};
  for (const Json& child : tree["children_spec"].list()) {
    spec.children.push_back(ToSpec(child, named_tuples));
  }
  if (const Json* context = tree.Find("context")) KeyByContext(spec, *context, named_tuples);
  return spec;
}

void SetLeaves(TreeSpec& spec, std::vector<TreeSpec>::const_iterator& leaf) {
  if (spec.is_leaf()) {
    std::string key = std::move(spec.key);
    spec = *leaf++;
    spec.key = std::move(key);
    return;
  }
  for (TreeSpec& child : spec.children) SetLeaves(child, leaf);
}

// A flat list if the structure does not fit, as after a pass that added results.
TreeSpec WithLeaves(TreeSpec spec, const std::vector<TreeSpec>& leaves) {
  if (spec.LeafCount() != leaves.size()) spec = TreeSpec::FlatList(leaves.size());
  auto leaf = leaves.begin();
  SetLeaves(spec, leaf);
  return spec;
}

}  // namespace

TreeSpec SpecOf(const Slot& slot) {
  using Kind = Slot::Kind;
  if (slot.kind == Kind::kNone) return {};
  if (slot.literal == nullptr)
    return {.kind = slot.kind == Kind::kInteger ? TreeSpec::Kind::kSize : TreeSpec::Kind::kTensor};
  if (slot.kind == Kind::kOther)
    return {.kind = TreeSpec::Kind::kString, .text = std::string(slot.literal->string())};
  return {.kind = TreeSpec::Kind::kNumber,
          .number = slot.kind == Kind::kBool      ? Scalar(slot.literal->boolean())
                    : slot.kind == Kind::kInteger ? Scalar(slot.literal->integer())
                                                  : Scalar(ReadFloat(*slot.literal))};
}

Signature::Signature(const Json& graph_module, std::vector<Slot> inputs)
    : graph_module_(graph_module), inputs_(std::move(inputs)) {
  for (const Json& entry : graph_module["module_call_graph"].list()) {
    if (entry["fqn"].string().empty()) call_ = entry.Find("signature");
  }
  TreeSpec parameters = {.kind = TreeSpec::Kind::kList};
  for (TreeSpec& group : Parse("in_spec").children) {
    for (TreeSpec& parameter : group.children) parameters.children.push_back(std::move(parameter));
  }

  const Json* const names = call_ == nullptr ? nullptr : call_->Find("forward_arg_names");
  std::vector<std::string> paths;
  for (size_t i = 0; i < parameters.children.size(); ++i) {
    TreeSpec& parameter = parameters.children[i];
    std::string name = std::exchange(parameter.key, "");
    if (name.empty() && names != nullptr && i < names->list().size()) name = names->at(i).string();
    parameter.NameLeaves(name, paths);
    parameters_.push_back(std::move(name));
  }
  std::vector<TreeSpec> leaves;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    leaves.push_back(SpecOf(inputs_[i]));
    // The path of two leaves names neither.
    if (i < paths.size() && !positions_.emplace(paths[i], i).second) {
      positions_[paths[i]] = inputs_.size();
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) positions_.emplace(absl::StrCat("flat_args_", i), i);
  arguments_ = WithLeaves(std::move(parameters), leaves);
}

TreeSpec Signature::Parse(std::string_view field) const {
  if (call_ == nullptr) return {};
  // A version, and then the tree.
  const formats::JsonDocument tree((*call_)[field].string(), field);
  return ToSpec(tree.root().at(1), graph_module_.Find("treespec_namedtuple_fields"));
}

TreeSpec Signature::Results(const std::vector<TreeSpec>& leaves) const {
  return WithLeaves(Parse("out_spec"), leaves);
}

void Signature::CheckGuard(std::string_view code, GraphReader& reader) const {
  // Values do not depend on where the inputs' elements are.
  if (absl::StrContains(code, ".stride()") || absl::StrContains(code, ".storage_offset()")) return;
  const auto find = [&](absl::Span<const std::string_view> path) -> const Slot* {
    const auto found = positions_.find(absl::StrJoin(path, "_"));
    return found == positions_.end() || found->second == inputs_.size() ? nullptr
                                                                        : &inputs_[found->second];
  };
  const auto lookup = [&](const Path& whole) -> Number {
    absl::Span<const std::string_view> path = whole;
    int64_t dim = 0;
    const bool is_size =
        path.size() > 2 && path[path.size() - 2] == "size" && absl::SimpleAtoi(path.back(), &dim);
    if (is_size) path.remove_suffix(2);
    const Slot* slot = find(path);
    // The first step may be the name of a **kwargs parameter.
    if (slot == nullptr) slot = find(path.subspan(1));
    if (slot == nullptr) {
      aten::Refuse(absl::StrCat("the unknown input in ", formats::Quoted(code)),
                   "pass that tensor as an argument of its own");
    }
    const Value value = reader.Get(*slot);
    return is_size ? AsAlias(value).Read().size(dim) : AsNumber(value);
  };
  const SymBool condition = Evaluate(code, Arithmetic::kAny, lookup).truth();
  if (!Expect(condition)) Fail("the guard ", formats::Quoted(code), " fails for the examples");
}

}  // namespace isotrace::pt2
