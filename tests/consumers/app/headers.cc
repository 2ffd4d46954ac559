// The file whose compile time the manual gives.
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"
