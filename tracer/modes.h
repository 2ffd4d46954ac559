// Ready modes that watch a computation and change nothing. Activate one with a ModeScope.
#ifndef ISOTRACE_TRACER_MODES_H_
#define ISOTRACE_TRACER_MODES_H_

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>

#include "isotrace/tracer/mode_stack.h"

namespace isotrace {

// Writes a line for each op as the user called it: "encoder: relu(f32[2, 3]) -> f32[2, 3]".
class OpLogger final : public FunctionMode {
 public:
  explicit OpLogger(std::ostream& out) : out_(out) {}
  Tensors Handle(const OpCall& call) override;

 private:
  std::ostream& out_;
};

// Counts work from types alone, so it serves fake and symbolic traces too, at the examples' sizes.
// A multiply-add is 2 operations, other arithmetic is 1 an element, and moving data is 0. Bytes are
// those of each call's operands and results. A Scan body counts for each row, and a While body and
// each branch of a Cond count once.
class FlopCounter final : public DispatchMode {
 public:
  struct Cost {
    int64_t calls = 0;
    int64_t flops = 0;
    int64_t bytes = 0;
  };

  bool Keeps(const Op& /*composite*/) const override { return true; }
  Tensors Handle(const OpCall& call) override;

  Cost total() const;
  const std::map<std::string, Cost>& by_op() const { return by_op_; }
  // False if some size had no example, such as one that depends on data, and so counted as 0.
  bool complete() const { return complete_; }

 private:
  std::map<std::string, Cost> by_op_;
  bool complete_ = true;
};

// Throws at the first op whose result holds a NaN, and says where the op and the NaN are. It can
// only see values that exist: eager ones, and those of a real-mode trace.
class NanFinder final : public DispatchMode {
 public:
  bool Keeps(const Op& /*composite*/) const override { return true; }
  Tensors Handle(const OpCall& call) override;
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_MODES_H_
