// The suite that runs once for each way of nesting three traces.
#ifndef ISOTRACE_TESTS_ISOLATION_NESTING_H_
#define ISOTRACE_TESTS_ISOLATION_NESTING_H_

#include <string>
#include <tuple>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {

using ThreeModes = std::tuple<TraceMode, TraceMode, TraceMode>;

class Nesting : public testing::TestWithParam<ThreeModes> {
 protected:
  static TraceOptions Outer() { return {.mode = std::get<0>(GetParam())}; }
  static TraceOptions Middle() { return {.mode = std::get<1>(GetParam())}; }
  static TraceOptions Inner() { return {.mode = std::get<2>(GetParam())}; }

  const Tensor a_ = Sample({3, 4}, 1), b_ = Sample({4}, 2);
};

// Runs `action` before it lets each call of one op go on.
template <typename Level>
class Intercept final : public Level {
 public:
  Intercept(std::string op, std::function<void(const OpCall&)> action)
      : op_(std::move(op)), action_(std::move(action)) {}

  Tensors Handle(const OpCall& call) override {
    if (call.name() == op_) action_(call);
    return Dispatch(call);
  }

 private:
  std::string op_;
  std::function<void(const OpCall&)> action_;
};

inline std::string NestingName(const testing::TestParamInfo<ThreeModes>& info) {
  const auto [outer, middle, inner] = info.param;
  return ModeName(outer) + "_" + ModeName(middle) + "_" + ModeName(inner);
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_ISOLATION_NESTING_H_
