// The back end that linking //runtime installs.
#ifndef ISOTRACE_RUNTIME_EAGER_EAGER_H_
#define ISOTRACE_RUNTIME_EAGER_EAGER_H_

#include "isotrace/tracer/backend.h"

namespace isotrace::runtime {

// It treats each call as a graph of its own, so that eager and compiled code share their kernels,
// and keeps the plans of recent calls.
class EagerBackend final : public Backend {
 public:
  // 0 threads are the default.
  explicit EagerBackend(int threads = 0) : threads_(threads) {}

  bool Keeps(const Op& composite) const override;
  Tensors Run(const OpCall& call, const Types& types) const override;

 private:
  int threads_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EAGER_EAGER_H_
