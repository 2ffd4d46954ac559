// The providers of kernels, and which of them may take each call of a graph.
#ifndef ISOTRACE_RUNTIME_LOWER_PROVIDERS_H_
#define ISOTRACE_RUNTIME_LOWER_PROVIDERS_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "isotrace/ir/graph.h"
#include "isotrace/runtime/compile_options.h"
#include "isotrace/runtime/schedule/schedule.h"

namespace isotrace::runtime {

class Lowering;

// Thread-safe.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string_view name() const = 0;
  // How it would run the call, if it can at some sizes.
  virtual std::optional<Placement> Claim(const Node& call) const = 0;
  // Whether it would rather have what a composite turns into than leave that whole for a later
  // provider.
  virtual bool OpensComposites() const { return false; }
  // Gathers its calls into partitions, if it wants any. `is_free` says which are to be had.
  virtual bool Partition(Graph& /*graph*/, absl::FunctionRef<bool(const Node&)> /*is_free*/) const {
    return false;
  }
  // Emits kernels for a group whose first call it has claimed, and defines the results. False if
  // it declines these sizes.
  virtual bool Lower(Lowering& lowering, const Group& group) const = 0;
};

const Provider& SimdProvider();
// Null in a build without oneDNN.
const Provider* OneDnnProvider();
// It declines only groups of several calls.
const Provider& ReferenceProvider();
std::unique_ptr<const Provider> Adapt(std::shared_ptr<const KernelProvider> provider);

// Providers in their order.
class Providers {
 public:
  // The default order.
  Providers() : Providers(CompileOptions()) {}
  // Throws for a bad name.
  explicit Providers(const CompileOptions& options);

  absl::Span<const Provider* const> list() const { return list_; }
  bool has_users() const { return !users_.empty(); }

  // Whether these come before the reference kernels.
  bool prefers_simd() const;
  bool prefers_onednn() const;
  // Whether one of a user's would take the call as it is.
  bool IsClaimedByUser(const Node& call) const;
  // Whether one of them takes whole a call that could be opened.
  bool Keep(const Node& call) const;
  // Lets each gather partitions from what those before it leave.
  bool Partition(Graph& graph) const;

 private:
  std::vector<std::unique_ptr<const Provider>> users_;
  std::vector<const Provider*> list_;
};

// The providers' claims on one graph's calls, which each provider is asked for once.
class Claims {
 public:
  // Throws if a call that needs a kernel has no provider.
  Claims(const Graph& graph, const Providers& providers);

  // In their order.
  absl::Span<const Provider* const> On(const Node& call) const {
    return claims_[call.id()].providers;
  }
  // That of the first claim.
  Placement PlacementOf(const Node& call) const { return claims_[call.id()].placement; }

 private:
  struct Entry {
    absl::InlinedVector<const Provider*, 3> providers;
    Placement placement = Placement::kSingle;
  };

  std::vector<Entry> claims_;  // By node id.
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_PROVIDERS_H_
