#include "isotrace/kernels/parallel.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

// GNU's OpenMP library, whose threads oneDNN uses. With Clang, -fopenmp would bring in another.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void GOMP_parallel(void (*function)(void*), void* data, unsigned threads, unsigned flags);
int omp_get_dynamic();
int omp_get_max_active_levels();
int omp_get_max_threads();
int omp_get_num_procs();
int omp_get_num_threads();
int omp_get_thread_limit();
int omp_get_thread_num();
int omp_in_parallel();
int omp_pause_resource_all(int kind);
void omp_set_dynamic(int dynamic);
void omp_set_num_threads(int threads);
}
// NOLINTEND(readability-identifier-naming)

namespace isotrace::kernels {
namespace {

// A parallel region costs a few thousand cycles, and moves data between the cores' caches.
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

// The quota set in one cgroup's folder, in version 2's file or version 1's two.
std::optional<int> QuotaIn(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max());
}

int AvailableCpus() {
  static const int available = [] {
    const int cpus = omp_get_num_procs();
    return std::min(cpus, CgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
  }();
  return available;
}

// The most threads that a region begun here would get. oneDNN never nests regions.
int GrantedThreads() {
  return omp_in_parallel() != 0 || omp_get_max_active_levels() == 0 ? 1 : omp_get_thread_limit();
}

// Shows ThreadSanitizer an order that the OpenMP library, which is not instrumented, keeps.
struct Handover {
#ifdef __SANITIZE_THREAD__
  void Release() { __tsan_release(this); }
  void Acquire() { __tsan_acquire(this); }
#else
  void Release() {}
  void Acquire() {}
#endif
};

// Runs `body`, which must not throw, on each of at most that many threads.
template <typename Body>
void RunRegion(int threads, const Body& body) {
  struct Region {
    const Body& body;
    Handover start, end;
  } region{body};
  const auto run = [](void* data) {
    auto& shared = *static_cast<Region*>(data);
    shared.start.Acquire();
    shared.body();
    shared.end.Release();
  };
  region.start.Release();
  GOMP_parallel(run, &region, threads, /*flags=*/0);
  region.end.Acquire();
}

// The threads of one loop. Loops that callers run at the same time share the CPUs out. A lone one
// has the whole team even if it needs less, because GNU OpenMP ends the threads that it leaves out.
class Team {
 public:
  Team() : size_(omp_get_max_threads()) {
    if (const int loops = ++loops_; loops > 1)
      size_ = std::clamp(AvailableCpus() / loops, 1, size_);
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { --loops_; }

  int size() const { return size_; }

 private:
  static inline std::atomic<int> loops_ = 0;
  int size_;
};

// A child of fork has none of the pool's threads, and GNU OpenMP would wait for them for ever.
// Releasing the pool first makes both processes start a new one when they next need it.
void ReleasePoolBeforeFork() {
  constexpr int kSoftPause = 1;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(kSoftPause); }, nullptr, nullptr);
}

}  // namespace

std::optional<int> CgroupCpuQuota(const std::string& membership, const std::string& mount) {
  std::optional<int> least;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string_view> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && !absl::c_linear_search(controllers, "cpu")) continue;
    const std::string hierarchy = mount + "/" + fields[1];
    // Every ancestor's quota binds too.
    for (std::string path = fields[2];; path.resize(path.rfind('/'))) {
      const std::optional<int> quota = QuotaIn(hierarchy + path);
      if (quota && (!least || *quota < *least)) least = quota;
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

int DefaultThreadCount() {
  return std::min({AvailableCpus(), omp_get_max_threads(), GrantedThreads()});
}

ScopedThreadLimit::ScopedThreadLimit(int threads)
    : threads_(std::min(threads, GrantedThreads())),
      previous_(omp_get_max_threads()),
      was_dynamic_(omp_get_dynamic() != 0) {
  ReleasePoolBeforeFork();
  if (threads_ != previous_) omp_set_num_threads(threads_);
  if (was_dynamic_) omp_set_dynamic(0);
}

ScopedThreadLimit::~ScopedThreadLimit() {
  if (omp_get_max_threads() != previous_) omp_set_num_threads(previous_);
  if (was_dynamic_) omp_set_dynamic(1);
}

int ThreadsFor(double cycles) {
  if (cycles < 2 * kCyclesPerThread) return 1;
  return static_cast<int>(std::min<double>(omp_get_max_threads(), cycles / kCyclesPerThread));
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

void BalancedFor(int shares, int64_t count, absl::FunctionRef<void(int64_t, int)> body) {
  if (shares <= 1 || shares > kMaxBalancedShares || count > std::numeric_limits<int32_t>::max()) {
    return ParallelFor(shares, count, [&](int64_t begin, int64_t end, int share) {
      for (int64_t task = begin; task < end; ++task) body(task, share);
    });
  }
  std::array<TaskRange, kMaxBalancedShares> ranges;
  for (int share = 0; share < shares; ++share) ranges[share].Reset(PartOf(count, 1, share, shares));
  ParallelFor(shares, shares, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
    for (int turn = 0; turn < shares; ++turn) {
      TaskRange& range = ranges[(share + turn) % shares];
      while (const std::optional<int64_t> task = range.Take(turn == 0)) body(*task, share);
    }
  });
}

void ParallelFor(int shares, int64_t count, absl::FunctionRef<void(int64_t, int64_t, int)> body) {
  if (shares <= 1) {
    body(0, count, 0);
    return;
  }
  const auto start = [&](int64_t share) {
    return count / shares * share + std::min(share, count % shares);
  };
  const Team team;
  if (team.size() == 1) {
    for (int share = 0; share < shares; ++share) body(start(share), start(share + 1), share);
    return;
  }
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_share = shares;
  RunRegion(team.size(), [&] {
    for (int share = omp_get_thread_num(); share < shares; share += omp_get_num_threads()) {
      try {
        body(start(share), start(share + 1), share);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        if (share < failed_share) {
          failed_share = share;
          failure = std::current_exception();
        }
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace isotrace::kernels
