#include "isotrace/runtime/schedule/schedule.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using Kind = Group::Kind;
using kernels::Activation;
using kernels::Epilogue;

// Bounds a kernel's registers and streams, and the cost of merging groups.
constexpr size_t kMaxFusedNodes = 96;

const Node* OwnLoop(const Node& call) {
  return IsReduction(call) ? call.input(0) : IsScatter(call) ? call.input(2) : &call;
}

// Two clamps in a row are one. An activation that follows the residual moves that ahead of it.
bool AppendActivation(Epilogue& epilogue, const Activation& next) {
  Activation& activation = epilogue.activation;
  if (activation.kind == Activation::Kind::kNone) {
    activation = next;
    if (epilogue.has_residual()) epilogue.residual = Epilogue::Residual::kBeforeActivation;
    return true;
  }
  if (activation.is_smooth() || next.is_smooth() ||
      epilogue.residual == Epilogue::Residual::kAfterActivation) {
    return false;
  }
  activation.low = std::clamp(activation.low, next.low, next.high);
  activation.high = std::clamp(activation.high, next.low, next.high);
  return true;
}

// One sweep in the graph's order. A group is open until a call outside it uses one of its values.
// Until then it can be put off to any later point, so joining open groups never makes a cycle.
class Scheduler {
 public:
  Scheduler(const ShapeEnv& sizes, Placer placer, Fusions fusions)
      : sizes_(sizes), placer_(placer), fusions_(fusions) {}

  void Add(const Node& node) {
    const size_t position = members_.size();
    Member member = Place(node);
    member.position = position;
    Draft& draft = drafts_[member.draft];
    draft.group.nodes.push_back(&node);
    if (draft.open) draft.last = position;
    members_.emplace(&node, member);
  }

  std::vector<Group> Finish() && {
    // A group runs where its last call stood, and a view follows the group that it shows.
    std::vector<std::tuple<size_t, bool, size_t>> order;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      Group& group = drafts_[i].group;
      if (group.nodes.empty()) continue;
      std::ranges::sort(group.nodes, {}, [&](const Node* n) { return members_.at(n).position; });
      for (const Node* node : group.nodes) {
        const auto inside = [&](const Node* user) { return DraftOf(user) == &drafts_[i]; };
        if (!std::ranges::all_of(node->users(), inside)) group.results.push_back(node);
      }
      const Draft* shown = DraftOf(members_.at(group.nodes[0]).shows);
      order.emplace_back(std::max(drafts_[i].last, shown != nullptr ? shown->last : 0),
                         group.kind == Kind::kView, i);
    }
    std::ranges::sort(order);
    std::vector<Group> groups;
    groups.reserve(order.size());
    for (const auto& key : order) groups.push_back(std::move(drafts_[std::get<2>(key)].group));
    return groups;
  }

 private:
  struct Draft {
    Group group;
    size_t last = 0;
    bool open = true;
    std::optional<Dims> reduced;  // The dimensions that its values of Role::kRows lack.
  };

  // How a value of a fused group relates to the group's loop.
  enum class Role : uint8_t {
    kElements,  // It has the loop's shape.
    kRows,      // It is the same along the reduced dimensions, and the loop can use it.
    kTotal,     // It is complete only when the loop has ended.
  };

  struct Member {
    size_t draft = 0;
    Role role = Role::kElements;
    const Node* shows = nullptr;  // For a view, the value behind it that is no view.
    size_t position = 0;
  };

  Draft* DraftOf(const Node* node) {
    const auto found = members_.find(node);
    return found == members_.end() ? nullptr : &drafts_[found->second.draft];
  }

  size_t Begin(Kind kind, const Node* loop = nullptr) {
    drafts_.push_back({.group = {.kind = kind, .loop = loop}});
    return drafts_.size() - 1;
  }

  const Node* Shown(const Node* node) const {
    const auto found = members_.find(node);
    return found == members_.end() || found->second.shows == nullptr ? node : found->second.shows;
  }

  void Close(const Node* value) {
    if (Draft* draft = DraftOf(Shown(value))) draft->open = false;
  }

  bool Equal(const SymInt& a, const SymInt& b) const {
    return a.Is(b) || (!(a.is_constant() && b.is_constant()) && sizes_.Known(a == b) == true);
  }

  bool EqualShapes(const Node& a, const Node& b) const {
    return std::ranges::equal(a.type().shape(), b.type().shape(),
                              [&](const SymInt& x, const SymInt& y) { return Equal(x, y); });
  }

  // Whether `node` only splits the dimension that a lone index_select has chosen along, as a lookup
  // by a matrix of indices does. The loop can then have the split shape.
  bool SplitsSelection(const Node& node) {
    if (!node.Calls(prim::reshape)) return false;
    const Node& selection = *node.input(0);
    const Draft* draft = OpenLoopOf(&selection);
    if (draft == nullptr || !selection.Calls(prim::index_select) || selection.users().size() != 1 ||
        draft->group.nodes.size() != 1 || node.type().rank() <= selection.type().rank()) {
      return false;
    }
    const int64_t rank = selection.type().rank(),
                  along = WrapDim(selection.attr("dim").integer(), rank);
    for (int64_t dim = 0; dim < rank; ++dim) {
      if (dim != along &&
          !Equal(selection.type().size(dim), node.type().size(dim < along ? dim : dim - rank)))
        return false;
    }
    return true;
  }

  Member Place(const Node& node) {
    if (SplitsSelection(node)) {
      DraftOf(node.input(0))->group.loop = &node;
      return {members_.at(node.input(0)).draft};
    }
    if (IsView(node) || node.Calls(prim::getitem))
      return {.draft = Begin(Kind::kView), .shows = Shown(node.input(0))};
    const Placement placement = placer_(node);
    for (size_t i = node.inputs().size();
         fusions_.epilogues && placement != Placement::kApart && i-- > 0;) {
      if (JoinsEpilogue(node, i)) return {members_.at(node.input(i)).draft};
    }
    // A product reads widened weights from where they lie.
    if (placement == Placement::kLoop && !IsWidenedWeights(node)) return PlaceInLoop(node);
    for (const Node* input : node.inputs()) Close(input);
    return {
        Begin(placement == Placement::kProduct ? Kind::kProduct : Kind::kSingle, OwnLoop(node))};
  }

  Member PlaceInLoop(const Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!IsReadInPlace(node, i)) Close(node.input(i));
    }
    if (IsScatter(node)) return {JoinLoop(node, OwnLoop(node)).draft, Role::kTotal};
    if (!IsReduction(node)) return JoinLoop(node, LoopOf(node));
    const Node* value = node.input(0);
    const Dims dims = ReducedDimsOf(node);
    const Draft* open = OpenLoopOf(value);
    const bool stays = node.attr("keepdim").boolean();
    const bool can_stay = stays && open != nullptr && open->reduced.value_or(dims) == dims;
    if (!can_stay && CanTotal(value)) return {members_.at(value).draft, Role::kTotal};
    const size_t draft = JoinLoop(node, value, stays ? std::optional(dims) : std::nullopt).draft;
    return {draft, stays ? Role::kRows : Role::kTotal};
  }

  // Adds `node` to the epilogue that its operand `index` ends, if it fits there.
  bool JoinsEpilogue(const Node& node, size_t index) {
    const Node& value = *node.input(index);
    Draft* draft = DraftOf(&value);
    if (draft == nullptr || draft->group.kind != Kind::kProduct || value.users().size() != 1 ||
        value.type().dtype() != DType::kFloat32 || !IsF32Pointwise(node) ||
        !EqualShapes(node, value)) {
      return false;
    }
    Group& group = draft->group;
    Epilogue& epilogue = group.epilogue;
    if (const Activation next = ActivationOf(node); next.kind != Activation::Kind::kNone) {
      return AppendActivation(epilogue, next);
    }
    const bool adds = node.Calls(prim::add);
    if (!adds && !node.Calls(prim::mul)) return false;
    const Node* other = node.input(1 - index);
    if (other->type().dtype() != DType::kFloat32) return false;
    const bool is_early = group.nodes.size() == (adds && epilogue.scale ? 2 : 1);
    if (is_early && IsPerChannel(other->type(), *group.nodes[0])) {
      (adds ? epilogue.bias : epilogue.scale) = true;
    } else if (adds && !epilogue.has_residual() && EqualShapes(*other, value)) {
      epilogue.residual = Epilogue::Residual::kAfterActivation;
    } else {
      return false;
    }
    group.epilogue_operands.push_back(other);
    Close(other);
    return true;
  }

  bool IsPerChannel(const Type& type, const Node& product) const {
    const int64_t along = ChannelDim(product);
    if (type.rank() < -along) return false;
    for (int64_t dim = -type.rank(); dim < 0; ++dim) {
      if (!Equal(type.size(dim), dim == along ? product.type().size(dim) : 1)) return false;
    }
    return true;
  }

  // The open fused group that has `value` at hand inside its loop, or null.
  Draft* OpenLoopOf(const Node* value) {
    Draft* draft = DraftOf(value);
    return fusions_.loops && draft != nullptr && draft->open && draft->group.kind == Kind::kFused &&
                   members_.at(value).role != Role::kTotal
               ? draft
               : nullptr;
  }

  // A total needs nothing but its operand, so it can join that value's loop even once it is closed.
  bool CanTotal(const Node* value) {
    const Draft* draft = DraftOf(value);
    return fusions_.loops && draft != nullptr && draft->group.kind == Kind::kFused &&
           members_.at(value).role == Role::kElements && draft->group.nodes.size() < kMaxFusedNodes;
  }

  // A call on the rows' values stays in their loop. Any other has a loop of its own shape.
  const Node* LoopOf(const Node& node) {
    for (const Node* input : node.inputs()) {
      const Draft* draft = OpenLoopOf(input);
      if (draft != nullptr && members_.at(input).role == Role::kRows && EqualShapes(node, *input)) {
        return draft->group.loop;
      }
    }
    return &node;
  }

  // Merges the open groups of `node`'s operands that run over the shape of `loop`, and that agree
  // on what is `reduced`.
  Member JoinLoop(const Node& node, const Node* loop, std::optional<Dims> reduced = std::nullopt) {
    size_t size = 1;
    absl::InlinedVector<const Draft*, 3> counted;
    for (const Node* input : node.inputs()) {
      const Draft* draft = OpenLoopOf(input);
      if (draft != nullptr && std::ranges::find(counted, draft) != counted.end()) continue;
      if (draft != nullptr && EqualShapes(*draft->group.loop, *loop) &&
          size + draft->group.nodes.size() <= kMaxFusedNodes &&
          (!reduced || !draft->reduced || reduced == draft->reduced)) {
        if (!reduced) reduced = draft->reduced;
        size += draft->group.nodes.size();
        counted.push_back(draft);
      } else {
        Close(input);
      }
    }
    std::optional<size_t> joined;
    for (const Node* input : node.inputs()) {
      if (OpenLoopOf(input) == nullptr) continue;
      const size_t draft = members_.at(input).draft;
      joined = joined ? Merge(*joined, draft) : draft;
    }
    const size_t draft = joined ? *joined : Begin(Kind::kFused, OwnLoop(node));
    drafts_[draft].reduced = std::move(reduced);
    return {draft, !joined || EqualShapes(node, *loop) ? Role::kElements : Role::kRows};
  }

  size_t Merge(size_t into, size_t from) {
    if (into == from) return into;
    if (drafts_[into].group.nodes.size() < drafts_[from].group.nodes.size()) std::swap(into, from);
    for (const Node* node : std::exchange(drafts_[from].group.nodes, {})) {
      members_.at(node).draft = into;
      drafts_[into].group.nodes.push_back(node);
    }
    return into;
  }

  const ShapeEnv& sizes_;
  Placer placer_;
  Fusions fusions_;
  std::vector<Draft> drafts_;
  absl::flat_hash_map<const Node*, Member> members_;
};

void Verify(absl::Span<const Node* const> calls, absl::Span<const Group> groups) {
  absl::flat_hash_set<const Node*> pending(calls.begin(), calls.end());
  for (const Group& group : groups) {
    for (const Node* node : group.nodes) {
      const auto is_pending = [&](const Node* input) { return pending.contains(input); };
      if (std::ranges::any_of(node->inputs(), is_pending) || pending.erase(node) == 0) {
        FailWith(absl::StatusCode::kInternal, "fusion put ", node->name(), " out of order");
      }
    }
  }
  if (!pending.empty()) FailWith(absl::StatusCode::kInternal, "fusion lost a call");
}

}  // namespace

std::vector<Group> Schedule(const ShapeEnv& sizes, absl::Span<const Node* const> calls,
                            Placer placer, Fusions fusions) {
  Scheduler scheduler(sizes, placer, fusions);
  for (const Node* call : calls) scheduler.Add(*call);
  std::vector<Group> groups = std::move(scheduler).Finish();
  Verify(calls, groups);
  return groups;
}

Group Group::Of(const Node& call) { return {Kind::kSingle, {&call}, {&call}, OwnLoop(call)}; }

std::string ToString(const Group& group) {
  static constexpr std::array kKinds = {"view", "single", "fused", "product"};
  const auto name = [](std::string* text, const Node* node) { *text += node->name(); };
  return absl::StrCat(kKinds[static_cast<size_t>(group.kind)], ": ",
                      absl::StrJoin(group.nodes, " ", name), " -> ",
                      absl::StrJoin(group.results, " ", name));
}

}  // namespace isotrace::runtime
