#include "isotrace/tracer/transforms/forward.h"

#include <utility>
#include <vector>

#include "isotrace/tracer/transforms/transform_mode.h"

namespace isotrace::transforms {
namespace {

class ForwardMode final : public TransformMode {
 public:
  ForwardMode() : TransformMode("Jvp", Level::Kind::kTransparent) {}

  Tensors Wrap(Duals duals, const Op* op) {
    for (size_t i = 0; i < duals.values.size(); ++i) {
      Tensor& value = duals.values[i];
      if (!duals.tangents[i].defined() || !HasTangent(value)) continue;
      tangents_.push_back(AsTangentOf(value, duals.tangents[i]));
      value = level().Wrap(value.type(), value, tangents_.size() - 1, op);
    }
    return std::move(duals.values);
  }

  Tensors TangentsOf(const Tensors& tensors) const {
    Tensors tangents;
    for (const Tensor& x : tensors) {
      tangents.push_back(level().Owns(x) ? tangents_[Level::Slot(x)] : Tensor());
    }
    return tangents;
  }

  Tensors Handle(const OpCall& call) override {
    const Tensors tangents = TangentsOf(call.inputs);
    if (!AnyDefined(tangents)) return Dispatch(call);
    const std::shared_ptr<const OpRules> rules = RulesOf(call.op);
    if (Opens(call, *rules, rules->jvp != nullptr)) return Open(call);
    const OpCall lower = call.With(Unwrap(level(), call.inputs));
    if (rules->dual_call != nullptr) return Wrap(rules->dual_call(lower, tangents), &call.op);

    Tensors results = Dispatch(lower);
    if (rules->zero_derivative || std::ranges::none_of(results, HasTangent)) return results;
    if (!rules->jvp) FailWithoutDerivative(call.op);
    return Wrap({results, rules->jvp({{lower, results}, tangents})}, &call.op);
  }

 private:
  std::vector<Tensor> tangents_;  // By slot.
};

}  // namespace

Duals PushForward(TensorsFunction f, const Duals& inputs) {
  ForwardMode mode;
  const Tensors results =
      mode.Run(f, mode.Wrap({ReviveAll(inputs.values), ReviveAll(inputs.tangents)}, nullptr));
  return {Unwrap(mode.level(), results), mode.TangentsOf(results)};
}

}  // namespace isotrace::transforms
