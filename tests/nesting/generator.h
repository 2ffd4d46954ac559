// Draws random nestings, and the sizes to run them at.
#ifndef ISOTRACE_TESTS_NESTING_GENERATOR_H_
#define ISOTRACE_TESTS_NESTING_GENERATOR_H_

#include <cstdint>
#include <vector>

#include "isotrace/ir/type.h"
#include "isotrace/tests/nesting/nesting.h"

namespace isotrace::nesting {

struct Case {
  Body body;
  // The arguments' shapes for each run, at all of which the body is valid. The first is the
  // example.
  std::vector<std::vector<Shape>> runs;
  // Whether a size that varies is 1 in the example. A trace cannot tell it from a 1 that
  // broadcasts, and so may guard it.
  bool ambiguous = false;
};

// The same on every platform.
Case Generate(uint64_t seed);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_GENERATOR_H_
