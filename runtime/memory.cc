#include "isotrace/runtime/memory.h"

#include <sys/mman.h>

#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/kernel.h"

namespace isotrace::runtime {

Memory::Memory(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePage ? kHugePage : kernels::kAlignment;
  size_ = kernels::CeilDiv(bytes, alignment) * alignment;
  data_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, size_)));
  if (data_ == nullptr) {
    FailWith(absl::StatusCode::kResourceExhausted, "could not allocate ", bytes, " bytes");
  }
#ifdef MADV_HUGEPAGE
  // Only advice, so a refusal changes nothing but the speed.
  if (alignment == kHugePage) madvise(data_.get(), size_, MADV_HUGEPAGE);
#endif
}

ArenaPool::Lease::Lease(ArenaPool& pool, size_t bytes) : pool_(pool) {
  if (bytes == 0) return;
  {
    const std::scoped_lock lock(pool.mutex_);
    if (!pool.idle_.empty()) {
      arena_ = std::move(pool.idle_.back());
      pool.idle_.pop_back();
    }
  }
  if (arena_.size() >= bytes) return;
  // Free the old one first, to keep the peak down.
  arena_ = Memory();
  arena_ = Memory(bytes);
}

ArenaPool::Lease::~Lease() {
  if (arena_.data() == nullptr) return;
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(arena_));
}

}  // namespace isotrace::runtime
