// Checks one random nesting against the oracle: eager, traced, parsed back, compiled and at other
// sizes.
#ifndef ISOTRACE_TESTS_NESTING_CHECK_H_
#define ISOTRACE_TESTS_NESTING_CHECK_H_

#include <cstdint>
#include <string>

namespace isotrace::nesting {

struct Tally {
  int64_t runs = 0;  // Sets of sizes.
  int64_t unstable =
      0;                // Those at which rounding decides the values, so that only the type counts.
  int64_t refused = 0;  // Nestings whose trace guarded a 1 of the example, and which Jit then ran.
};

// The first fault with the nesting's text, or nothing if there is none.
std::string FindFault(uint64_t seed, Tally& tally);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_CHECK_H_
