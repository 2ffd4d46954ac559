// Puts the thread pool's workers in the states that a busy or exhausted machine does.
#ifndef ISOTRACE_TESTS_KERNELS_FAST_WORKERS_H_
#define ISOTRACE_TESTS_KERNELS_FAST_WORKERS_H_

#include <pthread.h>

#include "absl/functional/function_ref.h"

namespace isotrace::kernels {

// Runs `body` once on each of the first `count` workers.
void OnEachWorker(int count, absl::FunctionRef<void()> body);

// While it lives the first `count` workers stand still, as if other processes had their cores.
class FrozenWorkers {
 public:
  explicit FrozenWorkers(int count);
  FrozenWorkers(const FrozenWorkers&) = delete;
  FrozenWorkers& operator=(const FrozenWorkers&) = delete;
  ~FrozenWorkers();
};

// While it lives no thread can be started.
class NoNewThreads {
 public:
  NoNewThreads();
  NoNewThreads(const NoNewThreads&) = delete;
  NoNewThreads& operator=(const NoNewThreads&) = delete;
  ~NoNewThreads();

 private:
  pthread_attr_t previous_;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_TESTS_KERNELS_FAST_WORKERS_H_
