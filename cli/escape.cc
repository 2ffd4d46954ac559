#include "isotrace/cli/escape.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace isotrace::cli {
namespace {

// The length of the character that `text` starts with, or 0 if it is not fit to print.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  const auto in = [code](uint32_t first, uint32_t last) { return first <= code && code <= last; };
  const bool valid = in(length == 2   ? 0xa0
                        : length == 3 ? 0x800
                                      : 0x10000,
                        0x10ffff) &&
                     !in(0xd800, 0xdfff) && !in(0xfffe, 0xffff);
  const bool reorders = in(0x200b, 0x200f) || in(0x2028, 0x202e) || in(0x2066, 0x2069);
  return valid && !reorders ? length : 0;
}

}  // namespace

std::string OneLine(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      absl::StrAppend(&result, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
    }
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

std::string Lines(std::string_view text) {
  return absl::StrJoin(
      absl::StrSplit(text, '\n'), "\n",
      [](std::string* result, std::string_view line) { *result += OneLine(line); });
}

std::string Shortened(std::string_view text, size_t columns) {
  // No character takes more columns than it has bytes.
  std::string line = OneLine(text);
  if (line.size() <= columns) return line;
  const std::string dots(std::min<size_t>(columns, 3), '.');
  const size_t kept = columns - dots.size();
  size_t head = kept / 2, tail = line.size() - (kept - head);
  const auto splits = [&](size_t at) { return (line[at] & 0xc0) == 0x80; };
  while (splits(head)) --head;
  while (splits(tail)) ++tail;
  return line.replace(head, tail - head, dots);
}

std::string JsonString(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(OneLine(text), {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
}

std::string DotText(std::string_view text) {
  // Graphviz fails on a text of nothing but closing brackets, and expands \N and its kin.
  const char* const bracket = text.find_first_not_of(']') == std::string_view::npos ? "&#93;" : "]";
  return absl::StrReplaceAll(OneLine(text), {{"\\", "\\\\"},
                                             {"&", "&amp;"},
                                             {"<", "&lt;"},
                                             {">", "&gt;"},
                                             {"\"", "&quot;"},
                                             {"]", bracket}});
}

}  // namespace isotrace::cli
