// The two ops that a graph adds by itself. isotrace/ir/primitives.h declares them for users.
#ifndef ISOTRACE_IR_GRAPH_BOOKKEEPING_H_
#define ISOTRACE_IR_GRAPH_BOOKKEEPING_H_

#include "isotrace/ir/op.h"

namespace isotrace::prim {

extern const Op sym_size, getitem;

}  // namespace isotrace::prim

#endif  // ISOTRACE_IR_GRAPH_BOOKKEEPING_H_
