// Reads the settings `compute` and `weights`, which have the values of the command's flags.

#ifndef ISOTRACE_BENCHMARKS_COMPARISON_OURS_OPTIONS_H_
#define ISOTRACE_BENCHMARKS_COMPARISON_OURS_OPTIONS_H_

#include <string>

#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::comparison {

inline CompileOptions CompileOptionsOf(const Task& task) {
  const auto is = [&](const std::string& name, const std::string& value) {
    return task.settings.contains(name) && task.settings.at(name) == value;
  };
  CompileOptions options;
  if (is("compute", "bf16")) options.compute = CompileOptions::Compute::kBFloat16;
  if (is("compute", "int8")) options.compute = CompileOptions::Compute::kInt8;
  if (is("weights", "int8")) options.weights = CompileOptions::Weights::kInt8;
  if (is("weights", "int4")) options.weights = CompileOptions::Weights::kInt4;
  return options;
}

}  // namespace isotrace::comparison

#endif  // ISOTRACE_BENCHMARKS_COMPARISON_OURS_OPTIONS_H_
