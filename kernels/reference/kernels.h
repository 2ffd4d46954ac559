// Plain C++ kernels for every primitive in every dtype that is not emulated: the oracle for all
// faster ones.
#ifndef ISOTRACE_KERNELS_REFERENCE_KERNELS_H_
#define ISOTRACE_KERNELS_REFERENCE_KERNELS_H_

#include <string_view>

#include "absl/types/span.h"
#include "isotrace/ir/attr.h"
#include "isotrace/ir/dtype.h"
#include "isotrace/ir/op.h"
#include "isotrace/kernels/core/buffer.h"

namespace isotrace::reference {

// A call that the op's shape rule has accepted.
struct KernelCall {
  const Op& op;
  // A number arrives as a bool, i64 or f64 buffer of rank 0.
  absl::Span<const Buffer> inputs;
  // With no symbols.
  const Attrs& attrs;
  // Allocated with the inferred types, and apart from the inputs.
  absl::Span<const Buffer> outputs;
  // The ComputeType of a pointwise op. Other ops ignore it.
  DType compute;

  const Attr& attr(std::string_view name) const { return attrs[op.AttrIndex(name)]; }
};

// Throws on what only the data can show: an index out of range, or an integer division by zero.
using Kernel = void (*)(const KernelCall&);

// Null if there is none.
Kernel FindKernel(const Op& op);

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_KERNELS_H_
