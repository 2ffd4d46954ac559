#include "isotrace/ir/base/mapped_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

namespace isotrace::internal {
namespace {

struct Mappings {
  std::mutex mutex;
  std::map<const std::byte*, size_t, std::greater<>> sizes;  // By their start.
};

// Globals that hold a mapping may outlive any other.
Mappings& All() {
  static auto* const mappings = new Mappings;
  return *mappings;
}

}  // namespace

void RegisterMapping(const void* start, size_t bytes) {
  const std::scoped_lock lock(All().mutex);
  All().sizes[static_cast<const std::byte*>(start)] = bytes;
}

void ForgetMapping(const void* start) {
  const std::scoped_lock lock(All().mutex);
  All().sizes.erase(static_cast<const std::byte*>(start));
}

bool IsMapped(const void* data) {
  const std::scoped_lock lock(All().mutex);
  const auto found = All().sizes.lower_bound(static_cast<const std::byte*>(data));
  return found != All().sizes.end() &&
         static_cast<size_t>(static_cast<const std::byte*>(data) - found->first) < found->second;
}

void ReleaseMappedPages(const void* data, size_t bytes) {
  // A read brings in its neighbours too, up to a huge page of them.
  constexpr size_t kReach = size_t{2} << 20;
  const std::scoped_lock lock(All().mutex);
  const auto found = All().sizes.lower_bound(static_cast<const std::byte*>(data));
  if (found == All().sizes.end()) return;
  const auto [start, size] = *found;
  const auto offset = static_cast<size_t>(static_cast<const std::byte*>(data) - start);
  if (offset >= size) return;
  const size_t first = offset < kReach ? 0 : (offset / kReach - 1) * kReach;
  // Only advice, so a refusal changes nothing but the memory in use.
  madvise(const_cast<std::byte*>(start) + first, std::min(size, offset + bytes + kReach) - first,
          MADV_DONTNEED);
}

}  // namespace isotrace::internal
