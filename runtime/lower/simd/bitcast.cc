#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

// It reads the same memory in another way, unless that may not be aligned for the new dtype.
Arrays LowerBitcast(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  Array source = lowering.DenseInputs(call)[0];
  const DType dtype = call.type().dtype();
  const auto width = static_cast<int64_t>(ByteSize(dtype));
  int64_t start = source.offset * static_cast<int64_t>(ByteSize(source.dtype));
  if (start % width != 0 || ByteSize(RealDType(dtype)) > ByteSize(RealDType(source.dtype))) {
    const Array copy = lowering.plan().AddTemporary(source.dtype, source.layout);
    lowering.plan().Copy(source, copy);
    source = copy;
    start = 0;
  }
  return {
      Array{source.storage, start / width, dtype, kernels::Layout::Dense(lowering.SizesOf(call))}};
}

ISOTRACE_EARLY const SimdRule kBitcast({"iso::bitcast", TakesAll, LowerBitcast});

}  // namespace
}  // namespace isotrace::runtime
