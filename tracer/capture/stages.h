// Orders the calls of a graph into as few parts for a back end as can be without a cycle.
#ifndef ISOTRACE_TRACER_CAPTURE_STAGES_H_
#define ISOTRACE_TRACER_CAPTURE_STAGES_H_

#include <algorithm>
#include <cstddef>
#include <vector>

namespace isotrace::internal {

// Stage k holds the calls with at most k exits from supported to unsupported on any path to them.
// A path that leaves a stage's supported calls can only come back in a later stage, so each stage
// makes one partition, which runs after the stage's unsupported calls.
class Stages {
 public:
  explicit Stages(size_t calls) : stage_(calls), supported_(calls) {}

  // Calls are numbered, and each comes after those that it uses. Returns its stage.
  size_t Place(size_t call, bool supported, const std::vector<size_t>& uses) {
    supported_[call] = supported;
    for (const size_t used : uses)
      stage_[call] =
          std::max(stage_[call], stage_[used] + (supported_[used] && !supported ? 1 : 0));
    return stage_[call];
  }
  size_t of(size_t call) const { return stage_[call]; }

 private:
  std::vector<size_t> stage_;
  std::vector<bool> supported_;
};

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CAPTURE_STAGES_H_
