// Large aligned allocations, and the pool of arenas that concurrent calls draw on.
#ifndef ISOTRACE_RUNTIME_MEMORY_H_
#define ISOTRACE_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

namespace isotrace::runtime {

// Uninitialised memory, aligned to a cache line, and on huge pages if it is large.
class Memory {
 public:
  Memory() = default;
  // Throws kResourceExhausted if there is not enough.
  explicit Memory(size_t bytes);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_ ? size_ : 0; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

// Keeps one arena for each call that has been in progress at the same time. Thread-safe.
class ArenaPool {
 public:
  // An arena that the caller has to itself until the lease ends.
  class Lease {
   public:
    Lease(ArenaPool& pool, size_t bytes);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    std::byte* data() const { return arena_.data(); }

   private:
    ArenaPool& pool_;
    Memory arena_;
  };

 private:
  std::mutex mutex_;
  std::vector<Memory> idle_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_MEMORY_H_
