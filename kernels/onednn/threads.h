// Runs oneDNN's parallel loops on our threads.
#ifndef ISOTRACE_KERNELS_ONEDNN_THREADS_H_
#define ISOTRACE_KERNELS_ONEDNN_THREADS_H_

#include "absl/types/span.h"
#include "isotrace/kernels/run_context.h"
#include "oneapi/dnnl/dnnl.hpp"

#if DNNL_VERSION_MAJOR < 3
#error "isotrace needs oneDNN 3.0 or later."
#endif

namespace isotrace::kernels::onednn {

// oneDNN divides its work as it prepares a primitive, and counts on as many threads in each run, so
// both happen inside one of these. Its threadpool build then runs on our pool, and its OpenMP build
// on OpenMP's threads. The calling thread's own settings come back afterwards.
class ThreadScope {
 public:
  explicit ThreadScope(const Threads& threads);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

  // Returns when the primitive has finished.
  void Execute(const dnnl::primitive& primitive, absl::Span<const dnnl_exec_arg_t> args) const;

 private:
  struct Settings {
    int threads = 0;
    bool dynamic = false;  // OpenMP may grant fewer.
  };

  static Settings Exchange(Settings settings);

  const Threads& threads_;
  Settings previous_;
};

}  // namespace isotrace::kernels::onednn

#endif  // ISOTRACE_KERNELS_ONEDNN_THREADS_H_
