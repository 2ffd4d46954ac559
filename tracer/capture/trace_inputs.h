// Decides which sizes of a trace's arguments are symbols, and makes their placeholders.
#ifndef ISOTRACE_TRACER_CAPTURE_TRACE_INPUTS_H_
#define ISOTRACE_TRACER_CAPTURE_TRACE_INPUTS_H_

#include <string>
#include <vector>

#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/trace_options.h"

namespace isotrace::internal {

// Returns what the traced function gets in place of `examples`. A size is a symbol if the mode or
// its Dim says so, and always if it is symbolic in the enclosing trace.
std::vector<Tensor> AddInputs(Recorder& recorder, const TraceOptions& options,
                              const std::vector<std::string>& names,
                              const std::vector<Tensor>& examples);

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CAPTURE_TRACE_INPUTS_H_
