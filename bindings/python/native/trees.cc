#include "isotrace/bindings/python/native/trees.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/mode_stack.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace isotrace::python {
namespace {

using Kind = TreeSpec::Kind;

// Far below what overflows the stack, and a tree that holds itself ends here.
constexpr int kMaxDepth = 200;

struct Container {
  TreeSpec::Kind kind = Kind::kList;
  std::string type;
  std::vector<std::string> keys;
  std::vector<nb::object> children;
};

std::optional<Container> Open(nb::handle object) {
  Container container;
  if (PyTuple_CheckExact(object.ptr()) || PyList_CheckExact(object.ptr())) {
    if (PyList_CheckExact(object.ptr())) container.type = "list";
    for (const nb::handle child : object) container.children.push_back(nb::borrow(child));
    return container;
  }
  const nb::object parts = Interop("split")(object);
  if (parts.is_none()) return std::nullopt;
  container.type = nb::cast<std::string>(parts[0]);
  if (!parts[1].is_none()) {
    container.kind = Kind::kDict;
    container.keys = nb::cast<std::vector<std::string>>(parts[1]);
  }
  for (const nb::handle child : parts[2]) container.children.push_back(nb::borrow(child));
  return container;
}

// Nothing for what is no constant of a structure.
std::optional<TreeSpec> ConstantOf(nb::handle object) {
  if (object.is_none()) return TreeSpec();
  if (PyUnicode_Check(object.ptr()))
    return TreeSpec{.kind = Kind::kString, .text = nb::cast<std::string>(object)};
  const std::optional<Scalar> number = ReadNumber(object);
  if (!number || !number->is_constant()) return std::nullopt;
  return TreeSpec{.kind = Kind::kNumber, .number = *number};
}

bool IsSameConstant(const TreeSpec& a, const TreeSpec& b) {
  return a.kind == b.kind && a.text == b.text && a.number.Is(b.number);
}

[[noreturn]] void FailAsCall(const std::string& message) { throw nb::type_error(message.c_str()); }

nb::object Build(const TreeSpec& spec, Tensor*& leaf, Family family) {
  if (spec.is_leaf()) return ToPython(std::move(*leaf++), family);
  if (spec.kind == Kind::kNone) return nb::none();
  if (spec.kind == Kind::kNumber) return ToPython(spec.number);
  if (spec.kind == Kind::kString) return nb::cast(spec.text);
  if (spec.kind == Kind::kDict && spec.text.empty()) {
    nb::dict entries;
    for (const TreeSpec& child : spec.children)
      entries[nb::cast(child.key)] = Build(child, leaf, family);
    return entries;
  }
  nb::list children;
  for (const TreeSpec& child : spec.children) children.append(Build(child, leaf, family));
  if (spec.text.empty()) return nb::tuple(children);
  return spec.text == "list" ? nb::object(children) : Interop("join")(spec.text, children);
}

}  // namespace

bool TreeReader::AddArray(nb::handle object) {
  std::optional<Array> array = ReadArray(object, memory_);
  if (!array) return false;
  if (family_ == Family::kOurs) family_ = array->family;
  leaves_.push_back(std::move(array->tensor));
  objects_.push_back(nb::borrow(object));
  return true;
}

TreeSpec TreeReader::Read(nb::handle tree, int depth) {
  if (depth > kMaxDepth)
    FailWith(absl::StatusCode::kResourceExhausted, "a value is nested more than ", kMaxDepth,
             " deep");
  if (std::optional<TreeSpec> constant = ConstantOf(tree)) return *std::move(constant);
  if (nb::isinstance<SymInt>(tree)) {
    leaves_.push_back(ToOperand(tree));
    objects_.push_back(nb::borrow(tree));
    return {.kind = Kind::kSize};
  }
  if (AddArray(tree)) return {.kind = Kind::kTensor};
  const std::optional<Container> container = Open(tree);
  if (!container) {
    FailAsCall(
        absl::StrCat("a ", nb::inst_name(tree).c_str(),
                     " is no array, number, string or container of those; close over it instead"));
  }
  TreeSpec spec = {.kind = container->kind, .text = container->type};
  for (size_t i = 0; i < container->children.size(); ++i) {
    spec.children.push_back(Read(container->children[i], depth + 1));
    if (spec.kind == Kind::kDict) spec.children[i].key = container->keys[i];
  }
  return spec;
}

FlatTree TreeReader::Flatten(nb::handle tree) {
  TreeSpec spec = Read(tree, 0);
  return {std::move(leaves_), std::move(spec)};
}

void TreeReader::Read(const TreeSpec& wanted, nb::handle given, const Graph& graph) {
  if (wanted.is_leaf()) {
    if (wanted.kind == Kind::kTensor && AddArray(given)) return;
    const Type& type = graph.placeholders()[leaves_.size()]->type();
    // Python's numbers and lists have no dtype of their own.
    leaves_.push_back(type.is_number() ? ToOperand(given)
                                       : ToOperand(Interop("from_lists")(given, type.dtype())));
    objects_.push_back(nb::borrow(given));
    if (family_ == Family::kOurs && type.is_tensor()) family_ = Family::kNumPy;
    return;
  }
  const auto refuse = [&] {
    FailAsCall(absl::StrCat("the program takes ", wanted, " where it was given ",
                            std::string_view(nb::repr(given).c_str()).substr(0, 200)));
  };
  if (wanted.kind != Kind::kList && wanted.kind != Kind::kDict) {
    const std::optional<TreeSpec> constant = ConstantOf(given);
    if (!constant || !IsSameConstant(*constant, wanted)) refuse();
    return;
  }
  const std::optional<Container> container = Open(given);
  if (!container || container->children.size() != wanted.children.size()) refuse();
  const bool by_key = wanted.kind == Kind::kDict && container->kind == Kind::kDict;
  for (size_t i = 0; i < wanted.children.size(); ++i) {
    size_t position = i;
    if (by_key && container->keys[i] != wanted.children[i].key)
      position =
          std::ranges::find(container->keys, wanted.children[i].key) - container->keys.begin();
    if (position == container->children.size()) refuse();
    Read(wanted.children[i], container->children[position], graph);
  }
}

std::vector<Tensor> TreeReader::Match(const TreeSpec& wanted, const std::vector<std::string>& names,
                                      const Graph& graph, const nb::args& args,
                                      const nb::kwargs& kwargs) {
  const auto signature = [&] {
    return absl::StrCat("the program takes (", absl::StrJoin(names, ", "), ")");
  };
  if (args.size() > wanted.children.size())
    FailAsCall(absl::StrCat(signature(), ", but was given ", args.size(), " arguments"));
  std::vector<nb::handle> given(wanted.children.size());
  for (size_t i = 0; i < args.size(); ++i) given[i] = args[i];
  for (const auto& [key, value] : kwargs) {
    const auto name = nb::cast<std::string>(key);
    const size_t position = std::ranges::find(names, name) - names.begin();
    if (position >= given.size()) FailAsCall(absl::StrCat(signature(), ", and no '", name, "'"));
    if (given[position]) FailAsCall(absl::StrCat("'", name, "' was given twice"));
    given[position] = value;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      Read(wanted.children[i], given[i], graph);
    } else if (wanted.children[i].LeafCount() > 0) {
      FailAsCall(absl::StrCat(signature(), ", and '", names[i], "' is missing"));
    }
  }
  return std::move(leaves_);
}

nb::object ToPython(const TreeSpec& spec, std::vector<Tensor> leaves, Family family) {
  Tensor* leaf = leaves.data();
  return Build(spec, leaf, family);
}

Memory MemoryForCall() { return AnyModeActive() ? Memory::kCopy : Memory::kShare; }

}  // namespace isotrace::python
