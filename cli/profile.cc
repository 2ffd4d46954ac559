#include "isotrace/cli/profile.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/io/json.h"

namespace isotrace::cli {
namespace {

double TotalSeconds(const std::vector<StepProfile>& steps) {
  double total = 0;
  for (const StepProfile& step : steps) total += step.seconds;
  return total;
}

}  // namespace

std::vector<StepProfile> ProfileSteps(const Executable& executable,
                                      const std::vector<Tensor>& inputs, size_t runs) {
  std::vector<StepProfile> best;
  for (size_t run = 0; run < std::clamp<size_t>(runs, 3, 100); ++run) {
    std::vector<StepProfile> steps = ValueOrThrow(executable.Profile(inputs));
    if (run == 0 || TotalSeconds(steps) < TotalSeconds(best)) best = std::move(steps);
  }
  return best;
}

void SaveChromeTrace(const std::string& path, const std::vector<StepProfile>& steps) {
  std::ofstream file(path);
  file << ChromeTrace(steps);
  file.close();
  if (!file) Fail(path, ": cannot write the trace: ", std::generic_category().message(errno));
}

std::string ProfileJson(const std::vector<StepProfile>& steps) {
  using formats::JsonString;
  const auto write = [](std::string* text, const StepProfile& step) {
    absl::StrAppendFormat(text,
                          R"({"kernel": %s, "calls": %s, "result": %s, "ms": %.6g, )"
                          R"("gflops_per_second": %.4g, "gigabytes_per_second": %.4g})",
                          JsonString(step.kernel), JsonString(step.calls), JsonString(step.result),
                          step.seconds * 1000, step.gflops_per_second(),
                          step.gigabytes_per_second());
  };
  return absl::StrCat("[", absl::StrJoin(steps, ", ", write), "]");
}

}  // namespace isotrace::cli
