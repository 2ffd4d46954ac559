#include "isotrace/examples/arguments.h"

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "isotrace/ir/error.h"

namespace isotrace::examples {
namespace {

void AppendIds(std::string_view field, std::vector<int64_t>& ids) {
  for (const std::string_view word :
       absl::StrSplit(field, absl::ByAnyChar(" \t[]"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &ids.emplace_back())) {
      Fail("\"", absl::Utf8SafeCEscape(word.substr(0, 40)),
           "\" is not a list of token ids, such as 101,7592,102");
    }
  }
}

}  // namespace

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
  for (const std::string_view line : absl::StrSplit(plain, absl::ByAnyChar("\r\n"))) {
    bool has_gap = false;
    for (const std::string_view field : absl::StrSplit(line, absl::ByAnyChar(",;"))) {
      const size_t count = ids.size();
      AppendIds(field, ids);
      if (has_gap && ids.size() > count) Fail("a token id is missing before ", ids[count]);
      has_gap |= ids.size() == count;
    }
  }
  if (ids.empty()) Fail("there are no token ids");
  return ids;
}

}  // namespace isotrace::examples
