// The fuzz targets: one for each reader. docs/testing.md is the guide.
#ifndef ISOTRACE_TESTS_FUZZ_TARGETS_H_
#define ISOTRACE_TESTS_FUZZ_TARGETS_H_

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace isotrace::fuzz {

struct Target {
  std::string_view name;
  // Returns whether the reader accepted the input. Throws a Finding for a fault.
  bool (*run)(std::string_view input);
  // A change that tends to keep the input well formed, and its lengths and checksums right.
  std::string (*mutate)(std::string input, std::mt19937& random);
};

absl::Span<const Target> Targets();

// Valid inputs to start from.
std::vector<std::string> Seeds(std::string_view target);

}  // namespace isotrace::fuzz

#endif  // ISOTRACE_TESTS_FUZZ_TARGETS_H_
