// The CPUs that a thread may use.
#ifndef ISOTRACE_KERNELS_THREADING_CPUS_H_
#define ISOTRACE_KERNELS_THREADING_CPUS_H_

#include <sched.h>

#include <optional>
#include <string>

namespace isotrace::kernels {

// The number of CPUs that the process's cgroups grant it, rounded up, if they set a quota.
// `membership` is a file like /proc/self/cgroup and `mount` a folder like /sys/fs/cgroup.
std::optional<int> CgroupCpuQuota(const std::string& membership, const std::string& mount);

struct Cpus {
  cpu_set_t mask;  // Empty on a machine with more CPUs than it can hold.
  int count;       // No more than the cgroups' quota.
};

// The calling thread's own. A change of its affinity shows within a tick of the kernel's clock.
const Cpus& AvailableCpus();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_THREADING_CPUS_H_
