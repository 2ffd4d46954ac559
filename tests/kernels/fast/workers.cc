#include "isotrace/tests/kernels/fast/workers.h"

#include <sched.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <vector>

#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

std::atomic<bool> freezing = false;
std::atomic<int> frozen = 0;

void StandStill(int /*signal*/) {
  ++frozen;
  while (freezing) sched_yield();
  --frozen;
}

}  // namespace

void OnEachWorker(int count, absl::FunctionRef<void()> body) {
  const Threads threads(count + 1);
  // No thread leaves its share before all have one, so none is taken back.
  std::latch started(count + 1);
  threads.ParallelFor(count + 1, count + 1, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
    started.arrive_and_wait();
    if (share > 0) body();
  });
}

FrozenWorkers::FrozenWorkers(int count) {
  std::vector<pthread_t> workers(count);
  std::atomic<size_t> found = 0;
  OnEachWorker(count, [&] { workers[found++] = pthread_self(); });
  freezing = true;
  std::signal(SIGUSR1, StandStill);
  for (const pthread_t worker : workers) pthread_kill(worker, SIGUSR1);
  // ThreadSanitizer holds a signal back from a sleeping thread, so these loops wake them.
  const Threads threads(count + 1);
  while (frozen < count) threads.ParallelFor(count + 1, 0, [](int64_t, int64_t, int) {});
}

FrozenWorkers::~FrozenWorkers() {
  freezing = false;
  while (frozen > 0) sched_yield();
}

NoNewThreads::NoNewThreads() {
  pthread_getattr_default_np(&previous_);
  pthread_attr_t huge;
  pthread_attr_init(&huge);
  // A stack larger than the address space.
  pthread_attr_setstacksize(&huge, size_t{1} << 60);
  pthread_setattr_default_np(&huge);
  pthread_attr_destroy(&huge);
}

NoNewThreads::~NoNewThreads() {
  pthread_setattr_default_np(&previous_);
  pthread_attr_destroy(&previous_);
}

}  // namespace isotrace::kernels
