// Takes nested C++ values apart into tensors and a structure, and puts them together again.
//
// A tree is a Tensor, a SymInt, a number, an enum or a string, or a vector, array, tuple, pair,
// optional, map (with string or integer keys) or registered struct of trees.
#ifndef ISOTRACE_TRACER_TREE_H_
#define ISOTRACE_TRACER_TREE_H_

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/tracer/tensor.h"
#include "isotrace/tracer/tree_spec.h"

// Registers a struct as a tree. Put it after the struct, in its namespace, and list all the fields
// in their order: `ISOTRACE_STRUCT(Layer, weight, bias);`.
#define ISOTRACE_STRUCT(Struct, ...)                                         \
  template <typename Self>                                                   \
    requires std::same_as<std::remove_const_t<Self>, Struct>                 \
  auto IsotraceFields(Self& isotrace_self) {                                 \
    auto& [__VA_ARGS__] = isotrace_self;                                     \
    return std::pair(std::string_view(#__VA_ARGS__), std::tie(__VA_ARGS__)); \
  }                                                                          \
  static_assert(true)

namespace isotrace {
namespace internal {

template <typename T>
concept RegisteredStruct = requires(T& value) { IsotraceFields(value); };
template <typename T>
concept OptionalLike = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept MapLike = requires { typename T::mapped_type; };
template <typename T>
concept ListLike = requires(T& value) { value.begin() + value.size(); };
template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };

// Keys the children of `spec` with the comma-separated `names`, as the fields of a struct.
void KeyFields(TreeSpec& spec, std::string_view names);
// The child of `spec` for each field of a struct, and its first leaf. Fields go by name if the keys
// are their names, and otherwise by position.
using FieldPlaces = std::vector<std::pair<const TreeSpec*, size_t>>;
FieldPlaces PlaceFields(const TreeSpec& spec, std::string_view names);
// The key of `child` in a map from integers.
int64_t IntegerKey(const TreeSpec& child);
// Throws unless `fits`.
void ExpectFit(bool fits, const TreeSpec& spec);

template <typename T>
TreeSpec Flatten(const T& value, std::vector<Tensor>& leaves) {
  using enum TreeSpec::Kind;
  TreeSpec spec;
  if constexpr (std::derived_from<T, Tensor>) {
    if (!value.defined()) return spec;
    spec.kind = kTensor;
    leaves.push_back(value);
  } else if constexpr (std::same_as<T, SymInt>) {
    spec.kind = kSize;
    leaves.push_back(Tensor::Number(value));
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    spec.kind = kNumber;
    spec.number = static_cast<std::conditional_t<std::is_enum_v<T>, int64_t, T>>(value);
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    spec.kind = kString;
    spec.text = std::string_view(value);
  } else if constexpr (RegisteredStruct<T>) {
    const auto [names, fields] = IsotraceFields(value);
    spec = Flatten(fields, leaves);
    KeyFields(spec, names);
  } else if constexpr (OptionalLike<T>) {
    if (value) spec = Flatten(*value, leaves);
  } else if constexpr (MapLike<T>) {
    // Sorted, so that a hash map has one order too.
    std::vector<const typename T::value_type*> entries;
    for (const auto& entry : value) entries.push_back(&entry);
    std::sort(entries.begin(), entries.end(), [](auto* a, auto* b) { return a->first < b->first; });
    spec.kind = kDict;
    for (const auto* entry : entries) {
      TreeSpec& child = spec.children.emplace_back(Flatten(entry->second, leaves));
      if constexpr (std::integral<typename T::key_type>) {
        child.key = std::to_string(entry->first);
      } else {
        child.key = entry->first;
      }
    }
  } else if constexpr (ListLike<T>) {
    spec.kind = kList;
    spec.children.reserve(value.size());
    for (const auto& element : value)
      spec.children.push_back(Flatten<typename T::value_type>(element, leaves));
  } else {
    static_assert(TupleLike<T>, "this type is not a tree: register a struct with ISOTRACE_STRUCT");
    spec.kind = kList;
    std::apply(
        [&](const auto&... element) { (spec.children.push_back(Flatten(element, leaves)), ...); },
        value);
  }
  return spec;
}

// Gives `value` the structure `spec`, moving its tensors from `leaf` on.
template <typename T>
void Assign(T& value, const TreeSpec& spec, Tensor*& leaf) {
  using enum TreeSpec::Kind;
  if constexpr (std::derived_from<T, Tensor>) {
    ExpectFit(spec.is_leaf() || spec.kind == kNone, spec);
    value = spec.is_leaf() ? std::move(*leaf++) : Tensor();
  } else if constexpr (std::same_as<T, SymInt>) {
    ExpectFit(spec.is_leaf() && leaf->type().is_number(), spec);
    value = (leaf++)->type().number().integer();
  } else if constexpr (std::is_floating_point_v<T>) {
    ExpectFit(spec.kind == kNumber, spec);
    value = static_cast<T>(spec.number.ToDouble());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    ExpectFit(spec.kind == kNumber && !IsFloating(spec.number.dtype()), spec);
    value = static_cast<T>(spec.number.integer().value());
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    ExpectFit(spec.kind == kString, spec);
    // A pointer or a view can only be one of a copied example, which is right already.
    if constexpr (std::same_as<T, std::string>) value = spec.text;
  } else if constexpr (RegisteredStruct<T>) {
    auto [names, fields] = IsotraceFields(value);
    const FieldPlaces places = PlaceFields(spec, names);
    auto place = places.begin();
    const auto assign = [&](auto& field) {
      Tensor* first = leaf + place->second;
      Assign(field, *(place++)->first, first);
    };
    std::apply([&](auto&... field) { (assign(field), ...); }, fields);
    leaf += spec.LeafCount();
  } else if constexpr (OptionalLike<T>) {
    if (spec.kind == kNone) return value.reset();
    Assign(value ? *value : value.emplace(), spec, leaf);
  } else if constexpr (MapLike<T>) {
    ExpectFit(spec.kind == kDict, spec);
    for (const TreeSpec& child : spec.children) {
      if constexpr (std::integral<typename T::key_type>) {
        Assign(value[static_cast<typename T::key_type>(IntegerKey(child))], child, leaf);
      } else {
        Assign(value[child.key], child, leaf);
      }
    }
  } else if constexpr (ListLike<T>) {
    if constexpr (!TupleLike<T>) value.resize(spec.children.size());
    ExpectFit(spec.kind == kList && spec.children.size() == value.size(), spec);
    for (size_t i = 0; i < value.size(); ++i) {
      typename T::value_type element = std::move(value[i]);  // vector<bool> gives no reference.
      Assign(element, spec.children[i], leaf);
      value[i] = std::move(element);
    }
  } else {
    ExpectFit(spec.children.size() == std::tuple_size_v<T>, spec);
    [[maybe_unused]] auto child = spec.children.begin();
    std::apply([&](auto&... element) { (Assign(element, *child++, leaf), ...); }, value);
  }
}

}  // namespace internal

struct FlatTree {
  std::vector<Tensor> leaves;  // Depth first. A SymInt is a Tensor::Number.
  TreeSpec spec;
};

template <typename T>
FlatTree Flatten(const T& tree) {
  FlatTree flat;
  flat.spec = internal::Flatten(tree, flat.leaves);
  return flat;
}

// The `T` with this structure and these leaves. Throws if they do not fit it. `start` matters only
// for a type that has no default constructor or that holds string views.
template <typename T>
T Unflatten(const TreeSpec& spec, std::vector<Tensor> leaves, T start = {}) {
  internal::ExpectFit(spec.LeafCount() == leaves.size(), spec);
  Tensor* leaf = leaves.data();
  internal::Assign(start, spec, leaf);
  return start;
}

// `tree` with each tensor replaced by function(tensor, the same tensor of each of `others`...).
// Throws unless the structures are equal.
template <typename F, typename T, std::same_as<T>... Others>
T TreeMap(F&& function, const T& tree, const Others&... others) {
  FlatTree flat = Flatten(tree);
  [&](const auto&... other) {
    (internal::ExpectFit(other.spec == flat.spec, other.spec), ...);
    for (size_t i = 0; i < flat.leaves.size(); ++i) {
      if (flat.leaves[i].type().is_tensor())
        flat.leaves[i] = function(flat.leaves[i], other.leaves[i]...);
    }
  }(Flatten(others)...);
  return Unflatten(flat.spec, std::move(flat.leaves), tree);
}

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TREE_H_
