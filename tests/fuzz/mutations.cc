#include "isotrace/tests/fuzz/mutations.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/io/zip_file.h"
#include "isotrace/formats/saved/checksums.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/op.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::fuzz {
namespace {

constexpr size_t kNone = std::string::npos;

constexpr std::string_view kNumbers[] = {"0",
                                         "0",
                                         "1",
                                         "1",
                                         "2",
                                         "3",
                                         "4",
                                         "5",
                                         "7",
                                         "-1",
                                         "-2",
                                         "16",
                                         "17",
                                         "33",
                                         "65",
                                         "256",
                                         "65536",
                                         "1073741824",
                                         "2147483648",
                                         "1099511627776",
                                         "4611686018427387904",
                                         "9223372036854775807",
                                         "-9223372036854775808",
                                         "0.5",
                                         "1e300"};
constexpr size_t kDTypeWords = 10;  // They come first.
constexpr std::string_view kWords[] = {"f32", "f32",  "f64",  "f16",  "bf16",  "i64", "i32", "i8",
                                       "u8",  "bool", "none", "true", "false", "nan", "inf"};

template <typename List>
const auto& Pick(const List& list, std::mt19937& random) {
  return list[random() % std::size(list)];
}

bool InWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The first word or number from a random place on. It is empty if there is none.
std::string_view AnyWord(std::string_view text, bool number, std::mt19937& random) {
  const char* start = text.begin() + random() % (text.size() + 1);
  const auto starts_one = [&](const char& c) {
    return InWord(c) && absl::ascii_isdigit(c) == number &&
           (&c == text.data() || !InWord((&c)[-1]));
  };
  start = std::find_if(start, text.end(), starts_one);
  return {start, std::find_if_not(start, text.end(), InWord)};
}

// From a random comma to the end of the item after it.
std::string_view AnyItem(std::string_view text, std::mt19937& random) {
  const size_t start = std::min(text.find(',', random() % (text.size() + 1)), text.size());
  size_t end = std::min(start + 1, text.size());
  for (int depth = 0; end < text.size(); ++end) {
    depth += absl::StrContains("([{", text[end]) - absl::StrContains(")]}", text[end]);
    if (depth < 0 || (depth == 0 && text[end] == ',')) break;
  }
  return text.substr(start, end - start);
}

std::string Replaced(std::string_view text, std::string_view part, std::string_view by) {
  const size_t start = part.data() - text.data();
  return absl::StrCat(text.substr(0, start), by, text.substr(start + part.size()));
}

// Replaces the text between some `before` and the next `after`.
std::string ReplacedBetween(const std::string& text, std::string_view before, char after,
                            std::string_view by, std::mt19937& random) {
  size_t start = text.find(before, random() % (text.size() + 1));
  if (start == kNone) start = text.find(before);
  if (start == kNone) return text;
  const std::string_view rest = std::string_view(text).substr(start + before.size());
  return Replaced(text, rest.substr(0, rest.find(after)), by);
}

// An argument that fits the schema. `operands` is not empty.
std::string AnyArgument(const Param& param, const std::vector<std::string>& operands,
                        std::mt19937& random) {
  constexpr std::string_view kStrings[] = {"\"none\"", "\"mean\"",     "\"sum\"",     "\"amax\"",
                                           "\"tanh\"", "\"constant\"", "\"reflect\"", "\"floor\""};
  const auto integer = [&] {
    return random() % 16 == 0 ? std::string(Pick(kNumbers, random))
                              : absl::StrCat(static_cast<int>(random() % 5) - 1);
  };
  const auto list = [&](const auto& item) {
    std::string items;
    for (size_t left = random() % 4; left > 0; --left)
      absl::StrAppend(&items, item(), left > 1 ? ", " : "");
    return absl::StrCat("[", items, "]");
  };
  const auto operand = [&] { return random() % 12 == 0 ? integer() : Pick(operands, random); };
  if (param.optional && random() % 2 == 0) return "none";
  switch (param.kind) {
    case Param::Kind::kTensor:
      return operand();
    case Param::Kind::kTensorList:
      return list(operand);
    case Param::Kind::kIntList:
    case Param::Kind::kSymIntList:
      return list(integer);
    case Param::Kind::kBool:
      return random() % 2 == 0 ? "true" : "false";
    case Param::Kind::kDType:
      return std::string(kWords[random() % kDTypeWords]);
    case Param::Kind::kString:
      return std::string(Pick(kStrings, random));
    default:
      return integer();
  }
}

// Makes the graph return a call of `op` on its values, if one can be found that the op accepts.
std::string WithCall(const std::string& text, const Op& op, std::mt19937& random) {
  const LimitScope scope({.deadline = absl::Now() + absl::Seconds(1)});
  const absl::StatusOr<Graph> graph = ParseGraph(text);
  if (!graph.ok()) return text;
  std::vector<std::string> operands;
  for (const Node& node : *graph) {
    if (node.type().is_tensor()) operands.push_back(node.name());
  }
  const std::string name = absl::StrCat("v", graph->size());
  std::string changed = text;
  for (int attempt = 0; attempt < 8 && !operands.empty(); ++attempt) {
    std::vector<std::string> arguments;
    for (const Param& param : op.params())
      arguments.push_back(AnyArgument(param, operands, random));
    changed = absl::StrCat(
        text.substr(0, text.rfind("return")), name, op.returns_tuple() ? "_all" : "", " = ",
        op.name(), "(", absl::StrJoin(arguments, ", "), ")\n  ",
        op.returns_tuple() ? absl::StrCat(name, " = getitem(", name, "_all, 0)\n  ") : "",
        "return (", name, ")\n}\n");
    if (ParseGraph(changed).ok()) break;
  }
  return changed;
}

// For a header that follows its length, which is a `Length` at `offset`.
template <typename Length>
std::string MutateHeader(const std::string& file, size_t offset,
                         std::string (*mutate)(std::string, std::mt19937&), std::mt19937& random) {
  Length length = 0;
  const size_t start = offset + sizeof(length);
  if (file.size() < start) return file;
  std::memcpy(&length, &file[offset], sizeof(length));
  if (length > file.size() - start) return file;
  const std::string header = mutate(file.substr(start, length), random);
  std::string changed = absl::StrCat(file.substr(0, start), header, file.substr(start + length));
  length = header.size();
  std::memcpy(&changed[offset], &length, sizeof(length));
  return changed;
}

}  // namespace

std::string MutateWords(std::string text, std::mt19937& random) {
  const std::string_view item = AnyItem(text, random);
  const std::string_view number = AnyWord(text, true, random), word = AnyWord(text, false, random);
  switch (random() % 8) {
    case 0:
      return Replaced(text, item, "");
    case 1:
      return Replaced(text, item, absl::StrCat(item, item));
    case 2:
      return Replaced(text, word, Pick(kWords, random));
    case 3:
      return Replaced(text, word, AnyWord(text, false, random));
    case 4:
      return Replaced(text, number, AnyWord(text, random() % 2 == 0, random));
    default:
      return Replaced(text, number, Pick(kNumbers, random));
  }
}

std::string MutateGraphText(std::string text, std::mt19937& random) {
  static const std::vector<const Op*> ops = Op::All();
  // The header of a saved program is JSON around such a text.
  if (random() % 3 == 0 && text.starts_with("graph"))
    return WithCall(text, *Pick(ops, random), random);
  if (random() % 6 != 0) return MutateWords(std::move(text), random);
  return ReplacedBetween(text, " = ", '(', Pick(ops, random)->name(), random);
}

std::string MutatePt2(std::string file, std::mt19937& random) {
  static const std::vector<std::string> overloads = aten::BoundNames();
  const absl::StatusOr<std::string> changed = Catch([&] {
    const formats::ZipFile zip({file});
    exported::Entries entries;
    for (const std::string_view name : zip.names()) {
      std::string& content = entries[std::string(name)] = zip.Read(std::string(name));
      const bool is_model = absl::StrContains(name, "/models/");
      if (!name.ends_with(".json") || random() % 8 >= (is_model ? 7 : 1)) continue;
      std::string overload = Pick(overloads, random);
      if (!absl::StrContains(overload, '.')) overload += ".default";
      content = random() % 8 == 0 ? ReplacedBetween(content, "ops.aten.", '"', overload, random)
                                  : MutateWords(std::move(content), random);
    }
    return exported::ReadFile(exported::WriteZip(entries, /*deflate=*/random() % 16 == 0));
  });
  return changed.value_or(file);
}

std::string MutateSafetensors(std::string file, std::mt19937& random) {
  return MutateHeader<uint64_t>(file, 0, MutateWords, random);
}

std::string MutateNpy(std::string file, std::mt19937& random) {
  return MutateHeader<uint16_t>(file, 8, MutateWords, random);
}

std::string MutateSavedProgram(std::string file, std::mt19937& random) {
  file = MutateHeader<uint64_t>(file, 0, MutateGraphText, random);
  Catch([&] { formats::StampChecksums(file); }).IgnoreError();
  return file;
}

}  // namespace isotrace::fuzz
