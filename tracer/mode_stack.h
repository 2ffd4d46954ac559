// The thread's stack of modes, which every op passes through. docs/modes.md is the guide.
#ifndef ISOTRACE_TRACER_MODE_STACK_H_
#define ISOTRACE_TRACER_MODE_STACK_H_

#include <cstdint>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/origin.h"

namespace isotrace {

class Mode {
 public:
  virtual ~Mode() = default;

  // Returns the call's results. The mode is suspended meanwhile, so Dispatch(call) lets the call go
  // on, and other ops that the handler runs are seen only by the modes after this one.
  virtual Tensors Handle(const OpCall& call) = 0;
};

// Sees each op as the user called it, before any dispatch-level mode does.
class FunctionMode : public Mode {};

// Sees primitives and custom ops: a composite is opened on its way here.
class DispatchMode : public Mode {
 public:
  // Whether to see this composite whole instead.
  virtual bool Keeps(const Op& /*composite*/) const { return false; }
  // True for a mode that records or reinterprets computation: a trace, a tape or a batching level.
  // An isolated trace hides such modes, and keeps those that only observe or rewrite.
  virtual bool IsLevel() const { return false; }
};

namespace internal {

// The stack is a linked list, so that suspending a mode is one assignment.
template <typename M>
struct ModeLink {
  M* mode = nullptr;
  const ModeLink* below = nullptr;
};

struct ActiveModes {
  const ModeLink<FunctionMode>* function = nullptr;
  const ModeLink<DispatchMode>* dispatch = nullptr;
};

// Puts the thread's stack back as it was at construction.
class RestoreModes {
 public:
  RestoreModes();
  RestoreModes(const RestoreModes&) = delete;
  RestoreModes& operator=(const RestoreModes&) = delete;
  ~RestoreModes();

 private:
  ActiveModes saved_;
};

}  // namespace internal

// Activates `mode` on this thread while it lives. The latest mode of a level sees a call first.
class ModeScope {
 public:
  explicit ModeScope(FunctionMode& mode);
  explicit ModeScope(DispatchMode& mode);

 private:
  internal::RestoreModes restore_;
  internal::ModeLink<FunctionMode> function_;
  internal::ModeLink<DispatchMode> dispatch_;
};

// Replaces the stack while it lives. This is all there is to isolating a trace.
class Isolation {
 public:
  enum class Keep : uint8_t { kObservers, kNothing };

  // `bottom`, unless null, goes below the modes that are kept, and so sees what they pass on.
  explicit Isolation(Keep keep, DispatchMode* bottom = nullptr);

 private:
  internal::RestoreModes restore_;
  std::vector<internal::ModeLink<DispatchMode>> links_;
};

// Whether the next op would meet any mode, any level, or any mode that is no level.
bool AnyModeActive();
bool AnyLevelActive();
bool AnyObserverActive();

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_MODE_STACK_H_
