// Seeded random tensor programs, for property tests.
#ifndef ISOTRACE_TESTS_SUPPORT_RANDOM_PROGRAM_H_
#define ISOTRACE_TESTS_SUPPORT_RANDOM_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace {

// A function of two f32 matrices of any sizes. Its steps depend on the seed alone, and include size
// arithmetic, branches on sizes, captures, random ops, sizes from data and control flow.
struct RandomProgram {
  uint32_t seed = 0;
  int steps = 10;
  // Adds steps that are errors at some sizes.
  bool risky = false;
  // Called before each step with the matrices so far.
  std::function<void(const std::vector<Tensor>&)> before_step;

  std::vector<Tensor> operator()(const Tensor& a, const Tensor& b) const;
};

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_RANDOM_PROGRAM_H_
