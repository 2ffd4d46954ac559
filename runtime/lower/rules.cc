#include "isotrace/runtime/lower/rules.h"

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/error.h"

namespace isotrace::runtime {
namespace {

// Rules are added only while globals are constructed.
class RuleProvider final : public Provider {
 public:
  RuleProvider(std::string_view name, bool opens_composites)
      : name_(name), opens_composites_(opens_composites) {}

  void Add(const Rule& rule) {
    if (!rules_.emplace(rule.op, rule).second) Fail(name_, " has two rules for ", rule.op);
  }

  bool empty() const { return rules_.empty(); }
  std::string_view name() const override { return name_; }
  bool OpensComposites() const override { return opens_composites_; }

  std::optional<Placement> Claim(const Node& call) const override {
    const Rule* rule = RuleFor(call);
    return rule == nullptr ? std::nullopt : std::optional(rule->placement);
  }

  bool Lower(Lowering& lowering, const Group& group) const override {
    const Rule& rule = *RuleFor(group.call());
    if (!rule.takes_empty && lowering.HasEmptyValue(group)) return false;
    const Arrays results = rule.lower(lowering, group);
    if (results.empty()) return false;
    lowering.Define(group, results);
    return true;
  }

 private:
  const Rule* RuleFor(const Node& call) const {
    for (const std::string_view op : {std::string_view(call.op().name()), std::string_view()}) {
      const auto found = rules_.find(op);
      if (found != rules_.end() && found->second.takes(call)) return &found->second;
    }
    return nullptr;
  }

  std::string_view name_;
  bool opens_composites_;
  absl::flat_hash_map<std::string_view, Rule> rules_;
};

RuleProvider& Simd() {
  // Its loops fuse what most composites turn into.
  static absl::NoDestructor<RuleProvider> provider("simd", /*opens_composites=*/true);
  return *provider;
}

RuleProvider& OneDnn() {
  static absl::NoDestructor<RuleProvider> provider("onednn", /*opens_composites=*/false);
  return *provider;
}

}  // namespace

SimdRule::SimdRule(const Rule& rule) { Simd().Add(rule); }
OneDnnRule::OneDnnRule(const Rule& rule) { OneDnn().Add(rule); }

const Provider& SimdProvider() { return Simd(); }
const Provider* OneDnnProvider() { return OneDnn().empty() ? nullptr : &OneDnn(); }

}  // namespace isotrace::runtime
