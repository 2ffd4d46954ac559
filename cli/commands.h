// The isotrace command, apart from its process.
#ifndef ISOTRACE_CLI_COMMANDS_H_
#define ISOTRACE_CLI_COMMANDS_H_

#include <iosfwd>
#include <string_view>
#include <vector>

#include "isotrace/cli/options.h"

namespace isotrace::cli {

// Takes the arguments after the program's name, and returns the exit status.
int Main(const std::vector<std::string_view>& arguments, std::ostream& out, std::ostream& errors);

// Each returns what to print, and throws an Error for a bad file or input.
std::string Run(const Options& options, std::ostream& notes);
std::string Bench(const Options& options, std::ostream& notes);
std::string Show(const Options& options);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_COMMANDS_H_
