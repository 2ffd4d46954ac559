// Partition, for back ends that share a graph.
#ifndef ISOTRACE_TRACER_CAPTURE_PARTITION_GRAPH_H_
#define ISOTRACE_TRACER_CAPTURE_PARTITION_GRAPH_H_

#include "isotrace/ir/graph.h"
#include "isotrace/tracer/partition.h"

namespace isotrace::internal {

// A call that is not `is_free` stays outside and whole, even if what it turns into is supported.
Graph PartitionGraph(const Graph& graph, Capability can_run, Capability is_free);

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CAPTURE_PARTITION_GRAPH_H_
