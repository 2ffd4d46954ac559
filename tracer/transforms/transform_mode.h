// What the modes of reverse mode, forward mode and batching have in common.
#ifndef ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_
#define ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_

#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/dispatch/emulation.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {

class TransformMode : public DispatchMode {
 public:
  // A composite that does not touch this level's values stays whole for the modes below.
  bool Keeps(const Op& /*composite*/) const final { return true; }
  bool IsLevel() const final { return true; }

  Tensors Run(TensorsFunction f, const Tensors& handles) {
    const ModeScope scope(*this);
    return ReviveAll(f(handles));
  }

  const Level& level() const { return level_; }

 protected:
  TransformMode(const char* name, Level::Kind kind) : level_(name, kind) {}

  // Whether to differentiate the call by way of the ops that it is made of. Most rules are for real
  // numbers.
  static bool Opens(const OpCall& call, const OpRules& rules, bool has_rule) {
    if (call.op.is_composite() && !has_rule) return true;
    return !rules.takes_complex && internal::IsEmulatedComplex(call);
  }

  // Handles a call by handling those.
  Tensors Open(const OpCall& call) {
    const ModeScope resume(*this);
    return internal::Open(call);
  }

 private:
  Level level_;
};

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_
