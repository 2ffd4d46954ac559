// Runs a fused group as one loop if its reductions fit in tiles, and otherwise as several passes.
#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/loop/tiling.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/simd/loop_writer.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using Calls = absl::InlinedVector<const Node*, 16>;

class Passes {
 public:
  Passes(Lowering& lowering, const Group& group)
      : lowering_(lowering), group_(group), sizes_(lowering.SizesOf(*group.loop)) {
    for (const Node* call : group.nodes) {
      int depth = 0;
      for (const Node* input : call->inputs()) {
        if (IsPending(input)) depth = std::max(depth, pending_.at(input));
      }
      pending_[call] = depth + (IsReduction(*call) ? 1 : 0);
      deepest_ = std::max(deepest_, pending_[call]);
    }
    layout_ = ChooseLayout();
  }

  void Emit() {
    if (const std::optional<size_t> dim = TileDim()) {
      return EmitLoop(lowering_, layout_, dim, Behind(group_.results), group_.results);
    }
    for (int depth = 1; depth <= deepest_; ++depth) {
      EmitElements(depth);
      // What follows from the totals alone is computed once for each of them.
      const Calls few = Select([&](const Node& call, int own) {
        const auto fills = [&](const Node* user) { return IsPending(user) && FillsLoop(*user); };
        return own == depth && !FillsLoop(call) && !IsScatter(call) &&
               (IsResult(call) || std::ranges::any_of(call.users(), fills));
      });
      if (!few.empty()) EmitPass(Layout::Dense(lowering_.SizesOf(*few[0]), layout_.Order()), few);
    }
    EmitElements(deepest_ + 1);
    for (const Node* call : group_.results) {
      if (IsScatter(*call)) EmitPass(layout_, {call});
    }
  }

 private:
  bool IsPending(const Node* node) const { return pending_.contains(node); }
  bool IsResult(const Node& call) const { return std::ranges::count(group_.results, &call) > 0; }
  bool FillsLoop(const Node& call) const { return lowering_.SizesOf(call) == sizes_; }

  template <typename Test>
  Calls Select(Test test) const {
    Calls calls;
    for (const Node* call : group_.nodes) {
      if (IsPending(call) && test(*call, pending_.at(call))) calls.push_back(call);
    }
    return calls;
  }

  // The pending calls that `results` need, in order.
  Calls Behind(absl::Span<const Node* const> results) const {
    Calls calls;
    for (size_t i = group_.nodes.size(); i-- > 0;) {
      const Node* call = group_.nodes[i];
      const auto is_needed = [&](const Node* user) { return std::ranges::count(calls, user) > 0; };
      if (IsPending(call) &&
          (std::ranges::count(results, call) > 0 || std::ranges::any_of(call->users(), is_needed)))
        calls.push_back(call);
    }
    std::ranges::reverse(calls);
    return calls;
  }

  void EmitPass(const Layout& layout, const Calls& results) {
    EmitLoop(lowering_, layout, std::nullopt, Behind(results), results);
    for (const Node* result : results) pending_.erase(result);
  }

  // The totals of that depth, and the results that need none of them. A later pass computes its
  // operands again, unless that takes more than a few steps.
  void EmitElements(int depth) {
    constexpr size_t kFewSteps = 2;
    const auto is_total = [&](const Node* call) {
      return IsPending(call) && IsReduction(*call) && pending_.at(call) == depth;
    };
    const Calls results = Select([&](const Node& call, int own) {
      if (is_total(&call)) return true;
      if (own >= depth || IsScatter(call) || !FillsLoop(call)) return false;
      return IsResult(call) ||
             (std::ranges::any_of(call.users(), is_total) &&
              !std::ranges::all_of(call.users(), is_total) && Behind({&call}).size() > kFewSteps);
    });
    if (!results.empty()) EmitPass(layout_, results);
  }

  // The one dimension that all reductions are over, if tiles can hold it.
  std::optional<size_t> TileDim() const {
    std::optional<size_t> found;
    for (const Node* call : group_.nodes) {
      if (IsScatter(*call)) return std::nullopt;
      if (!IsReduction(*call)) continue;
      Dims dims = ReducedDimsOf(*call);
      dims.erase(std::ranges::remove(dims, 1, [&](int64_t dim) { return sizes_[dim]; }).begin(),
                 dims.end());
      if (dims.size() != 1 || (found && std::cmp_not_equal(*found, dims[0]))) return std::nullopt;
      found = dims[0];
    }
    const bool reused = deepest_ > 1 || std::ranges::any_of(group_.results, [&](const Node* call) {
                          return pending_.at(call) > 0 && FillsLoop(*call);
                        });
    return found && kernels::SuitsReducingInTiles(layout_, *found, reused, lowering_.threads())
               ? found
               : std::nullopt;
  }

  // An array that the loop reads or writes, in the loop's rank, and the passes over the loop that
  // it costs to go across it.
  struct Vote {
    Layout layout;
    double passes = 1;
  };

  // A table can be copied into the loop's order, unless it is larger or has another rank.
  Vote VoteOfTable(const Node& call, Layout table) const {
    const auto elements = static_cast<double>(kernels::Product(sizes_));
    const double share = static_cast<double>(table.numel()) / elements;
    if (table.rank() == sizes_.size())
      return {table, call.Calls(prim::index_select) && share <= 1 ? share : 2};
    const int64_t dim = WrapDim(call.attr("dim").integer(), std::ssize(table.sizes));
    const size_t added = sizes_.size() - table.rank();
    table.sizes.insert(table.sizes.begin() + dim, added, table.sizes[dim]);
    table.strides.insert(table.strides.begin() + dim, added, table.strides[dim]);
    return {table, 2};
  }

  // Results follow the layout of their operands, so that channels-last images stay so.
  Layout ChooseLayout() const {
    absl::InlinedVector<Vote, 4> votes;
    for (const Node* result : group_.results) {
      if (IsReduction(*result) || IsScatter(*result) || !FillsLoop(*result)) continue;
      if (std::optional<Layout> wanted = lowering_.WantedLayout(*result))
        votes.push_back({*wanted, 1.1});
    }
    absl::flat_hash_set<const Node*> seen;
    for (const Node* call : group_.nodes) {
      for (size_t i = 0; i < call->inputs().size(); ++i) {
        const Node& input = *call->input(i);
        if (IsPending(&input) || !input.type().is_tensor() || !seen.insert(&input).second) continue;
        const Layout layout = lowering_.ArrayOf(input).layout;
        if (layout.Repeats()) continue;
        if (i == 0 && (IsGather(*call) || IsScatter(*call)) && layout.rank() > 0) {
          votes.push_back(VoteOfTable(*call, layout));
        } else if (layout.sizes == sizes_) {
          votes.push_back({layout});
        }
      }
    }
    const auto innermost = [](const Layout& layout) {
      const Extents order = layout.Order();
      const auto found = std::find_if(order.rbegin(), order.rend(),
                                      [&](int64_t dim) { return layout.sizes[dim] > 1; });
      return found == order.rend() ? -1 : *found;
    };
    absl::InlinedVector<double, 8> support(sizes_.size() + 1);
    for (const Vote& vote : votes) support[innermost(vote.layout) + 1] += vote.passes;
    const auto* best = std::ranges::max_element(
        votes, {}, [&](const Vote& vote) { return support[innermost(vote.layout) + 1]; });
    return best == votes.end() ? Layout::Dense(sizes_)
                               : Layout::Dense(sizes_, best->layout.Order());
  }

  Lowering& lowering_;
  const Group& group_;
  Extents sizes_;
  Layout layout_;
  // The calls that have no array yet, each with the longest chain of reductions that leads to it.
  absl::flat_hash_map<const Node*, int> pending_;
  int deepest_ = 0;
};

Arrays LowerLoop(Lowering& lowering, const Group& group) {
  Passes(lowering, group).Emit();
  Arrays results;
  for (const Node* result : group.results) results.push_back(lowering.ArrayOf(*result));
  return results;
}

ISOTRACE_EARLY const SimdRule kLoop({.takes = HasLoopSteps,
                                     .lower = LowerLoop,
                                     .placement = Placement::kLoop});

}  // namespace
}  // namespace isotrace::runtime
