#include "isotrace/examples/arguments.h"

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "isotrace/ir/error.h"

namespace isotrace::examples {

std::filesystem::path UserPath(const std::string& path) {
  const char* const start = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(start != nullptr ? start : "") / path;
}

std::vector<int64_t> ParseTokenIds(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    Fail("the token ids hold a zero byte; if they are in UTF-16, save them as UTF-8");
  }
  // Editors add byte order marks, and pasted text has no-break spaces.
  const std::string plain = absl::StrReplaceAll(text, {{"\uFEFF", " "}, {"\u00A0", " "}});
  std::vector<int64_t> ids;
  for (const std::string_view word :
       absl::StrSplit(plain, absl::ByAnyChar(", \t\r\n[]"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &ids.emplace_back())) {
      Fail("\"", absl::Utf8SafeCEscape(word.substr(0, 40)),
           "\" is not a list of token ids, such as 101,7592,102");
    }
  }
  if (ids.empty()) Fail("there are no token ids");
  return ids;
}

}  // namespace isotrace::examples
