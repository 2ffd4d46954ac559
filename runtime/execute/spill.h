// Moves constants out of memory.
#ifndef ISOTRACE_RUNTIME_EXECUTE_SPILL_H_
#define ISOTRACE_RUNTIME_EXECUTE_SPILL_H_

#include <string>

#include "isotrace/ir/graph.h"

namespace isotrace::runtime {

// Replaces the large captures that are not mapped already with mappings of a file in `folder`,
// which has no name and lasts as long as they do. Their pages are resident only while something
// reads them.
void SpillCaptures(Graph& graph, const std::string& folder);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EXECUTE_SPILL_H_
