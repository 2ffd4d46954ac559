// Lets whoever has copied bytes out of a mapped file give their pages back.
#ifndef ISOTRACE_IR_BASE_MAPPED_PAGES_H_
#define ISOTRACE_IR_BASE_MAPPED_PAGES_H_

#include <cstddef>

namespace isotrace::internal {

// For a read-only mapping of a file: after it is made, and before it is removed.
void RegisterMapping(const void* start, size_t bytes);
void ForgetMapping(const void* start);

bool IsMapped(const void* data);
// If the bytes lie in such a mapping, their pages stop counting as resident until they are next
// read. Any other memory is left alone. All of these are thread-safe.
void ReleaseMappedPages(const void* data, size_t bytes);

}  // namespace isotrace::internal

#endif  // ISOTRACE_IR_BASE_MAPPED_PAGES_H_
