// The isotrace command, apart from its process.
#ifndef ISOTRACE_CLI_COMMANDS_H_
#define ISOTRACE_CLI_COMMANDS_H_

#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/cli/options.h"
#include "isotrace/cli/progress.h"

namespace isotrace::cli {

// Takes the arguments after the program's name, and returns the exit status. If `errors` is a
// terminal, slow work shows its progress there.
int Main(const std::vector<std::string_view>& arguments, std::ostream& out, std::ostream& errors,
         const std::optional<Terminal>& terminal = std::nullopt);

// Each returns what to print, and throws an Error for a bad file or input.
std::string Run(const Options& options, Progress& progress);
std::string Bench(const Options& options, Progress& progress);
std::string Show(const Options& options, Progress& progress);
std::string Convert(const Options& options, Progress& progress);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_COMMANDS_H_
