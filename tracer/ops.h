// The op functions. Names and semantics follow ATen: broadcasting, type promotion and NaN. A
// negative `dim` counts from the end. They throw isotrace::Error, which names the op, the operands'
// types and the caller's line.
#ifndef ISOTRACE_TRACER_OPS_H_
#define ISOTRACE_TRACER_OPS_H_

#include "isotrace/ir/error.h"
#include "isotrace/tracer/ops/bitwise.h"
#include "isotrace/tracer/ops/diagonals.h"
#include "isotrace/tracer/ops/elementary.h"
#include "isotrace/tracer/ops/factories.h"
#include "isotrace/tracer/ops/grouping.h"
#include "isotrace/tracer/ops/indexing.h"
#include "isotrace/tracer/ops/movement.h"
#include "isotrace/tracer/ops/nn.h"
#include "isotrace/tracer/ops/pointwise.h"
#include "isotrace/tracer/ops/products.h"
#include "isotrace/tracer/ops/random.h"
#include "isotrace/tracer/ops/reductions.h"
#include "isotrace/tracer/ops/running.h"
#include "isotrace/tracer/ops/slicing.h"
#include "isotrace/tracer/ops/sorting.h"

#endif  // ISOTRACE_TRACER_OPS_H_
