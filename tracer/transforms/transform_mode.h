// What the modes of reverse mode, forward mode and batching have in common.
#ifndef ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_
#define ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_

#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/transforms/helpers.h"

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

  // Handles a composite by handling the ops that it is made of.
  Tensors Open(const OpCall& call) {
    const ModeScope resume(*this);
    return Decompose(call);
  }

 private:
  Level level_;
};

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_TRANSFORM_MODE_H_
