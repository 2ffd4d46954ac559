// The order of Compile's graph passes.

#ifndef ISOTRACE_RUNTIME_OPTIMIZE_OPTIMIZE_H_
#define ISOTRACE_RUNTIME_OPTIMIZE_OPTIMIZE_H_

#include <string_view>

#include "isotrace/ir/graph.h"
#include "isotrace/runtime/compile_options.h"
#include "isotrace/runtime/lower/providers.h"

namespace isotrace::runtime {

struct Optimized {
  Graph graph;
  // That of the options if the processor gains by it, or bf16 if the program multiplies only that.
  CompileOptions::Compute compute;
};

Optimized Optimize(Graph graph, const CompileOptions& options, const Providers& providers);

bool IsEnabled(const CompileOptions& options, std::string_view name);
int BitsOf(CompileOptions::Weights weights);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_OPTIMIZE_OPTIMIZE_H_
