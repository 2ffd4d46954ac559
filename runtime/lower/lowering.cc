#include "isotrace/runtime/lower/lowering.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/lower/views.h"
#include "isotrace/runtime/lower/windows.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {

using kernels::Layout;

void Lowering::Lower(const Group& group) {
  plan_.set_nodes(group.nodes);
  const Node& call = group.call();
  // A tuple's kernel has defined its elements. Without the pass that drops dead code, nothing may
  // need a loop.
  if (call.Calls(prim::getitem) || (group.kind == Group::Kind::kFused && group.results.empty()))
    return;
  if (group.kind == Group::Kind::kView) return Define(call, LowerView(*this, call));
  if (call.Calls(prim::full)) return Define(call, LowerFull(*this, call));
  // Ours copies the parts of nested cats straight to their places.
  const auto is_ours = [&](const Node& part) {
    return setting_.claims.On(part)[0] == &SimdProvider();
  };
  const bool is_inner =
      group.nodes.size() == 1 && IsInsideCat(call) && is_ours(call) && is_ours(*call.users()[0]);
  if ((IsJoinedWeights(call) || IsWidenedWeights(call) || IsPadding(call) || is_inner) &&
      setting_.claims.PlacementOf(call) != Placement::kApart && !HasEmptyValue(group)) {
    deferred_.insert(&call);
    return;
  }
  Offer(group);
}

// What no provider takes as a group is offered call by call.
void Lowering::Offer(const Group& group) {
  for (const Provider* provider : setting_.claims.On(group.call())) {
    if (Offer(group, *provider)) return;
  }
  if (Offer(group, ReferenceProvider())) return;
  for (const Node* call : group.nodes) Offer(Group::Of(*call));
}

bool Lowering::Offer(const Group& group, const Provider& provider) {
  if (!provider.Lower(*this, group)) return false;
  // Calls that it has passed on have their provider already.
  for (size_t i = 0; setting_.takers != nullptr && i < group.nodes.size(); ++i) {
    setting_.takers->try_emplace(group.nodes[i], &provider);
  }
  return true;
}

Arrays Lowering::PassOn(const Provider& provider, const Group& group) {
  const absl::Span<const Provider* const> claims = setting_.claims.On(group.call());
  for (const auto* next = std::ranges::find(claims, &provider) + 1;
       next < claims.end() && *next != &ReferenceProvider(); ++next) {
    if (Offer(group, **next)) return {ArrayOf(*group.nodes.back())};
  }
  return {};
}

Arrays Lowering::ApplyEpilogue(const Group& group, Array product) {
  Define(group.call(), std::move(product));
  const Node* last = group.nodes.back();
  const absl::Span<const Node* const> calls = absl::MakeSpan(group.nodes).subspan(1);
  const auto loops = [&](const Node* call) {
    return setting_.claims.PlacementOf(*call) == Placement::kLoop;
  };
  if (!calls.empty() && std::ranges::all_of(calls, loops)) {
    Offer({Group::Kind::kFused, {calls.begin(), calls.end()}, {last}, last});
  } else {
    for (const Node* call : calls) Offer(Group::Of(*call));
  }
  return {ArrayOf(*last)};
}

void Lowering::Define(const Group& group, const Arrays& results) {
  const Node& last = *group.nodes.back();
  if (group.kind == Group::Kind::kFused) {
    for (size_t i = 0; i < results.size(); ++i) Define(*group.results[i], results[i]);
  } else if (last.is_tuple()) {
    for (const Node* item : last.users()) Define(*item, results[item->attr("index").integer()]);
  } else {
    Define(last, results[0]);
  }
}

Extents Lowering::SizesOf(const Type& symbolic) const {
  const Type type = symbolic.Substitute(setting_.bindings);
  ByteCount(type);
  Extents sizes;
  for (const SymInt& size : type.shape()) sizes.push_back(size.value());
  return sizes;
}

// A result is empty only if an operand is, or if the group's first call makes it from nothing.
bool Lowering::HasEmptyValue(const Group& group) const {
  const auto is_empty = [&](const Node* input) {
    const auto found = arrays_.find(input);
    return found != arrays_.end() && found->second.layout.numel() == 0;
  };
  const auto makes_empty = [&](const Type& type) { return kernels::Product(SizesOf(type)) == 0; };
  return std::ranges::any_of(group.call().types(), makes_empty) ||
         std::ranges::any_of(group.nodes, [&](const Node* node) {
           return std::ranges::any_of(node->inputs(), is_empty);
         });
}

Array Lowering::ArrayOf(const Node& node) {
  if (node.type().is_none()) return plan_.AddScalar(DType::kBool, 0);
  if (!node.type().is_number()) {
    if (const auto found = arrays_.find(&node); found != arrays_.end()) return found->second;
    if (!IsDeferred(node))
      FailWith(absl::StatusCode::kInternal, node.name(), " is not in this stage");
    Offer(Group::Of(node));
    return arrays_.at(&node);
  }
  const Scalar number = NumberOf(node);
  static_assert(std::endian::native == std::endian::little, "a bool is the first byte");
  return plan_.AddScalar(number.dtype(), IsFloating(number.dtype())
                                             ? std::bit_cast<int64_t>(number.ToDouble())
                                             : number.integer().value());
}

const void* Lowering::ConstantWeights(const Node& node) {
  const Array array = ArrayOf(node);
  const absl::Span<const std::byte> constant = plan_.ConstantBehind(array);
  // A view that changes with the sizes would be packed again for each of them.
  if (setting_.weights == nullptr || constant.empty() || IsView(BehindFixedViews(node)))
    return nullptr;
  setting_.weights->AddSource(constant);
  return plan_.ConstantData(array);
}

// Follows the views of `node` to the first place where they have to be dense, and back.
std::optional<Layout> Lowering::WantedLayout(const Node& node) const {
  constexpr size_t kMaxViews = 4;
  const auto is_output = [](const Node* user) { return user->kind() == Node::Kind::kOutput; };
  const auto reshapes = [](const Node* user) { return user->Calls(prim::reshape); };
  absl::InlinedVector<const Node*, kMaxViews + 1> chain = {&node};
  while (std::ranges::none_of(chain.back()->users(), is_output)) {
    const Nodes& users = chain.back()->users();
    if (chain.back()->Calls(prim::permute) && std::ranges::any_of(users, reshapes)) break;
    if (users.size() != 1 || chain.size() > kMaxViews ||
        (!users[0]->Calls(prim::permute) && !reshapes(users[0]))) {
      return std::nullopt;
    }
    chain.push_back(users[0]);
  }
  std::optional<Layout> layout = Layout::Dense(SizesOf(*chain.back()));
  for (size_t i = chain.size() - 1; i > 0 && layout; --i) {
    if (reshapes(chain[i])) {
      layout = layout->Reshaped(SizesOf(*chain[i - 1]));
      continue;
    }
    const Dims order = OrderOf(*chain[i]);
    Extents inverse(order.size());
    for (size_t dim = 0; dim < order.size(); ++dim) inverse[order[dim]] = static_cast<int64_t>(dim);
    layout = layout->Permuted(inverse);
  }
  return layout;
}

Array Lowering::NewRows(const Node& node) {
  std::optional<Layout> layout = WantedLayout(node);
  if (!layout || layout->strides.back() != 1) layout = Layout::Dense(SizesOf(node));
  return plan_.AddTemporary(node.type().dtype(), *layout);
}

Array Lowering::FreshCopy(const Node& node, const Extents& order) {
  const Array original = ArrayOf(node);
  Array copy = plan_.AddTemporary(original.dtype, Layout::Dense(original.sizes(), order));
  plan_.Copy(original, copy);
  return copy;
}

Arrays Lowering::DenseInputs(const Node& call) {
  Arrays inputs;
  for (const Node* input : call.inputs()) inputs.push_back(plan_.RowMajor(ArrayOf(*input)));
  return inputs;
}

Arrays Lowering::DenseResults(const Node& call) {
  Arrays results;
  for (const Type& type : call.types())
    results.push_back(plan_.AddTemporary(type.dtype(), Layout::Dense(SizesOf(type))));
  return results;
}

Arrays Lowering::EmitDense(const Node& call, kernels::KernelPtr kernel) {
  Arrays results = DenseResults(call);
  plan_.Emit(std::move(kernel), DenseInputs(call), results);
  return results;
}

}  // namespace isotrace::runtime
