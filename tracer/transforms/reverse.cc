#include "isotrace/tracer/transforms/reverse.h"

#include <ranges>
#include <utility>

#include "isotrace/tracer/transforms/transform_mode.h"

namespace isotrace::transforms {

class Tape::Recording final : public TransformMode {
 public:
  explicit Recording(Tape& tape) : TransformMode("Grad", Level::Kind::kTransparent), tape_(tape) {}

  Tensor Track(const Tensor& value, const Op* op) {
    return HasTangent(value) ? level().Wrap(value.type(), value, tape_.slot_count_++, op) : value;
  }

  Slots SlotsOf(const Tensors& tensors) const {
    Slots slots;
    for (const Tensor& x : tensors) slots.push_back(level().Owns(x) ? Level::Slot(x) : kConstant);
    return slots;
  }

  Tensors Handle(const OpCall& call) override {
    if (!Any(Owned(level(), call.inputs))) return Dispatch(call);
    std::shared_ptr<const OpRules> rules = RulesOf(call.op);
    if (Opens(call, *rules, rules->vjp != nullptr)) return Open(call);
    OpCall lower = call.With(Unwrap(level(), call.inputs));
    if (rules->zero_derivative) return Dispatch(lower);

    Tensors results = rules->record != nullptr ? rules->record(lower) : Dispatch(lower);
    const size_t count = rules->record != nullptr ? lower.Infer().size() : results.size();
    Tensors handles;
    for (size_t i = 0; i < count; ++i) handles.push_back(Track(results[i], &call.op));
    tape_.entries_.push_back({std::move(lower), std::move(rules), std::move(results),
                              SlotsOf(call.inputs), SlotsOf(handles), CurrentOrigin()});
    return handles;
  }

 private:
  Tape& tape_;
};

Tape::Tape(TensorsFunction f, const Tensors& inputs, const Flags& active) {
  Recording mode(*this);
  Tensors handles = ReviveAll(inputs);
  for (size_t i = 0; i < handles.size(); ++i) {
    if (active[i]) handles[i] = mode.Track(handles[i], nullptr);
  }
  input_slots_ = mode.SlotsOf(handles);
  const Tensors results = mode.Run(f, handles);
  result_slots_ = mode.SlotsOf(results);
  results_ = Unwrap(mode.level(), results);
}

void Tape::PullThrough(const Entry& entry, std::vector<Tensor>& cotangents) {
  Tensors given;
  for (const size_t slot : entry.result_slots) {
    given.push_back(slot == kConstant ? Tensor() : std::move(cotangents[slot]));
  }
  // An op that the result does not depend on needs no rule.
  if (!AnyDefined(given)) return;
  Flags needed;
  for (const size_t slot : entry.input_slots) needed.push_back(slot != kConstant);

  const OriginScope origin(entry.origin);
  try {
    if (!entry.rules->vjp) FailWithoutDerivative(entry.call.op);
    const Tensors pulled = entry.rules->vjp({{entry.call, entry.results}, given, needed});
    for (size_t i = 0; i < pulled.size(); ++i) {
      if (!needed[i] || !pulled[i].defined()) continue;
      Tensor& total = cotangents[entry.input_slots[i]];
      total = Accumulate(total, AsCotangentOf(entry.call.inputs[i], pulled[i]));
    }
  } catch (const Error& error) {
    const std::string place = ToString(entry.origin.source);
    FailWith(error.status().code(), "differentiating ", entry.call.name(),
             place.empty() ? "" : " at ", place, ": ", error.what());
  }
}

Tensors Tape::Pull(const Tensors& cotangents) const {
  std::vector<Tensor> by_slot(slot_count_);
  for (size_t i = 0; i < cotangents.size(); ++i) {
    const size_t slot = result_slots_[i];
    if (slot != kConstant) by_slot[slot] = Accumulate(by_slot[slot], cotangents[i]);
  }
  for (const Entry& entry : std::views::reverse(entries_)) PullThrough(entry, by_slot);
  Tensors pulled;
  for (const size_t slot : input_slots_) {
    pulled.push_back(slot == kConstant ? Tensor() : by_slot[slot]);
  }
  return pulled;
}

}  // namespace isotrace::transforms
