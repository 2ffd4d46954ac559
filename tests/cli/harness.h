// Calls the command in this process, and writes small models and inputs for it.
#ifndef ISOTRACE_TESTS_CLI_HARNESS_H_
#define ISOTRACE_TESTS_CLI_HARNESS_H_

#include <map>
#include <string>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace::exported {

using Words = std::vector<std::string>;
using Named = std::map<std::string, Tensor>;

// Standard output if `status` is 0, and otherwise standard error.
std::string Isotrace(const Words& words, int status = 0);

// A graph in text form, and inputs for it.
std::string Lookup();
Named Valid();
// An archive that adds its input to a buffer, and returns that. `module_path` is the content of a
// JSON string.
std::string Accumulator(const std::string& module_path = "");

// Saves them, and returns the path.
std::string Inputs(const Named& tensors);
// A path for --output, and what it holds.
std::string Out();
Named Results();

}  // namespace isotrace::exported

#endif  // ISOTRACE_TESTS_CLI_HARNESS_H_
