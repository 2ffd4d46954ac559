#include "isotrace/runtime/memory.h"

#include <sys/mman.h>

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
  // The last, partial page is left out, to cost only what is used of it.
  // Only advice, so a refusal changes nothing but the speed.
  if (alignment == kHugePage) madvise(data_.get(), bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace isotrace::runtime
