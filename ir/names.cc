#include "isotrace/ir/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace isotrace {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

}  // namespace

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, IsWordCharacter);
}

bool IsReservedWord(std::string_view text) {
  return text == "true" || text == "false" || text == "none" || text == "inf" || text == "nan";
}

NameTable::Stems::value_type& NameTable::Find(std::string_view stem) {
  const auto [entry, added] = stems_.try_emplace(stem);
  if (added && IsReservedWord(stem)) entry->second.next = 1;
  return *entry;
}

NameTable::Name NameTable::Next(std::string_view identifier) {
  if (absl::ascii_isdigit(identifier.back())) return Claim(identifier);
  auto& [stem, numbers] = Find(identifier);
  while (numbers.claimed.contains(numbers.next)) ++numbers.next;
  return {&stem, numbers.next++};
}

NameTable::Name NameTable::Claim(std::string_view wanted) {
  std::string text(wanted);
  std::ranges::replace_if(text, [](char c) { return !IsWordCharacter(c); }, '_');
  if (!IsIdentifier(text)) text.insert(0, "_");

  int64_t number = 0;
  const size_t split = text.find_last_not_of("0123456789");
  if (split > 0 && text[split] == '_' && text[split + 1] != '0' &&
      absl::SimpleAtoi(text.substr(split + 1), &number)) {
    text.resize(split);
  } else {
    number = 0;
  }
  auto& [stem, numbers] = Find(text);
  if (number >= numbers.next && numbers.claimed.insert(number).second) return {&stem, number};
  while (numbers.claimed.contains(numbers.next)) ++numbers.next;
  return {&stem, numbers.next++};
}

}  // namespace isotrace
