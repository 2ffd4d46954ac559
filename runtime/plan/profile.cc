#include "isotrace/runtime/profile.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string_view>

#include "absl/strings/str_format.h"

namespace isotrace {
namespace {

constexpr size_t kCallsWidth = 60;

void AppendLine(std::string& table, const StepProfile& step, double total) {
  const std::string calls =
      step.calls.size() > kCallsWidth ? step.calls.substr(0, kCallsWidth - 3) + "..." : step.calls;
  absl::StrAppendFormat(&table, "%9.3f %5.1f %8.1f %6.1f  %-26s %-22s %s\n", step.seconds * 1e3,
                        total > 0 ? 100 * step.seconds / total : 0, step.gflops_per_second(),
                        step.gigabytes_per_second(), step.kernel, step.result, calls);
}

}  // namespace

std::string ProfileTable(const std::vector<StepProfile>& steps) {
  StepProfile all{.kernel = "all"};
  std::map<std::string_view, std::pair<StepProfile, int>> kernels;
  for (const StepProfile& step : steps) {
    auto& [sum, count] = kernels[step.kernel];
    sum.kernel = step.kernel;
    sum.calls = absl::StrFormat("%d step%s", count + 1, count == 0 ? "" : "s");
    ++count;
    for (StepProfile* total : {&sum, &all}) {
      total->seconds += step.seconds;
      total->flops += step.flops;
      total->bytes += step.bytes;
    }
  }
  std::string table = absl::StrFormat("%9s %5s %8s %6s  %-26s %-22s %s\n", "ms", "%", "GFLOP/s",
                                      "GB/s", "kernel", "result", "calls");
  for (const StepProfile& step : steps) AppendLine(table, step, all.seconds);
  std::vector<StepProfile> totals;
  totals.reserve(kernels.size() + 1);
  for (const auto& [sum, count] : std::views::values(kernels)) totals.push_back(sum);
  std::ranges::stable_sort(totals, std::greater(), &StepProfile::seconds);
  totals.push_back(all);
  table += "\n";
  for (const StepProfile& total : totals) AppendLine(table, total, all.seconds);
  return table;
}

// Names are identifiers, also those of providers, and types hold no quotes, so nothing needs
// escaping.
std::string ChromeTrace(const std::vector<StepProfile>& steps) {
  std::string json = R"({"displayTimeUnit": "ms", "traceEvents": [)";
  for (const StepProfile& step : steps) {
    absl::StrAppendFormat(
        &json,
        R"(%s{"name": "%s", "cat": "kernel", "ph": "X", "pid": 0, "tid": 0, "ts": %.3f, )"
        R"("dur": %.3f, "args": {"calls": "%s", "result": "%s", "GFLOP/s": %.1f, "GB/s": %.1f}})",
        &step == steps.data() ? "\n" : ",\n", step.kernel, step.start * 1e6, step.seconds * 1e6,
        step.calls, step.result, step.gflops_per_second(), step.gigabytes_per_second());
  }
  return json + "\n]}\n";
}

}  // namespace isotrace
