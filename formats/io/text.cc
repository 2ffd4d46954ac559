#include "isotrace/formats/io/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace isotrace::formats {
namespace {

constexpr size_t kMaxLength = 200;

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  for (const unsigned char c : text.substr(0, kMaxLength)) {
    if (absl::ascii_isprint(c)) {
      result += static_cast<char>(c);
    } else {
      absl::StrAppend(&result, "\\x", absl::Hex(c, absl::kZeroPad2));
    }
  }
  return text.size() > kMaxLength ? result + "..." : result;
}

std::string Quoted(std::string_view name) {
  return absl::StrCat("\"", absl::CHexEscape(name.substr(0, kMaxLength)),
                      name.size() > kMaxLength ? "...\"" : "\"");
}

}  // namespace isotrace::formats
