#include "isotrace/formats/pt2/slot.h"

#include "absl/strings/strip.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/error.h"

namespace isotrace::pt2 {
namespace {

using enum Slot::Kind;

Slot::Kind KindOfNumber(std::string_view tag) {
  return tag == "int" ? kInteger : tag == "bool" ? kBool : tag == "float" ? kFloat : kOther;
}

Slot ToSlot(std::string_view tag, const Json& content) {
  absl::ConsumePrefix(&tag, "as_");
  if (tag == "none") return {};
  if (tag == "tensor") return {kTensor, content["name"].string()};
  if (tag == "optional_tensor") return ToSlot(content.choice().key(), content.choice());
  if (!absl::ConsumePrefix(&tag, "sym_")) return {KindOfNumber(tag), "", &content};
  const Json& choice = content.choice();
  return choice.key() == "as_name" && KindOfNumber(tag) != kOther
             ? Slot{KindOfNumber(tag), choice.string()}
             : ToSlot(choice.key(), choice);
}

void AddSlots(const Json& argument, std::vector<Slot>& slots) {
  const Json& content = argument.choice();
  if (!content.is_list()) return slots.push_back(ToSlot(content.key(), content));
  for (const Json& element : content.list()) {
    slots.push_back(ToSlot(absl::StripSuffix(content.key(), "s"), element));
  }
}

}  // namespace

std::vector<Slot> SlotsOf(const Json& argument) {
  std::vector<Slot> slots;
  AddSlots(argument, slots);
  return slots;
}

std::vector<Slot> SlotsOfAll(const Json& arguments) {
  std::vector<Slot> slots;
  for (const Json& argument : arguments.list()) AddSlots(argument, slots);
  return slots;
}

Slot ElementOf(const Json& argument, size_t index) {
  const Json& content = argument.choice();
  return ToSlot(absl::StripSuffix(content.key(), "s"), content.at(index));
}

Slot OnlySlot(const Json& argument) {
  const Json& content = argument.choice();
  if (content.is_list()) Fail("expected one value, not the list ", formats::Quoted(content.key()));
  return ToSlot(content.key(), content);
}

}  // namespace isotrace::pt2
