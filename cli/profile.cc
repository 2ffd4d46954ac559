#include "isotrace/cli/profile.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "isotrace/cli/escape.h"

namespace isotrace::cli {
namespace {

double TotalSeconds(const std::vector<StepProfile>& steps) {
  double total = 0;
  for (const StepProfile& step : steps) total += step.seconds;
  return total;
}

// One for each kernel, the slowest first, whose `calls` is the number of its steps.
std::vector<StepProfile> TotalsByKernel(const std::vector<StepProfile>& steps) {
  std::map<std::string, std::vector<StepProfile>> groups;
  for (const StepProfile& step : steps) groups[step.kernel].push_back(step);
  std::vector<StepProfile> totals;
  totals.reserve(groups.size());
  for (const auto& [kernel, group] : groups) {
    totals.push_back(
        {.calls = absl::StrCat(group.size()), .kernel = kernel, .seconds = TotalSeconds(group)});
  }
  std::ranges::sort(totals, std::greater(), &StepProfile::seconds);
  return totals;
}

std::string Table(const std::vector<StepProfile>& steps, std::string_view last_heading) {
  const double total = TotalSeconds(steps);
  int width = 6;
  for (const StepProfile& step : steps)
    width = std::max(width, static_cast<int>(step.kernel.size()));
  std::string text =
      absl::StrFormat("%9s  %6s  %-*s  %s\n", "ms", "share", width, "kernel", last_heading);
  for (const StepProfile& step : steps) {
    absl::StrAppendFormat(&text, "%9.3f  %5.1f%%  %-*s  %s\n", step.seconds * 1000,
                          total > 0 ? 100 * step.seconds / total : 0, width, OneLine(step.kernel),
                          OneLine(step.calls));
  }
  return text;
}

}  // namespace

std::vector<StepProfile> ProfileSteps(const Executable& executable,
                                      const std::vector<Tensor>& inputs) {
  constexpr int kRuns = 5;
  std::vector<StepProfile> best;
  for (int run = 0; run < kRuns; ++run) {
    std::vector<StepProfile> steps = ValueOrThrow(executable.Profile(inputs));
    if (run == 0 || TotalSeconds(steps) < TotalSeconds(best)) best = std::move(steps);
  }
  return best;
}

std::string ProfileTable(const std::vector<StepProfile>& steps) {
  return absl::StrCat(Table(steps, "calls"), "\n", Table(TotalsByKernel(steps), "steps"));
}

std::string ProfileJson(const std::vector<StepProfile>& steps) {
  const auto write = [](std::string* text, const StepProfile& step) {
    absl::StrAppendFormat(text, R"({"kernel": %s, "calls": %s, "ms": %.6g})",
                          JsonString(step.kernel), JsonString(step.calls), step.seconds * 1000);
  };
  return absl::StrCat("[", absl::StrJoin(steps, ", ", write), "]");
}

}  // namespace isotrace::cli
