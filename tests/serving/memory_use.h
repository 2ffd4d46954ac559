// How much memory the process holds.
#ifndef ISOTRACE_TESTS_SERVING_MEMORY_USE_H_
#define ISOTRACE_TESTS_SERVING_MEMORY_USE_H_

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>

namespace isotrace {

// A sanitizer has an allocator of its own, which holds on to freed memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

struct MemoryUse {
  static MemoryUse Now() {
    int64_t mapped = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    const struct mallinfo2 heap = mallinfo2();
    return {mapped * getpagesize(), resident * getpagesize(),
            static_cast<int64_t>(heap.uordblks + heap.hblkhd)};
  }

  int64_t mapped, resident, allocated;  // In bytes.
};

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SERVING_MEMORY_USE_H_
