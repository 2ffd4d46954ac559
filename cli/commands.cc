#include "isotrace/cli/commands.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "isotrace/cli/escape.h"
#include "isotrace/distributed/collectives.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::cli {
namespace {

void ProtectModel(const Options& options, std::string_view flag, const std::string& path) {
  if (std::error_code ignored; std::filesystem::equivalent(options.model, path, ignored)) {
    Fail(flag, " would replace the model ", options.model);
  }
}

RunLimits LimitsOf(const Options& options) {
  RunLimits limits;
  if (options.memory_mib > 0) limits.memory_bytes = options.memory_mib << 20;
  if (options.timeout > 0) limits.deadline = absl::Now() + absl::Seconds(options.timeout);
  return limits;
}

// Puts this process's rank into the paths, and names its groups.
Options ForThisRank(Options options) {
  const auto fill = [](std::string& path) {
    if (absl::StrContains(path, "{rank}"))
      absl::StrReplaceAll({{"{rank}", absl::StrCat(WorldRank())}}, &path);
  };
  for (std::string* path : {&options.model, &options.output, &options.chrome_trace}) fill(*path);
  for (std::string& path : options.input_files) fill(path);
  for (auto& [name, path] : options.input_arrays) fill(path);
  for (const auto& [name, sets] : options.groups) {
    for (const std::vector<int64_t>& ranks : sets) {
      if (std::ranges::count(ranks, WorldRank()) > 0) NameGroup(name, ProcessGroup::Of(ranks));
    }
  }
  return options;
}

std::string Perform(const Options& options, Progress& progress) {
  if (!options.help.empty()) return options.help;
  if (options.version) return "isotrace " ISOTRACE_VERSION "\n";
  ProtectModel(options, "--output", options.output);
  ProtectModel(options, "--chrome-trace", options.chrome_trace);
  const LimitScope limits(LimitsOf(options));
  switch (options.command) {
    case Command::kRun:
      return Run(options, progress);
    case Command::kBench:
      return Bench(options, progress);
    case Command::kConvert:
      return Convert(options, progress);
    default:
      return Show(options, progress);
  }
}

// The library's message, in terms of the option that caused it.
std::string Explain(const absl::Status& status, const Options& options) {
  if (absl::IsDeadlineExceeded(status)) {
    return absl::StrCat("the work takes longer than --timeout ", options.timeout, " allows");
  }
  // The fixed limits have the same code.
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "memory budget")) {
    return absl::StrCat("the work needs more than --memory-mib ", options.memory_mib,
                        " allows: ", status.message());
  }
  return std::string(status.message());
}

}  // namespace

int Main(const std::vector<std::string_view>& arguments, std::ostream& out, std::ostream& errors,
         const std::optional<Terminal>& terminal) {
  constexpr int kBadInput = 1, kBadUsage = 2;
  const auto fail = [&](std::string_view message, int status) {
    errors << "isotrace: " << Lines(message) << "\n";
    return status;
  };
  const absl::StatusOr<Options> options = ParseOptions(arguments);
  if (!options.ok()) return fail(options.status().message(), kBadUsage);

  const absl::StatusOr<std::string> text = Catch([&] {
    Progress progress(errors, terminal);
    return Perform(ForThisRank(*options), progress);
  });
  if (!text.ok()) return fail(Explain(text.status(), *options), kBadInput);
  out << Lines(*text) << std::flush;
  return out ? 0 : fail("cannot write to standard output", kBadInput);
}

}  // namespace isotrace::cli
