#include "isotrace/kernels/onednn/threads.h"

#include <cstdint>
#include <exception>
#include <functional>
#include <utility>

#include "isotrace/kernels/onednn/sequence.h"
#include "isotrace/kernels/threading/thread_pool.h"

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_THREADPOOL
#include "oneapi/dnnl/dnnl_threadpool.hpp"
#elif DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
// Not every compiler has omp.h.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int omp_get_dynamic();
int omp_get_max_threads();
void omp_set_dynamic(int dynamic);
void omp_set_num_threads(int threads);
}
// NOLINTEND(readability-identifier-naming)
#endif

namespace isotrace::kernels::onednn {
namespace {

void ExecuteOn(dnnl::stream& stream, const dnnl::primitive& primitive,
               absl::Span<const dnnl_exec_arg_t> args) {
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream.get(),
                                                 static_cast<int>(args.size()), args.data()),
                          "could not execute a primitive");
  stream.wait();
}

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_THREADPOOL

class Stream final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  void Execute(const dnnl::primitive& primitive, absl::Span<const dnnl_exec_arg_t> args,
               const Threads& threads) {
    threads_ = &threads;
    failure_ = nullptr;
    ExecuteOn(stream_, primitive, args);
    if (failure_) std::rethrow_exception(failure_);
  }

  int get_num_threads() const override { return threads_ != nullptr ? threads_->count() : 1; }
  bool get_in_parallel() const override { return InParallelLoop(); }
  uint64_t get_flags() const override { return 0; }
  // Older versions of oneDNN have no such function to override.
  void wait() {}  // NOLINT(modernize-use-override)

  // No exception may pass through oneDNN's C interface.
  void parallel_for(int count, const std::function<void(int, int)>& body) override try {
    if (count <= 0) return;
    threads_->ParallelFor(count, count, [&](int64_t, int64_t, int share) { body(share, count); });
  } catch (...) {
    failure_ = std::current_exception();
  }

 private:
  const Threads* threads_ = nullptr;  // Those of the latest call.
  std::exception_ptr failure_;
  dnnl::stream stream_ = dnnl::threadpool_interop::make_stream(Engine(), this);
};

#else

class Stream {
 public:
  void Execute(const dnnl::primitive& primitive, absl::Span<const dnnl_exec_arg_t> args,
               const Threads& /*threads*/) {
    ExecuteOn(stream_, primitive, args);
  }

 private:
  dnnl::stream stream_{Engine()};
};

#endif

}  // namespace

ThreadScope::Settings ThreadScope::Exchange([[maybe_unused]] Settings settings) {
  Settings previous;
#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_THREADPOOL
  dnnl_threadpool_interop_get_max_concurrency(&previous.threads);
  dnnl_threadpool_interop_set_max_concurrency(settings.threads);
#elif DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
  previous = {omp_get_max_threads(), omp_get_dynamic() != 0};
  omp_set_num_threads(settings.threads);
  omp_set_dynamic(settings.dynamic);
#endif
  return previous;
}

ThreadScope::ThreadScope(const Threads& threads)
    : threads_(threads), previous_(Exchange({threads.count()})) {}

ThreadScope::~ThreadScope() { Exchange(previous_); }

void ThreadScope::Execute(const dnnl::primitive& primitive,
                          absl::Span<const dnnl_exec_arg_t> args) const {
  // A stream may not be used by two threads at once.
  thread_local Stream stream;
  stream.Execute(primitive, args, threads_);
}

}  // namespace isotrace::kernels::onednn
