// Results in the caller's memory.
#ifndef ISOTRACE_RUNTIME_EXECUTE_OUTPUT_BUFFERS_H_
#define ISOTRACE_RUNTIME_EXECUTE_OUTPUT_BUFFERS_H_

#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

class OutputBuffers {
 public:
  void Add(void* data, size_t bytes) {
    buffers_.emplace_back(static_cast<std::byte*>(data), bytes);
  }

  // Throws if a buffer overlaps another, or one of `inputs`.
  void CheckApart(absl::Span<const Tensor> inputs) const;
  // A tensor that borrows the buffer of that result. Throws if it does not fit.
  Tensor View(size_t result, const Type& type) const;
  // The same, with the elements of `value`, which may be there already.
  Tensor Fill(size_t result, const Tensor& value) const;

 private:
  absl::InlinedVector<absl::Span<std::byte>, 4> buffers_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EXECUTE_OUTPUT_BUFFERS_H_
