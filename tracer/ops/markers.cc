// Ops that derivative rules leave in a graph, to tell later transforms and the compiler something.
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

// `self`, but the compiler takes it for another value, which is known only once `after` is. What is
// computed from it is then neither merged with the same from `self`, nor done any sooner.
ISOTRACE_EARLY const CompositeOp kBarrier("iso::barrier(Tensor self, Tensor after)",
                                          [](const Tensor& x, const Tensor& /*after*/) {
                                            return x;
                                          });

// The greatest of some counts. Under Vmap it is that of all the examples, and so can be a size.
ISOTRACE_EARLY const CompositeOp kBatchMax("iso::batch_max(Tensor self)", [](const Tensor& counts) {
  return amax(constant_pad_nd(flatten(counts), {0, 1}));
});

}  // namespace
}  // namespace isotrace
