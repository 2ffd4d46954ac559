#include "isotrace/cli/dot_label.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "isotrace/cli/escape.h"

namespace isotrace::cli {
namespace {

constexpr size_t kColumns = 48;

// A name such as add_3 tells its op already.
std::string Title(const Node& call) {
  const std::string name = call.name();
  std::string_view suffix = name;
  const bool tells =
      name == call.op().name() || (absl::ConsumePrefix(&suffix, call.op().name() + "_") &&
                                   std::ranges::all_of(suffix, absl::ascii_isdigit));
  return tells ? name : absl::StrCat(name, " = ", call.op().name());
}

// Attributes and literal operands, but for those that say "nothing special".
std::vector<std::string> Arguments(const Node& call) {
  std::vector<std::string> lines;
  const auto add = [&](const Param& param, const std::string& value) {
    const bool off = param.kind == Param::Kind::kBool && value == "false";
    if (!off && value != "none" && value != R"("none")") {
      lines.push_back(absl::StrCat(param.name, "=", value));
    }
  };
  size_t operand = 0, attr = 0;
  for (const Param& param : call.op().params()) {
    if (!param.is_operand()) {
      if (const Attr& value = call.attrs()[attr++]; !value.is_graph()) add(param, value.ToString());
      continue;
    }
    const bool is_list = param.kind == Param::Kind::kTensorList;
    const size_t end = operand + (is_list ? call.op().ListLength(call.inputs().size()) : 1);
    for (; operand < end; ++operand) {
      if (call.input(operand)->is_literal()) add(param, call.input(operand)->name());
    }
  }
  return lines;
}

}  // namespace

std::string DotLabel(std::string_view title, const std::vector<std::string>& lines) {
  std::string label =
      absl::StrCat(R"(<<table border="0" cellspacing="0" cellpadding="1">)", "<tr><td><b>",
                   DotText(Shortened(title, kColumns)), "</b></td></tr>");
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    absl::StrAppend(&label, R"(<tr><td><font point-size="10" color="#4b5563">)",
                    DotText(Shortened(line, kColumns)), "</font></td></tr>");
  }
  return label + "</table>>";
}

std::string DotLabel(const Node& node, bool fused) {
  if (!node.is_call()) return DotLabel(node.name(), {node.type().ToString()});
  std::vector<std::string> lines = Arguments(node);
  if (!fused || node.inputs().empty() || !node.type().Is(node.input(0)->type())) {
    lines.push_back(absl::StrJoin(node.types(), ", "));
  }
  lines.emplace_back(node.scope());
  return DotLabel(Title(node), lines);
}

}  // namespace isotrace::cli
