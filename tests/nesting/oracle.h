// What a nesting should give: C++ loops and branches, with derivatives from jets.
#ifndef ISOTRACE_TESTS_NESTING_ORACLE_H_
#define ISOTRACE_TESTS_NESTING_ORACLE_H_

#include <vector>

#include "isotrace/tests/nesting/nesting.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::nesting {

struct Expectation {
  std::vector<Tensor> results;  // In f64.
  // The largest magnitude on the way to them, which rounding errors are in proportion to.
  double largest = 0;
  // Whether rounding could change a branch or a maximum, or the magnitudes explode.
  bool unstable = false;
};

// The tensors only hold data: no op runs on them.
Expectation Predict(const Body& body, const std::vector<Tensor>& arguments);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_ORACLE_H_
