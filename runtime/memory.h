// Large aligned allocations.
#ifndef ISOTRACE_RUNTIME_MEMORY_H_
#define ISOTRACE_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdlib>
#include <memory>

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

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_MEMORY_H_
