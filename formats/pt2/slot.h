// The tensors and numbers that an Argument of the schema names or holds.
#ifndef ISOTRACE_FORMATS_PT2_SLOT_H_
#define ISOTRACE_FORMATS_PT2_SLOT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "isotrace/formats/pt2/schema.h"

namespace isotrace::pt2 {

struct Slot {
  enum class Kind : uint8_t { kNone, kTensor, kInteger, kBool, kFloat, kOther };

  Kind kind = Kind::kNone;
  std::string_view name;          // Of a value of the graph.
  const Json* literal = nullptr;  // In place of a name.
};

// One for each element of a list, and otherwise one.
std::vector<Slot> SlotsOf(const Json& argument);
// Those of each of a list of arguments, in order.
std::vector<Slot> SlotsOfAll(const Json& arguments);
// One of a list's.
Slot ElementOf(const Json& argument, size_t index);
// Throws unless there is exactly one.
Slot OnlySlot(const Json& argument);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_SLOT_H_
