#include "isotrace/formats/aten/binding.h"

#include <algorithm>
#include <map>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/aten/foreach.h"
#include "isotrace/formats/aten/out_forms.h"
#include "isotrace/formats/aten/registered.h"

namespace isotrace::aten {
namespace {

std::multimap<std::string_view, Binding>& Table() {
  static absl::NoDestructor<std::multimap<std::string_view, Binding>> table;
  return *table;
}

const Binding* BindingNamed(std::string_view name) {
  const auto found = Table().find(absl::StripSuffix(name, ".default"));
  return found == Table().end() ? nullptr : &found->second;
}

// "add" for "add_" and "__and__" for "__iand__". Empty unless `op` works in place.
std::string FunctionalForm(std::string_view op) {
  if (!op.ends_with("__")) return absl::ConsumeSuffix(&op, "_") ? std::string(op) : "";
  const bool in_place = op != "__invert__" && absl::ConsumePrefix(&op, "__i");
  return in_place ? absl::StrCat("__", op) : "";
}

}  // namespace

Family::Family(std::initializer_list<Binding> bindings) {
  for (const Binding& binding : bindings) {
    for (const std::string_view name : absl::StrSplit(binding.names, ' ', absl::SkipEmpty())) {
      Table().emplace(absl::StripSuffix(name, ".default"), binding);
    }
  }
}

Result Overload::Run(const Call& call) const {
  return registered != nullptr ? CallRegistered(*registered, call) : binding->function(call);
}

Overload FindOverload(std::string_view name) {
  const std::string_view op = name.substr(0, name.find('.'));
  if (const Op* registered = absl::StrContains(op, "::") ? Op::Find(op) : nullptr)
    return {.registered = registered};
  if (const std::string each = ElementOverload(name); !each.empty()) return FindOverload(each);
  if (const std::optional<std::string> plain = WithoutOuts(name)) {
    const Binding* binding = FindOverload(*plain).binding;
    // add.out is add.Tensor.
    if (binding == nullptr) binding = FindOverload(*plain + ".Tensor").binding;
    return {.binding = binding, .has_outs = true};
  }
  const std::string functional = FunctionalForm(op);
  const Binding* binding = BindingNamed(name);
  if (binding == nullptr && !functional.empty()) {
    binding = BindingNamed(absl::StrCat(functional, name.substr(op.size())));
  }
  // A special function of a number, as special_zeta.self_scalar is.
  if (binding == nullptr && op.starts_with("special_") && name.ends_with("_scalar"))
    binding = BindingNamed(op);
  if (binding != nullptr) return {binding, !functional.empty(), binding->aliasing};
  if (!op.ends_with("_copy")) return {};
  binding = BindingNamed(absl::StrCat(absl::StripSuffix(op, "_copy"), name.substr(op.size())));
  return {binding != nullptr && binding->aliasing != Aliasing::kNever ? binding : nullptr};
}

std::vector<std::string> BoundNames() {
  std::vector<std::string> names;
  for (const auto& [name, binding] : Table()) names.emplace_back(name);
  return names;
}

}  // namespace isotrace::aten
