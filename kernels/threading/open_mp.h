// What OpenMP's settings ask of our threads. These only read, and need no OpenMP in the process.
#ifndef ISOTRACE_KERNELS_THREADING_OPEN_MP_H_
#define ISOTRACE_KERNELS_THREADING_OPEN_MP_H_

#include <sched.h>

namespace isotrace::kernels::open_mp {

// By OMP_NUM_THREADS or omp_set_num_threads. More than any machine has if they say nothing.
int RequestedThreads();

// The most that a region begun here would get, which inside another is 1.
int GrantedThreads();

// Under OMP_PROC_BIND, OpenMP pins the caller to one of its places. Adds the CPUs of the others.
void AddPlaces(cpu_set_t& mask);

}  // namespace isotrace::kernels::open_mp

#endif  // ISOTRACE_KERNELS_THREADING_OPEN_MP_H_
