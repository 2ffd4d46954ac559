#include "isotrace/kernels/threading/cpus.h"

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <limits>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "isotrace/kernels/threading/open_mp.h"

namespace isotrace::kernels {
namespace {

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

Cpus ReadCpus() {
  static const std::optional<int> quota = CgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup");
  Cpus cpus{};
  const bool known = sched_getaffinity(0, sizeof(cpus.mask), &cpus.mask) == 0;
  if (known) open_mp::AddPlaces(cpus.mask);
  const int count =
      known ? CPU_COUNT(&cpus.mask) : static_cast<int>(std::thread::hardware_concurrency());
  cpus.count = std::max(1, std::min(count, quota.value_or(count)));
  return cpus;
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

const Cpus& AvailableCpus() {
  // A system call takes as long as the whole run of a small model, and this clock needs none.
  thread_local Cpus cpus;
  thread_local timespec read_at;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (cpus.count == 0 || now.tv_nsec != read_at.tv_nsec || now.tv_sec != read_at.tv_sec) {
    cpus = ReadCpus();
    read_at = now;
  }
  return cpus;
}

}  // namespace isotrace::kernels
