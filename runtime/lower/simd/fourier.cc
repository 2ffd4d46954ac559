#include "isotrace/kernels/simd/fourier/fourier.h"
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

Arrays LowerDft(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const int64_t size = lowering.AttrOf(call, "size").integer();
  const bool forward = call.attr("forward").boolean(), real = call.attr("real").boolean();
  const int64_t elements = kernels::Product(lowering.SizesOf(forward ? *call.input(0) : call));
  const kernels::Dft dft = {call.type().dtype(), elements / size / (real ? 1 : 2), size, forward,
                            real};
  return lowering.EmitDense(call, kernels::PrepareDft(dft, lowering.threads()));
}

ISOTRACE_EARLY const SimdRule kDft({"iso::dft", TakesAll, LowerDft});

}  // namespace
}  // namespace isotrace::runtime
