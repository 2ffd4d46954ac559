// Unique names for the nodes of a graph.
#ifndef ISOTRACE_IR_BASE_NAMES_H_
#define ISOTRACE_IR_BASE_NAMES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"

namespace isotrace {

// Letters, digits and underscores, not starting with a digit.
bool IsIdentifier(std::string_view text);
// An identifier, or two with `::` between.
bool IsOpName(std::string_view text);
// Whether the text form gives `text` a meaning as a value, as it does "true" and "inf".
bool IsReservedWord(std::string_view text);

// Hands out add, add_1, add_2 and so on. A name is a shared stem and a number, so that a new node
// costs no string.
class NameTable {
 public:
  // The stem lives as long as the table. The number 0 stands for no suffix.
  using Name = std::pair<const std::string*, int64_t>;

  // Like Claim, and quicker, for the name of an op.
  Name Next(std::string_view identifier);
  // `wanted`, made into an identifier, if that is free, and otherwise the next name with its stem.
  Name Claim(std::string_view wanted);

 private:
  struct Numbers {
    int64_t next = 0;  // All below are taken.
    absl::flat_hash_set<int64_t> claimed;
  };
  using Stems = absl::node_hash_map<std::string, Numbers>;

  Stems::value_type& Find(std::string_view stem);

  Stems stems_;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_BASE_NAMES_H_
