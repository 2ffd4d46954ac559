#include "isotrace/formats/saved/interface.h"

#include <bit>
#include <charconv>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/io/json.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"

namespace isotrace::formats {
namespace {

using Kind = TreeSpec::Kind;

template <typename Range, typename Write>
std::string Join(const Range& items, const Write& write) {
  return absl::StrJoin(items, ",",
                       [&](std::string* out, const auto& item) { *out += write(item); });
}

std::string Tagged(std::string_view tag, const absl::AlphaNum& value) {
  return absl::StrCat("{\"", tag, "\":", value, "}");
}

// A double goes as its bits, since JSON has no infinity and no NaN.
std::string BitsText(uint64_t bits) { return absl::StrCat(absl::Hex(bits, absl::kZeroPad16)); }

std::string WriteNumber(const Scalar& number) {
  if (!number.is_constant()) Fail("the constant ", number, " in a structure is symbolic");
  if (!IsFloating(number.dtype())) {
    return Tagged(number.dtype() == DType::kBool ? "bool" : "int", number.ToString());
  }
  return Tagged("float", JsonString(BitsText(std::bit_cast<uint64_t>(number.ToDouble()))));
}

double ReadFloat(std::string_view text) {
  uint64_t bits = 0;
  std::from_chars(text.data(), text.data() + text.size(), bits, 16);
  if (BitsText(bits) != text) Fail("the float ", Quoted(text), " is not 16 hexadecimal digits");
  return std::bit_cast<double>(bits);
}

std::string WriteTree(const TreeSpec& spec, int depth = 0) {
  limits::kJsonDepth.Check(depth);
  if (spec.is_leaf()) return Tagged(spec.kind == Kind::kTensor ? "tensor" : "size", "{}");
  if (spec.kind == Kind::kNone) return Tagged("none", "{}");
  if (spec.kind == Kind::kNumber) return WriteNumber(spec.number);
  if (spec.kind == Kind::kString) return Tagged("string", JsonString(spec.text));
  const bool dict = spec.kind == Kind::kDict;
  const std::string children = Join(spec.children, [&](const TreeSpec& child) {
    const std::string tree = WriteTree(child, depth + 1);
    return dict ? absl::StrCat("[", JsonString(child.key), ",", tree, "]") : tree;
  });
  return Tagged(dict ? "dict" : "list", absl::StrCat("[", children, "]"));
}

TreeSpec ReadTree(const Json& json) {
  const Json& value = json.choice();
  const std::string_view tag = value.key();
  if (tag == "tensor") return {.kind = Kind::kTensor};
  if (tag == "size") return {.kind = Kind::kSize};
  if (tag == "none") return {.kind = Kind::kNone};
  if (tag == "bool") return {.kind = Kind::kNumber, .number = value.boolean()};
  if (tag == "int") return {.kind = Kind::kNumber, .number = value.integer()};
  if (tag == "float") return {.kind = Kind::kNumber, .number = ReadFloat(value.string())};
  if (tag == "string") return {.kind = Kind::kString, .text = std::string(value.string())};
  if (tag != "list" && tag != "dict") Fail("a structure has the unknown tag ", Quoted(tag));
  const bool dict = tag == "dict";
  TreeSpec spec = {.kind = dict ? Kind::kDict : Kind::kList};
  for (const Json& item : value.list()) {
    TreeSpec& child = spec.children.emplace_back(ReadTree(dict ? item.at(1) : item));
    if (dict) child.key = item.at(0).string();
  }
  return spec;
}

std::vector<std::string> ReadNames(const Json& json) {
  std::vector<std::string> names;
  for (const Json& name : json.list()) names.emplace_back(name.string());
  return names;
}

}  // namespace

SavedInterface SavedInterface::FromJson(std::string_view text) {
  const JsonDocument document(text, kInterfaceField);
  const Json& json = document.root();
  SavedInterface interface = {.arguments = ReadTree(json["arguments"]),
                              .results = ReadTree(json["results"]),
                              .buffers = ReadNames(json["buffers"]),
                              .changed_inputs = ReadNames(json["changed_inputs"])};
  for (const Json& tie : json["tied"].fields()) {
    if (!interface.tied.emplace(tie.key(), tie.string()).second) {
      Fail("tensor ", Quoted(tie.key()), " is tied twice");
    }
  }
  if (const Json* names = json.Find("names")) {
    interface.names.emplace();
    for (const Json& name : names->fields())
      (*interface.names)[std::string(name.key())] = {std::string(name.at(0).string()),
                                                     name.at(1).boolean()};
  }
  return interface;
}

std::string SavedInterface::ToJson() const {
  const std::string ties = Join(tied, [](const auto& tie) {
    return absl::StrCat(JsonString(tie.first), ":", JsonString(tie.second));
  });
  const auto write_name = [](const auto& name) {
    return absl::StrCat(JsonString(name.first), ":[", JsonString(name.second.input),
                        name.second.trainable ? ",true]" : ",false]");
  };
  const std::string named =
      names ? absl::StrCat(R"(,"names":{)", Join(*names, write_name), "}") : "";
  return absl::StrCat(R"({"arguments":)", WriteTree(arguments), R"(,"results":)",
                      WriteTree(results), R"(,"tied":{)", ties, R"(},"buffers":[)",
                      Join(buffers, JsonString), R"(],"changed_inputs":[)",
                      Join(changed_inputs, JsonString), "]", named, "}");
}

}  // namespace isotrace::formats
