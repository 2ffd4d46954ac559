// Lets a process keep one copy of each packed weight, whichever programs and files it came from.
#ifndef ISOTRACE_RUNTIME_WEIGHTS_SHARED_BYTES_H_
#define ISOTRACE_RUNTIME_WEIGHTS_SHARED_BYTES_H_

#include <cstddef>
#include <memory>

namespace isotrace::runtime {

// Bytes that never change.
struct SharedBytes {
  std::shared_ptr<const void> data;
  size_t size = 0;
};

// Earlier bytes that are equal and still held, or else `bytes`, which later calls then find.
// Thread-safe.
SharedBytes Intern(SharedBytes bytes);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_WEIGHTS_SHARED_BYTES_H_
