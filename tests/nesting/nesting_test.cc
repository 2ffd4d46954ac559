#include <cstdlib>
#include <iostream>

#include "gtest/gtest.h"
#include "isotrace/tests/nesting/check.h"

namespace isotrace::nesting {
namespace {

int64_t FromEnvironment(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread sets any.
  return text != nullptr ? std::stoll(text) : otherwise;
}

TEST(Nestings, AgreeWithTheOracleAtEverySize) {
  const int64_t first = FromEnvironment("ISOTRACE_FIRST_NESTING", 0);
  const int64_t count = FromEnvironment("ISOTRACE_NESTINGS", 600);
  Tally tally;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::string fault = FindFault(seed, tally);
    EXPECT_TRUE(fault.empty()) << fault;
  }
  std::cout << count << " nestings at " << tally.runs << " sets of sizes, of which "
            << tally.unstable << " were unstable; " << tally.refused << " were left to Jit\n";
  // Neither allowance may come to hide much.
  EXPECT_LE(tally.unstable, 4 + tally.runs / 20);
  EXPECT_LE(tally.refused, 4 + count / 20);
}

}  // namespace
}  // namespace isotrace::nesting
