// Batching: runs a function of one example with ops on a whole batch.
#ifndef ISOTRACE_TRACER_TRANSFORMS_BATCHING_H_
#define ISOTRACE_TRACER_TRANSFORMS_BATCHING_H_

#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/options.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {

Batches MapBatch(TensorsFunction f, const Batches& inputs, const SymInt& size,
                 Randomness randomness = Randomness::kSame);

// The call on one example, with fakes for the batched operands.
OpCall OnExample(const VmapCall& call);

// The batching rule that suits any pure op: a Scan over the examples.
Tensors LoopOverBatch(const VmapCall& call);

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_BATCHING_H_
