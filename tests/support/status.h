// Assertions on errors.
#ifndef ISOTRACE_TESTS_SUPPORT_STATUS_H_
#define ISOTRACE_TESTS_SUPPORT_STATUS_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/ir/error.h"

namespace isotrace {

// Whether `status` is an error whose message has each of `parts`.
inline testing::AssertionResult IsError(const absl::Status& status,
                                        const std::vector<std::string>& parts) {
  if (status.ok()) return testing::AssertionFailure() << "there is no error";
  for (const std::string& part : parts) {
    if (status.message().find(part) == std::string::npos) {
      return testing::AssertionFailure() << '"' << part << "\" is not in: " << status.message();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace isotrace

// Expects `statement` to throw an error whose message has each of the strings that follow.
#define EXPECT_FAILS(statement, ...) \
  EXPECT_TRUE(::isotrace::IsError(::isotrace::Catch([&] { statement; }), {__VA_ARGS__}))

// The same for an expression that gives a StatusOr.
#define EXPECT_ERROR(result, ...) EXPECT_TRUE(::isotrace::IsError((result).status(), {__VA_ARGS__}))

#endif  // ISOTRACE_TESTS_SUPPORT_STATUS_H_
