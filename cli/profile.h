// What `isotrace bench --profile` adds.
#ifndef ISOTRACE_CLI_PROFILE_H_
#define ISOTRACE_CLI_PROFILE_H_

#include <string>
#include <vector>

#include "isotrace/runtime/compile.h"

namespace isotrace::cli {

// The steps of the quickest of a few runs.
std::vector<StepProfile> ProfileSteps(const Executable& executable,
                                      const std::vector<Tensor>& inputs);

// Each step in order, and then the total of each kernel.
std::string ProfileTable(const std::vector<StepProfile>& steps);
// A list with an object for each step.
std::string ProfileJson(const std::vector<StepProfile>& steps);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_PROFILE_H_
