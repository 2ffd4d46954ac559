// Exchanges tensors with other libraries through DLPack. Include dlpack/dlpack.h for its structs.
#ifndef ISOTRACE_FORMATS_DLPACK_H_
#define ISOTRACE_FORMATS_DLPACK_H_

#include "absl/status/statusor.h"
#include "isotrace/tracer/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace isotrace {

// Takes over a tensor in CPU memory, whose elements must not change from then on. Those that are in
// row-major order and aligned are shared, and others are copied. The deleter runs once, on the
// thread that drops the last use of the memory. After an error the caller still owns `managed`.
absl::StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed);
absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed);

// Shares the tensor's memory, marked as read-only, until the receiver calls the deleter. The memory
// of a borrowed tensor must stay valid for as long.
absl::StatusOr<DLManagedTensorVersioned*> ToDLPack(const Tensor& tensor);
// For a receiver from before DLPack 1.0. There is no mark, but it must not write either.
absl::StatusOr<DLManagedTensor*> ToUnversionedDLPack(const Tensor& tensor);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_DLPACK_H_
