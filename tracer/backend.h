// What lies below the modes: the back end that computes.
#ifndef ISOTRACE_TRACER_BACKEND_H_
#define ISOTRACE_TRACER_BACKEND_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// A back end serves all threads at once. It never sees structural ops, custom ops, `reshape` and
// `detach`, which share their operand's memory, or a call that is emulated for its dtypes.
class Backend {
 public:
  virtual ~Backend() = default;

  // Whether it has a kernel for this composite. Others are opened.
  virtual bool Keeps(const Op& /*composite*/) const { return false; }
  // Every defined operand has data and a static type, and `types` are the results'.
  virtual Tensors Run(const OpCall& call, const Types& types) const = 0;
};

// A global of this type makes linking a target enough to compute. The highest priority wins.
class BackendRegistration {
 public:
  BackendRegistration(const Backend& backend, int priority);
};

// Makes this thread compute on `backend` while it lives.
class BackendScope {
 public:
  explicit BackendScope(const Backend& backend);
  BackendScope(const BackendScope&) = delete;
  BackendScope& operator=(const BackendScope&) = delete;
  ~BackendScope();

 private:
  const Backend* previous_;
};

// A tensor of `type` with no data. A number, whose type is its value, stays that number.
Tensor FakeOf(const Type& type);

// Whether all the operands have data and all the attributes are integers, so that `call` can run.
bool IsConcrete(const OpCall& call);

namespace internal {

bool BackendKeeps(const Op& composite);
// Computes `call`, or gives fake results if it is not concrete.
Tensors Execute(const OpCall& call);

}  // namespace internal
}  // namespace isotrace

#endif  // ISOTRACE_TRACER_BACKEND_H_
