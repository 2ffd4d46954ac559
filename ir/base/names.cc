#include "isotrace/ir/base/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace isotrace {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// "add" and 2 for "add_2". The number is 0 if there is none.
std::pair<std::string_view, int64_t> SplitNumber(std::string_view name) {
  const size_t split = name.find_last_not_of("0123456789");
  const std::string_view digits = name.substr(split + 1);
  int64_t number = 0;
  if (split > 0 && name[split] == '_' && !digits.starts_with('0') &&
      absl::SimpleAtoi(digits, &number)) {
    return {name.substr(0, split), number};
  }
  return {name, 0};
}

}  // namespace

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, IsWordCharacter);
}

bool IsOpName(std::string_view text) {
  const size_t split = text.find("::");
  return IsIdentifier(text.substr(0, split)) &&
         (split == std::string_view::npos || IsIdentifier(text.substr(split + 2)));
}

bool IsReservedWord(std::string_view text) {
  return text == "true" || text == "false" || text == "none" || text == "inf" || text == "nan";
}

NameTable::Stems::value_type& NameTable::Find(std::string_view stem) {
  const auto [entry, added] = stems_.try_emplace(stem);
  // With no suffix, the stem "add_1" would be a name of the stem "add".
  if (added && (IsReservedWord(stem) || SplitNumber(stem).second != 0)) entry->second.next = 1;
  return *entry;
}

NameTable::Name NameTable::Next(std::string_view identifier) {
  identifier.remove_prefix(identifier.rfind(':') + 1);
  if (absl::ascii_isdigit(identifier.back())) return Claim(identifier);
  auto& [stem, numbers] = Find(identifier);
  while (numbers.claimed.contains(numbers.next)) ++numbers.next;
  return {&stem, numbers.next++};
}

NameTable::Name NameTable::Claim(std::string_view wanted) {
  std::string text(wanted);
  std::ranges::replace_if(text, [](char c) { return !IsWordCharacter(c); }, '_');
  if (!IsIdentifier(text)) text.insert(0, "_");

  const auto [prefix, number] = SplitNumber(text);
  auto& [stem, numbers] = Find(prefix);
  if (number >= numbers.next && numbers.claimed.insert(number).second) return {&stem, number};
  while (numbers.claimed.contains(numbers.next)) ++numbers.next;
  return {&stem, numbers.next++};
}

}  // namespace isotrace
