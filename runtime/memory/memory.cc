#include "isotrace/runtime/memory/memory.h"

#include <sys/mman.h>

#include <algorithm>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::runtime {

namespace {
constexpr size_t kHugePage = size_t{2} << 20;
}  // namespace

Memory::Memory(size_t bytes) : huge_pages_(static_cast<int64_t>(bytes / kHugePage)) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : kernels::kAlignment;
  size_ = kernels::CeilDiv(bytes, alignment) * alignment;
  data_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, size_)));
  if (data_ == nullptr) {
    FailWith(absl::StatusCode::kResourceExhausted, "could not allocate ", bytes, " bytes");
  }
#ifdef MADV_HUGEPAGE
  // The last, partial page is left out, to cost only what is used of it.
  // Only advice, so a refusal changes nothing but the speed.
  if (alignment == kHugePage) madvise(data_.get(), huge_pages_ * kHugePage, MADV_HUGEPAGE);
#endif
}

void Memory::Trim(size_t bytes) {
  const size_t kept = kernels::CeilDiv(bytes, kHugePage);
  if (huge_pages_ == 0 || kept * kHugePage >= size_) return;
  madvise(data() + kept * kHugePage, size_ - kept * kHugePage, MADV_DONTNEED);
  faulted_pages_ = std::min(faulted_pages_, static_cast<int64_t>(kept));
}

void Memory::FaultIn(size_t bytes, const kernels::Threads& threads) {
  const int64_t needed = static_cast<int64_t>(kernels::CeilDiv(bytes, kHugePage)) - faulted_pages_;
  if (needed <= 0) return;
  const int shares = threads.SharesFor(kHugePage);
  // Pages that are never used would still count as memory.
  constexpr int64_t kMostAhead = 4;
  const int64_t pages = std::min(kernels::RoundUp(needed, std::min<int64_t>(shares, kMostAhead)),
                                 huge_pages_ - faulted_pages_);
  if (pages <= 0) return;
  threads.BalancedFor(shares, pages, [&](int64_t page, int /*share*/) {
    data()[(faulted_pages_ + page) * kHugePage] = {};
  });
  faulted_pages_ += pages;
}

}  // namespace isotrace::runtime
