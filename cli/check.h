// The report of `isotrace run --check`.

#ifndef ISOTRACE_CLI_CHECK_H_
#define ISOTRACE_CLI_CHECK_H_

#include <string>
#include <vector>

#include "isotrace/cli/model.h"

namespace isotrace::cli {

// How far `results`, which `options` gave, are from those of f32, and which calls err the most.
std::string CheckAgainstF32(const Model& model, const CompileOptions& options,
                            const std::vector<Tensor>& inputs, const std::vector<Tensor>& results);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_CHECK_H_
