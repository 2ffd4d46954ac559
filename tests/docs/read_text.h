// Reads a page or a source that a test has as data.
#ifndef ISOTRACE_TESTS_DOCS_READ_TEXT_H_
#define ISOTRACE_TESTS_DOCS_READ_TEXT_H_

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "gtest/gtest.h"

namespace isotrace {

inline std::string ReadText(const std::filesystem::path& path) {
  const std::ifstream file(path);
  EXPECT_TRUE(file.is_open()) << path;
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_DOCS_READ_TEXT_H_
