// The ops behind collectives.h and data_parallel.h.
#ifndef ISOTRACE_DISTRIBUTED_OPS_H_
#define ISOTRACE_DISTRIBUTED_OPS_H_

#include "isotrace/tracer/define_op.h"

namespace isotrace::distributed {

extern const CustomOp kAllReduce, kAllGather, kReduceScatter, kBroadcast, kAllToAll;

// all_reduce of a list, in two steps, so that the calls between them run while it travels. The
// first is only a hint, and the second takes the same arguments again.
extern const CustomOp kAllReduceStart, kAllReduceWait;

// This rank's number in a group, as a tensor, so that one graph serves all ranks.
extern const CustomOp kGroupRank;

}  // namespace isotrace::distributed

#endif  // ISOTRACE_DISTRIBUTED_OPS_H_
