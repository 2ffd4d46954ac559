#include "isotrace/cli/escape.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "utf8.h"

namespace isotrace::cli {
namespace {

bool IsPrintable(char32_t code) {
  const auto in = [code](char32_t first, char32_t last) { return first <= code && code <= last; };
  const bool controls = in(0, 0x1f) || in(0x7f, 0x9f);
  const bool reorders = in(0x200b, 0x200f) || in(0x2028, 0x202e) || in(0x2066, 0x2069);
  return !controls && !reorders && !in(0xfffe, 0xffff);
}

void AppendEscaped(std::string& text, std::string_view bytes) {
  for (const uint8_t byte : bytes) absl::StrAppend(&text, "\\x", absl::Hex(byte, absl::kZeroPad2));
}

}  // namespace

std::string OneLine(std::string_view text) {
  std::string result;
  for (auto next = text.begin(); next != text.end();) {
    for (const auto invalid = utf8::find_invalid(next, text.end()); next != invalid;) {
      const auto first = next;
      if (IsPrintable(utf8::unchecked::next(next))) {
        result.append(first, next);
      } else {
        AppendEscaped(result, {first, next});
      }
    }
    if (next != text.end()) AppendEscaped(result, {&*next++, 1});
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
