// How a function is traced.
#ifndef ISOTRACE_TRACER_TRACE_OPTIONS_H_
#define ISOTRACE_TRACER_TRACE_OPTIONS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/ir/range.h"
#include "isotrace/tracer/decompositions.h"

namespace isotrace {

enum class TraceMode : uint8_t {
  kReal,      // Ops also compute, where their operands have data. Sizes are static.
  kFake,      // Shapes alone, so no back end is needed. Sizes are static.
  kSymbolic,  // Shapes alone, and each size of each argument is a symbol of its own.
};

// Overrides the mode for one dimension of an argument.
struct Dim {
  // Fixed at the example's size.
  static Dim Static() { return {}; }
  // A symbol of its own.
  static Dim Dynamic(Range range = {}) { return {true, "", range}; }
  // The symbol that all dimensions of this name share. One of them may give its range.
  static Dim Named(std::string name, Range range = {}) { return {true, std::move(name), range}; }

  bool dynamic = false;
  std::string name;
  Range range;
};

struct TraceOptions {
  TraceMode mode = TraceMode::kReal;
  // For the first parameters; the rest are arg1, arg2 and so on. A placeholder is named by its
  // parameter and its path inside it, as in params_layers_0_weight.
  std::vector<std::string> names;
  // If false, enclosing traces, tapes and batching levels see the function's ops too.
  bool isolated = true;
  // By placeholder name, a Dim for each dimension: {{"x", {Dim::Named("batch"), Dim::Static()}}}.
  std::vector<std::pair<std::string, std::vector<Dim>>> dims;
  Decompositions decompositions;
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TRACE_OPTIONS_H_
