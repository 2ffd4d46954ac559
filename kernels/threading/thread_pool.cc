#include "isotrace/kernels/threading/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/threading/cpus.h"

namespace isotrace::kernels {
namespace {

// Bridges the serial steps between a model's loops. Waking a thread takes tens of microseconds.
constexpr std::chrono::microseconds kSpinTime(200);
// About a microsecond or two.
constexpr int kPausesBetweenYields = 32;

thread_local bool in_loop = false;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Where one thread waits for another: by spinning at first, and then asleep.
class Waiter {
 public:
  // `ready` makes a sequentially consistent load of what the other thread stores before Wake.
  void Await(absl::FunctionRef<bool()> ready) {
    // A worker that is woken too late for one loop spins again, and so is in time for the next.
    while (!Spin(ready)) {
      asleep_ = 1;
      if (!ready()) asleep_.wait(1);
      asleep_ = 0;
    }
  }

  void Wake() {
    if (asleep_ != 0 && asleep_.exchange(0) != 0) asleep_.notify_one();
  }

 private:
  // It yields as it goes, since the awaited thread, or another with work, may want this core.
  static bool Spin(absl::FunctionRef<bool()> ready) {
    using Clock = std::chrono::steady_clock;
    for (Clock::time_point end = Clock::time_point::max();;) {
      for (int i = 0; i < kPausesBetweenYields; ++i) {
        if (ready()) return true;
        Pause();
      }
      const Clock::time_point now = Clock::now();
      if (now > end) return false;
      end = std::min(end, now + kSpinTime);
      std::this_thread::yield();
    }
  }

  std::atomic<int> asleep_ = 0;  // The size that the kernel can wait on.
};

// One call of RunOnPool. Each thread has a share set aside, the same in each loop so that its data
// stays in that core's cache. The rest go to whoever comes first.
struct Loop {
  void Run(int share) {
    for (; share < shares; share = has_rest ? next.fetch_add(1, std::memory_order_relaxed) : shares)
      body(share);
  }

  absl::FunctionRef<void(int)> body;
  const cpu_set_t& cpus;
  int shares;
  bool has_rest;
  std::atomic<int> next;
};

// A thread that lives as long as the process, and serves one caller at a time.
class Worker {
 public:
  // It starts out hired.
  explicit Worker(const cpu_set_t& cpus) {
    std::thread thread([this] { Serve(); });
    // It inherits the caller's affinity, which OpenMP may have narrowed to the caller's own core.
    cpus_ = cpus;
    pthread_setaffinity_np(thread.native_handle(), sizeof(cpus), &cpus);
    thread.detach();
  }

  bool TryHire() {
    return !hired_.load(std::memory_order_relaxed) &&
           !hired_.exchange(true, std::memory_order_acquire);
  }

  void Offer(Loop& loop, int share) {
    loop_ = &loop;
    share_ = share;
    phase_ = Phase::kOffered;
    worker_.Wake();
  }

  // Runs the share on the calling thread, unless the worker has begun it.
  void TakeBack() {
    if (EndOffer(Phase::kIdle)) loop_->Run(share_);
  }

  void AwaitAndRelease() {
    caller_.Await([this] { return phase_ == Phase::kIdle; });
    hired_.store(false, std::memory_order_release);
  }

 private:
  friend class Pool;
  enum class Phase : uint8_t { kIdle, kOffered, kRunning };

  bool EndOffer(Phase next) {
    Phase offered = Phase::kOffered;
    return phase_ == offered && phase_.compare_exchange_strong(offered, next);
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "isotrace");
    in_loop = true;
    while (true) {
      worker_.Await([this] { return phase_ == Phase::kOffered; });
      if (!EndOffer(Phase::kRunning)) continue;
      // The thread that started it may have been pinned, or this caller may be.
      if (!CPU_EQUAL(&cpus_, &loop_->cpus)) {
        cpus_ = loop_->cpus;
        sched_setaffinity(0, sizeof(cpus_), &cpus_);
      }
      loop_->Run(share_);
      phase_ = Phase::kIdle;
      caller_.Wake();
    }
  }

  // Each group has cache lines to itself: what both sides touch, the worker's, and the callers'.
  alignas(128) std::atomic<Phase> phase_ = Phase::kIdle;
  int share_ = 0;
  Loop* loop_ = nullptr;
  Waiter worker_;
  Waiter caller_;
  alignas(128) cpu_set_t cpus_;
  alignas(128) std::atomic<bool> hired_ = true;
  std::atomic<Worker*> next_in_pool_ = nullptr;
  Worker* next_in_team_ = nullptr;
};

// A list of workers that only grows. It takes no lock, which a child of fork could find held.
class Pool {
 public:
  static Pool& Get() {
    static constinit Pool pool;
    // A child of fork has none of the threads, and starts its own.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      pool.first_ = nullptr;
      pool.loops_ = 0;
    });
    return pool;
  }

  void Run(int threads, int shares, absl::FunctionRef<void(int)> body) {
    // A copy, since a body may make the caller read them again.
    const Cpus cpus = AvailableCpus();
    // Loops that run at the same time share the CPUs out.
    const int loops = ++loops_;
    if (loops > 1) threads = std::clamp(cpus.count / loops, 1, threads);
    Team team = Hire(threads - 1, std::max(threads, cpus.count) - 1, cpus);

    Loop loop{body, cpus.mask, shares, /*has_rest=*/team.size + 1 < shares, team.size + 1};
    int share = team.size;
    team.ForEach([&](Worker& worker) { worker.Offer(loop, share--); });
    const bool was_in_loop = std::exchange(in_loop, true);
    loop.Run(0);
    team.ForEach([](Worker& worker) { worker.TakeBack(); });
    team.ForEach([](Worker& worker) { worker.AwaitAndRelease(); });
    in_loop = was_in_loop;
    --loops_;

    if (team.failure) {
      FailWith(absl::StatusCode::kResourceExhausted, "could not start a thread (",
               team.failure.message(), "). With OMP_NUM_THREADS=1 and no larger count in the ",
               "options, none is needed");
    }
  }

 private:
  struct Team {
    void Add(Worker* worker) {
      worker->next_in_team_ = std::exchange(last, worker);
      ++size;
    }

    // `visit` may release the worker.
    void ForEach(absl::FunctionRef<void(Worker&)> visit) const {
      for (Worker* worker = last; worker != nullptr;)
        visit(*std::exchange(worker, worker->next_in_team_));
    }

    Worker* last = nullptr;
    int size = 0;
    std::error_code failure;
  };

  // Takes free workers, and starts more while the pool has fewer than `capacity`.
  Team Hire(int wanted, int capacity, const Cpus& cpus) {
    Team team;
    int seen = 0;
    for (std::atomic<Worker*>* link = &first_; team.size < wanted; ++seen) {
      Worker* worker = *link;
      if (worker != nullptr) {
        if (worker->TryHire()) team.Add(worker);
        link = &worker->next_in_pool_;
        continue;
      }
      if (seen >= capacity || (worker = Start(cpus, team.failure)) == nullptr) break;
      team.Add(worker);
      for (Worker* other = nullptr; !link->compare_exchange_strong(other, worker); other = nullptr)
        link = &other->next_in_pool_;
      link = &worker->next_in_pool_;
    }
    return team;
  }

  static Worker* Start(const Cpus& cpus, std::error_code& failure) {
    try {
      return new Worker(cpus.mask);
    } catch (const std::system_error& error) {
      failure = error.code();
    } catch (const std::bad_alloc&) {
      failure = std::make_error_code(std::errc::not_enough_memory);
    }
    return nullptr;
  }

  std::atomic<Worker*> first_ = nullptr;
  std::atomic<int> loops_ = 0;
};

}  // namespace

void RunOnPool(int threads, int shares, absl::FunctionRef<void(int)> body) {
  Pool::Get().Run(std::min(threads, shares), shares, body);
}

bool InParallelLoop() { return in_loop; }

}  // namespace isotrace::kernels
