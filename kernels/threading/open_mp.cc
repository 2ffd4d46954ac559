#include "isotrace/kernels/threading/open_mp.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "absl/strings/numbers.h"

namespace isotrace::kernels::open_mp {
namespace {

// Null unless the process has an OpenMP library.
template <typename Function = int()>
Function* Find(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// The variable may list a count for each level of nesting. As in OpenMP, nonsense is ignored.
int CountIn(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): we never set one.
  const std::string_view list = value != nullptr ? value : "";
  int count = 0;
  const bool valid = absl::SimpleAtoi(list.substr(0, list.find(',')), &count) && count > 0;
  return valid ? count : std::numeric_limits<int>::max();
}

}  // namespace

int RequestedThreads() {
  static auto* const max_threads = Find("omp_get_max_threads");
  static const int count = CountIn("OMP_NUM_THREADS");
  return max_threads != nullptr ? max_threads() : count;
}

int GrantedThreads() {
  static auto* const in_parallel = Find("omp_in_parallel");
  static auto* const max_levels = Find("omp_get_max_active_levels");
  static const int limit = CountIn("OMP_THREAD_LIMIT");
  const bool serial =
      in_parallel != nullptr && max_levels != nullptr && (in_parallel() != 0 || max_levels() == 0);
  return serial ? 1 : limit;
}

void AddPlaces(cpu_set_t& mask) {
  static auto* const bound = Find("omp_get_proc_bind");
  static auto* const places = Find("omp_get_num_places");
  static auto* const size_of = Find<int(int)>("omp_get_place_num_procs");
  static auto* const cpus_of = Find<void(int, int*)>("omp_get_place_proc_ids");
  // The others are no newer than this one.
  if (cpus_of == nullptr || bound() == 0) return;
  for (int place = 0; place < places(); ++place) {
    std::array<int, CPU_SETSIZE> cpus;
    const int size = size_of(place);
    if (size > CPU_SETSIZE) continue;
    cpus_of(place, cpus.data());
    for (int i = 0; i < size; ++i) CPU_SET(cpus[i], &mask);
  }
}

}  // namespace isotrace::kernels::open_mp
