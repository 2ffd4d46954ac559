#include "isotrace/kernels/threading/parallel.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <limits>
#include <mutex>
#include <optional>

#include "isotrace/kernels/threading/cpus.h"
#include "isotrace/kernels/threading/open_mp.h"
#include "isotrace/kernels/threading/thread_pool.h"

namespace isotrace::kernels {
namespace {

// A parallel loop costs a few thousand cycles, and moves data between the cores' caches.
constexpr double kCyclesPerThread = 12'000;

constexpr int kMaxBalancedShares = 64;

// Tasks that can be taken from either end. It has a cache line to itself.
class alignas(64) TaskRange {
 public:
  void Reset(Interval tasks) {
    ends_ = {static_cast<int32_t>(tasks.begin), static_cast<int32_t>(tasks.end)};
  }

  std::optional<int64_t> Take(bool first) {
    const std::atomic_ref<Ends> ends(ends_);
    for (Ends seen = ends.load(std::memory_order_relaxed); seen.begin < seen.end;) {
      const Ends rest = first ? Ends{seen.begin + 1, seen.end} : Ends{seen.begin, seen.end - 1};
      if (ends.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return first ? seen.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Ends {
    int32_t begin;
    int32_t end;
  };

  // No initial value, so that an array of ranges costs only the lines that are used.
  Ends ends_;
};

// The most threads that a loop begun here may have. Loops do not nest.
int GrantedThreads() { return InParallelLoop() ? 1 : open_mp::GrantedThreads(); }

}  // namespace

int DefaultThreadCount() {
  return std::min({AvailableCpus().count, open_mp::RequestedThreads(), GrantedThreads()});
}

Threads::Threads(int count, std::optional<absl::FunctionRef<void()>> stop_check)
    : count_(std::min(count, GrantedThreads())), stop_check_(stop_check) {}

int Threads::SharesFor(double cycles) const {
  if (cycles < 2 * kCyclesPerThread) return 1;
  return static_cast<int>(std::min<double>(count_, cycles / kCyclesPerThread));
}

Interval PartOf(int64_t size, int64_t unit, int64_t part, int64_t parts) {
  const int64_t units = (size + unit - 1) / unit;
  // units * i / parts, whose product could overflow.
  const auto start = [&](int64_t i) { return units / parts * i + units % parts * i / parts; };
  return {start(part) * unit, std::min(size, start(part + 1) * unit)};
}

int64_t PrivateCacheBytes() {
  // A virtual machine may report nothing, or nonsense.
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 19, 1 << 21);
  return bytes;
}

void Threads::BalancedFor(int shares, int64_t tasks,
                          absl::FunctionRef<void(int64_t, int)> body) const {
  const auto run = [&](int64_t task, int share) {
    ThrowIfStopped();
    body(task, share);
  };
  if (shares <= 1 || shares > kMaxBalancedShares || tasks > std::numeric_limits<int32_t>::max()) {
    return ParallelFor(shares, tasks, [&](int64_t begin, int64_t end, int share) {
      for (int64_t task = begin; task < end; ++task) run(task, share);
    });
  }
  std::array<TaskRange, kMaxBalancedShares> ranges;
  for (int share = 0; share < shares; ++share) ranges[share].Reset(PartOf(tasks, 1, share, shares));
  ParallelFor(shares, shares, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
    for (int turn = 0; turn < shares; ++turn) {
      TaskRange& range = ranges[(share + turn) % shares];
      while (const std::optional<int64_t> task = range.Take(turn == 0)) run(*task, share);
    }
  });
}

void Threads::ParallelFor(int shares, int64_t size,
                          absl::FunctionRef<void(int64_t, int64_t, int)> body) const {
  if (shares <= 1) {
    body(0, size, 0);
    return;
  }
  const auto start = [&](int64_t share) {
    return size / shares * share + std::min(share, size % shares);
  };
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_share = shares;
  RunOnPool(InParallelLoop() ? 1 : count_, shares, [&](int share) {
    try {
      body(start(share), start(share + 1), share);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (share < failed_share) {
        failed_share = share;
        failure = std::current_exception();
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace isotrace::kernels
