// Reverse mode: records a function on a tape, and walks the tape backwards.
#ifndef ISOTRACE_TRACER_TRANSFORMS_REVERSE_H_
#define ISOTRACE_TRACER_TRANSFORMS_REVERSE_H_

#include <cstddef>
#include <limits>
#include <memory>
#include <vector>

#include "isotrace/ir/node.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {

// The tape holds the values that the modes below it saw, so its backward ops are theirs to record.
class Tape {
 public:
  // Runs `f`, and records the ops that depend on those `inputs` that are active and real.
  Tape(TensorsFunction f, const Tensors& inputs, const Flags& active);

  const Tensors& results() const { return results_; }
  // A cotangent for each input from one for each result. Undefined ones are zero.
  Tensors Pull(const Tensors& cotangents) const;

 private:
  class Recording;

  // Each recorded value has a slot for its cotangent.
  using Slots = absl::InlinedVector<size_t, 3>;
  static constexpr size_t kConstant = std::numeric_limits<size_t>::max();

  struct Entry {
    OpCall call;
    std::shared_ptr<const OpRules> rules;
    Tensors results;
    Slots input_slots;
    Slots result_slots;
    Origin origin;
  };

  static void PullThrough(const Entry& entry, std::vector<Tensor>& cotangents);

  std::vector<Entry> entries_;
  size_t slot_count_ = 0;
  Slots input_slots_;
  Slots result_slots_;
  Tensors results_;
};

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_REVERSE_H_
