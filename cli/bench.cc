// isotrace bench.
#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_format.h"
#include "isotrace/cli/commands.h"
#include "isotrace/cli/model.h"
#include "isotrace/cli/profile.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::cli {
namespace {

class Stopwatch {
 public:
  // The milliseconds since the last lap.
  double Lap() {
    const Clock::time_point start = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

// Sorted, in milliseconds.
std::vector<double> TimeRuns(const Executable& executable, const std::vector<Tensor>& inputs,
                             double seconds) {
  constexpr size_t kFewest = 3, kMost = 10'000'000;
  std::vector<double> times;
  double total = 0;
  while (times.size() < kFewest || (total < seconds * 1000 && times.size() < kMost)) {
    Stopwatch watch;
    ThrowIfError(executable.Run(inputs).status());
    const double time = watch.Lap();
    times.push_back(time);
    total += time;
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

std::string Bench(const Options& options, Progress& progress) {
  Stopwatch watch;
  const Model model = Model::Load(options.model, progress, options.program);
  const std::vector<Tensor> inputs = model.ReadInputs(options, progress);
  const double load = watch.Lap();
  const Executable executable = model.Compile(options, progress);
  const double compile = watch.Lap();
  progress.Stage("first run", options.model);
  ThrowIfError(executable.Run(inputs).status());
  const double first_run = watch.Lap(), first_result = load + compile + first_run;

  progress.Stop();  // Its thread would disturb the timing.
  const std::vector<double> times = TimeRuns(executable, inputs, options.seconds);
  const size_t runs = times.size();
  const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2, p90 = times[runs * 9 / 10];
  const std::vector<StepProfile> steps = options.profile || !options.chrome_trace.empty()
                                             ? ProfileSteps(executable, inputs, runs / 4)
                                             : std::vector<StepProfile>();
  if (!options.chrome_trace.empty()) SaveChromeTrace(options.chrome_trace, steps);
  if (options.json) {
    return absl::StrFormat(
        R"({"median_ms": %.6g, "min_ms": %.6g, "p90_ms": %.6g, "runs": %d, )"
        R"("first_result_ms": %.6g, "load_ms": %.6g, "compile_ms": %.6g, "first_run_ms": %.6g%s})"
        "\n",
        median, times[0], p90, runs, first_result, load, compile, first_run,
        options.profile ? R"(, "steps": )" + ProfileJson(steps) : "");
  }
  return absl::StrFormat(
      "first result  %.4g ms (load %.4g, compile %.4g, first run %.4g)\n"
      "median        %.4g ms (least %.4g, 90th percentile %.4g, of %d runs)\n%s",
      first_result, load, compile, first_run, median, times[0], p90, runs,
      options.profile ? "\n" + ProfileTable(steps) : "");
}

}  // namespace isotrace::cli
