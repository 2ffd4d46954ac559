// Large aligned allocations.
#ifndef ISOTRACE_RUNTIME_MEMORY_MEMORY_H_
#define ISOTRACE_RUNTIME_MEMORY_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "isotrace/kernels/run_context.h"

namespace isotrace::runtime {

// Uninitialised memory, aligned to a cache line, and on huge pages if it is large.
class Memory {
 public:
  Memory() = default;
  // Throws kResourceExhausted if there is not enough.
  explicit Memory(size_t bytes);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_ ? size_ : 0; }

  // Has threads bring in the huge pages of the first `bytes` and a few more, a page each. Threads
  // that meet on a new page all clear one, and all but one throw theirs away. It writes to those
  // pages.
  void FaultIn(size_t bytes, const kernels::Threads& threads);
  // Gives the pages after the first `bytes` back to the system.
  void Trim(size_t bytes);

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
  int64_t huge_pages_ = 0;
  int64_t faulted_pages_ = 0;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_MEMORY_MEMORY_H_
