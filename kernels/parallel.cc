#include "isotrace/kernels/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace isotrace::kernels {
namespace {

// A parallel region costs a few thousand cycles, and moves data between the cores' caches.
constexpr double kCyclesPerThread = 12'000;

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

// A child of fork has none of the pool's threads, and GNU OpenMP would wait for them for ever.
// Releasing the pool first makes both processes start a new one when they next need it.
void ReleasePoolBeforeFork() {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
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
  static const int available = [] {
    const int cpus = omp_get_num_procs();
    return std::min(cpus, CgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
  }();
  return std::min(available, omp_get_max_threads());
}

ScopedThreadLimit::ScopedThreadLimit(int threads) : previous_(omp_get_max_threads()) {
  ReleasePoolBeforeFork();
  if (threads != previous_) omp_set_num_threads(threads);
}

ScopedThreadLimit::~ScopedThreadLimit() {
  if (omp_get_max_threads() != previous_) omp_set_num_threads(previous_);
}

int ThreadsFor(double cycles) {
  if (cycles < 2 * kCyclesPerThread) return 1;
  return static_cast<int>(std::min<double>(omp_get_max_threads(), cycles / kCyclesPerThread));
}

void ParallelFor(int shares, int64_t count, absl::FunctionRef<void(int64_t, int64_t, int)> body) {
  if (shares <= 1) {
    body(0, count, 0);
    return;
  }
  const auto start = [&](int64_t share) {
    return count / shares * share + std::min(share, count % shares);
  };
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_share = shares;
  // Always the whole team, because GNU OpenMP ends the threads that a smaller team leaves out.
#pragma omp parallel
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
  if (failure) std::rethrow_exception(failure);
}

}  // namespace isotrace::kernels
