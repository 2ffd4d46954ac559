// An op with an ordered effect, by which a test sees what ran and in which order.
#ifndef ISOTRACE_TESTS_SUPPORT_LOGGING_OPS_H_
#define ISOTRACE_TESTS_SUPPORT_LOGGING_OPS_H_

#include <utility>
#include <vector>

#include "isotrace/tracer/define_op.h"

namespace isotrace {

inline std::vector<double> logged_values;

inline const CustomOp kLog(
    "test_log(Tensor self)", [](const Signature& call) { return Types{call.inputs[0]}; },
    [](const Tensor& x) {
      logged_values.push_back(x.ElementAt(0).ToDouble());
      return x;
    },
    {.ordered_effect = true});

// Gives `x` back, and notes its first element.
inline Tensor Log(const Tensor& x) { return Apply(kLog, x); }

// What has been noted since the last call.
inline std::vector<double> TakeLog() { return std::exchange(logged_values, {}); }

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_LOGGING_OPS_H_
