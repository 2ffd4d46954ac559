#include "isotrace/tracer/mode_stack.h"

#include <algorithm>

#include "isotrace/ir/node.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

constinit thread_local internal::ActiveModes active;

bool HasDispatchMode(bool level) {
  const auto* link = active.dispatch;
  while (link != nullptr && link->mode->IsLevel() != level) link = link->below;
  return link != nullptr;
}

template <typename M>
Tensors RunHandler(const internal::ModeLink<M>*& top, const OpCall& call) {
  const internal::RestoreModes restore;
  Tensors results = std::exchange(top, top->below)->mode->Handle(call);
  if (!call.op.returns_tuple() && results.size() != 1) {
    Fail("a mode returned ", results.size(), " results for ", call.name(), ", which has one");
  }
  return results;
}

bool IsKept(const CompositeOp& op) {
  if (op.always_opens()) return false;
  if (active.dispatch == nullptr) return internal::BackendKeeps(op);
  return op.stays_whole() || active.dispatch->mode->Keeps(op);
}

Tensors Route(const OpCall& call) {
  if (active.function != nullptr) return RunHandler(active.function, call);
  if (call.op.is_composite() && !IsKept(AsComposite(call.op))) return Decompose(call);
  return active.dispatch != nullptr ? RunHandler(active.dispatch, call) : internal::Execute(call);
}

bool HasEnded(const Tensor& tensor) {
  return tensor.handle() != nullptr && !tensor.handle()->level->running;
}

}  // namespace

Tensors Dispatch(const OpCall& call) {
  const SourceScope source(call.source);
  try {
    ThrowIfStopped();
    if (std::ranges::none_of(call.inputs, HasEnded)) return Route(call);
    Tensors inputs;
    for (const Tensor& input : call.inputs) inputs.push_back(Revive(input));
    return Route(call.With(std::move(inputs)));
  } catch (const Error& error) {
    if (!source.is_outermost() || call.source.line() == 0) throw;
    FailWith(error.status().code(), error.what(), " (at ", ToString(call.source), ")");
  }
}

internal::RestoreModes::RestoreModes() : saved_(active) {}
internal::RestoreModes::~RestoreModes() { active = saved_; }

ModeScope::ModeScope(FunctionMode& mode) : function_{&mode, active.function} {
  active.function = &function_;
}
ModeScope::ModeScope(DispatchMode& mode) : dispatch_{&mode, active.dispatch} {
  active.dispatch = &dispatch_;
}

Isolation::Isolation(Keep keep, DispatchMode* bottom) {
  if (keep == Keep::kNothing) active = {};
  for (const auto* link = active.dispatch; link != nullptr; link = link->below) {
    if (!link->mode->IsLevel()) links_.push_back({link->mode});
  }
  if (bottom != nullptr) links_.push_back({bottom});
  for (size_t i = 1; i < links_.size(); ++i) links_[i - 1].below = &links_[i];
  active.dispatch = links_.empty() ? nullptr : links_.data();
}

bool AnyModeActive() { return active.function != nullptr || active.dispatch != nullptr; }
bool AnyLevelActive() { return HasDispatchMode(true); }
bool AnyObserverActive() { return active.function != nullptr || HasDispatchMode(false); }

}  // namespace isotrace
