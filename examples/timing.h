// A stopwatch for the examples.
#ifndef ISOTRACE_EXAMPLES_TIMING_H_
#define ISOTRACE_EXAMPLES_TIMING_H_

#include <algorithm>
#include <chrono>

namespace isotrace::examples {

class Stopwatch {
 public:
  double Milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

// The time of the fastest of a few calls.
template <typename Function>
double BestMilliseconds(const Function& function) {
  double times[10];
  for (double& time : times) {
    const Stopwatch stopwatch;
    function();
    time = stopwatch.Milliseconds();
  }
  return std::ranges::min(times);
}

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_TIMING_H_
