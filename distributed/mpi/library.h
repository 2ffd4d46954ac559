// The few functions of MPI that we use, from whichever library the launcher belongs to. Open MPI
// and MPICH differ in their handles and constants, so neither one's header is needed or would do.
#ifndef ISOTRACE_DISTRIBUTED_MPI_LIBRARY_H_
#define ISOTRACE_DISTRIBUTED_MPI_LIBRARY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace isotrace::distributed {

// A pointer in Open MPI, and an int in MPICH. Either is passed in one register.
using Handle = uintptr_t;

// Whether a launcher started this process.
bool IsLaunched();

// Its functions throw. Only one thread at a time may call them.
class Mpi {
 public:
  // Opens the library and joins the job.
  Mpi();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Each rank among `ranks` must call it, and no other need.
  Handle Communicator(const std::vector<int64_t>& ranks);

  // Each starts, and gives a request. `bytes` are those of one rank's part. With a null `input`,
  // that is in its place in `output` already.
  Handle AllGather(const void* input, void* output, size_t bytes, Handle group);
  Handle AllToAll(const void* input, void* output, size_t bytes, Handle group);
  Handle Broadcast(void* data, size_t bytes, int64_t root, Handle group);
  // Makes progress, and says whether the request is done.
  bool Test(Handle& request);

  void Finalize();
  [[noreturn]] void Abort(int status);

 private:
  template <typename... Arguments>
  void Call(const char* function, Arguments... arguments);

  void* library_;
  Handle world_, byte_, in_place_;
  int (*test_)(Handle*, int*, void*);
  int rank_ = 0, size_ = 0;
};

}  // namespace isotrace::distributed

#endif  // ISOTRACE_DISTRIBUTED_MPI_LIBRARY_H_
