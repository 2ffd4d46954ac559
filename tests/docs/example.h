// The surroundings in which the manual's code runs.
#ifndef ISOTRACE_TESTS_DOCS_EXAMPLE_H_
#define ISOTRACE_TESTS_DOCS_EXAMPLE_H_

#include <filesystem>
#include <iostream>
#include <sstream>
#include <string>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "isotrace/tests/docs/read_text.h"

namespace isotrace {

// Runs a test in a folder of its own, and keeps what it prints.
class Example : public testing::Test {
 protected:
  Example() {
    const auto folder = std::filesystem::path(testing::TempDir()) /
                        testing::UnitTest::GetInstance()->current_test_info()->name();
    std::filesystem::create_directories(folder);
    std::filesystem::current_path(folder);
  }
  ~Example() override {
    std::cout.rdbuf(terminal_);
    std::filesystem::current_path(root_);
  }

  // Since the last call.
  std::string Printed() {
    std::string text = printed_.str();
    printed_.str("");
    return text;
  }

  // Whether `text` is one whole block of a page in docs/.
  testing::AssertionResult Shows(const std::string& page, const std::string& text) const {
    if (absl::StrContains(ReadText(root_ / "docs" / page), "```\n" + text + "```\n")) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << page << " does not show:\n" << text;
  }

 private:
  std::filesystem::path root_ = std::filesystem::current_path();
  std::ostringstream printed_;
  std::streambuf* terminal_ = std::cout.rdbuf(printed_.rdbuf());
};

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_DOCS_EXAMPLE_H_
