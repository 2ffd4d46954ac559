#include "isotrace/cli/commands.h"

#include <ostream>

#include "isotrace/cli/escape.h"
#include "isotrace/ir/error.h"

namespace isotrace::cli {

int Main(const std::vector<std::string_view>& arguments, std::ostream& out, std::ostream& errors) {
  constexpr int kBadInput = 1, kBadUsage = 2;
  const auto fail = [&](std::string_view message, int status) {
    errors << "isotrace: " << Lines(message) << "\n";
    return status;
  };
  const absl::StatusOr<Options> options = ParseOptions(arguments);
  if (!options.ok()) return fail(options.status().message(), kBadUsage);

  const absl::StatusOr<std::string> text = Catch([&] {
    if (options->help) return Help(options->command);
    if (options->command == Command::kRun) return Run(*options, errors);
    return options->command == Command::kBench ? Bench(*options, errors) : Show(*options);
  });
  if (!text.ok()) return fail(text.status().message(), kBadInput);
  out << Lines(*text) << std::flush;
  return out ? 0 : fail("cannot write to standard output", kBadInput);
}

}  // namespace isotrace::cli
