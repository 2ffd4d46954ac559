// What `isotrace bench --profile` adds.
#ifndef ISOTRACE_CLI_PROFILE_H_
#define ISOTRACE_CLI_PROFILE_H_

#include <string>
#include <vector>

#include "isotrace/runtime/compile.h"

namespace isotrace::cli {

// The steps of the quickest of about that many runs.
std::vector<StepProfile> ProfileSteps(const Executable& executable,
                                      const std::vector<Tensor>& inputs, size_t runs);

void SaveChromeTrace(const std::string& path, const std::vector<StepProfile>& steps);
// A list with an object for each step.
std::string ProfileJson(const std::vector<StepProfile>& steps);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_PROFILE_H_
