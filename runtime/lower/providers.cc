#include "isotrace/runtime/lower/providers.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using List = absl::Span<const Provider* const>;

std::string NamesOf(List providers) {
  return absl::StrJoin(providers, ", ", [](std::string* text, const Provider* provider) {
    *text += provider->name();
  });
}

// No kernel can stand for these.
bool IsForTheExecutor(const Node& call) {
  return call.op().traits().structural || call.op().draws();
}

}  // namespace

Providers::Providers(const CompileOptions& options) {
  std::vector<const Provider*> known;
  for (const std::shared_ptr<const KernelProvider>& provider : options.providers) {
    if (provider == nullptr) Fail("a kernel provider is null");
    known.push_back(users_.emplace_back(Adapt(provider)).get());
  }
  known.insert(known.end(), {&SimdProvider(), OneDnnProvider(), &ReferenceProvider()});
  std::erase(known, nullptr);
  for (const Provider* provider : known) {
    if (!IsIdentifier(provider->name()) ||
        std::ranges::count(known, provider->name(), &Provider::name) > 1) {
      Fail("a kernel provider needs an identifier of its own as its name, not '", provider->name(),
           "'");
    }
  }
  for (const std::string& name : options.kernels) {
    const auto found = std::ranges::find(known, name, &Provider::name);
    if (found == known.end())
      Fail("no kernel provider is named '", name, "'; there are ", NamesOf(known));
    if (std::ranges::count(list_, *found) > 0)
      Fail("the kernel provider ", name, " is listed twice");
    list_.push_back(*found);
  }
  if (list_.empty()) list_ = std::move(known);
  if (options.int8_weights && !prefers_simd())
    Fail("int8 weights need the kernel provider simd, ahead of reference");
  if (options.compute == CompileOptions::Compute::kInt8 && !prefers_simd())
    Fail("computing in int8 needs the kernel provider simd, ahead of reference");
  if (options.compute == CompileOptions::Compute::kBFloat16 && !prefers_onednn()) {
    Fail("computing in bf16 needs the kernel provider onednn, ",
         OneDnnProvider() == nullptr ? "and this build has none" : "ahead of reference");
  }
}

bool Providers::prefers_simd() const {
  return std::ranges::find(list_, &SimdProvider()) < std::ranges::find(list_, &ReferenceProvider());
}

bool Providers::prefers_onednn() const {
  return std::ranges::find(list_, OneDnnProvider()) <
         std::ranges::find(list_, &ReferenceProvider());
}

bool Providers::IsClaimedByUser(const Node& call) const {
  return std::ranges::any_of(users_, [&](const std::unique_ptr<const Provider>& user) {
    return std::ranges::count(list_, user.get()) > 0 && user->Claim(call);
  });
}

bool Providers::Keep(const Node& call) const {
  if (IsForTheExecutor(call)) return false;
  for (const Provider* provider : list_) {
    if (provider->Claim(call)) return true;
    if (provider->OpensComposites()) break;
  }
  return false;
}

bool Providers::Partition(Graph& graph) const {
  bool changed = false;
  for (size_t i = 0; i < list_.size(); ++i) {
    changed |= list_[i]->Partition(graph, [&](const Node& call) {
      return !IsForTheExecutor(call) &&
             std::ranges::none_of(list().first(i), [&](const Provider* earlier) {
               return earlier->Claim(call) ||
                      (call.op().is_composite() && earlier->OpensComposites());
             });
    });
  }
  return changed;
}

Claims::Claims(const Graph& graph, const Providers& providers) : claims_(graph.id_limit()) {
  // What a user's provider asks of the sizes must not add to the graph's guards.
  std::optional<ShapeEnv> sizes;
  if (providers.has_users()) sizes.emplace(graph.sizes());
  const ShapeEnv::Scope scope(sizes ? &*sizes : nullptr);
  for (const Node& call : graph) {
    if (!call.is_call() || IsView(call) || call.Calls(prim::full)) continue;
    auto& [claimants, placement] = claims_[call.id()];
    for (const Provider* provider : IsForTheExecutor(call) ? List() : providers.list()) {
      const std::optional<Placement> claim = provider->Claim(call);
      if (claim && claimants.empty()) placement = *claim;
      if (claim) claimants.push_back(provider);
    }
    if (!claimants.empty()) continue;
    if (call.op().kind() == Op::Kind::kPrimitive && !IsForTheExecutor(call)) {
      Fail("no kernel provider among ", NamesOf(providers.list()), " takes ",
           DescribeCall(call.op(), call.input_types()), "; add reference to the list");
    }
    placement = Placement::kStage;
  }
}

}  // namespace isotrace::runtime
