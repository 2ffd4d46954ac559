// Whether this build has oneDNN, as --//runtime:onednn says.
#ifndef ISOTRACE_TESTS_SUPPORT_ONEDNN_H_
#define ISOTRACE_TESTS_SUPPORT_ONEDNN_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"

#define SKIP_WITHOUT_ONEDNN() \
  if (!isotrace::kHasOneDnn) GTEST_SKIP() << "this build has no oneDNN"

namespace isotrace {

inline constexpr bool kHasOneDnn = ISOTRACE_HAS_ONEDNN;

// Those of the kernel providers that this build has.
inline std::vector<std::string> Available(std::vector<std::string> providers) {
  if (!kHasOneDnn) std::erase(providers, "onednn");
  return providers;
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_ONEDNN_H_
