// A graph as FX's table and in the text form.
#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/graph.h"

namespace isotrace {
namespace {

using Strings = std::vector<std::string>;
using SubgraphPrinter = absl::FunctionRef<std::string(const Param&, const Graph&)>;

std::string Join(const Strings& parts) { return absl::StrJoin(parts, ", "); }
std::string List(const Strings& parts) { return absl::StrCat("[", Join(parts), "]"); }

// In a node's arguments, a symbol goes by the name of the node that stands for it.
std::string SizeText(const Node& user, const SymInt& size) {
  return size.ToString([&](const Symbol& symbol) {
    for (const Node* value : user.size_inputs()) {
      if (value->type().number().integer().Is(symbol)) return value->name();
    }
    return symbol.name();
  });
}

std::string ScalarText(const Node& user, const Scalar& number) {
  return number.is_constant() ? number.ToString() : SizeText(user, number.integer());
}

Strings OperandTexts(const Node& user) {
  Strings texts;
  for (const Node* input : user.inputs()) {
    const bool number = input->is_literal() && input->type().is_number();
    texts.push_back(number ? ScalarText(user, input->type().number()) : input->name());
  }
  return texts;
}

std::string AttrText(const Node& user, const Param& param, const Attr& attr,
                     SubgraphPrinter subgraph) {
  const Attr::Value& value = attr.value();
  if (std::holds_alternative<Scalar>(value)) return ScalarText(user, attr.scalar());
  if (std::holds_alternative<Shape>(value)) {
    Strings sizes;
    for (const SymInt& size : attr.shape()) sizes.push_back(SizeText(user, size));
    return List(sizes);
  }
  return attr.is_graph() ? subgraph(param, *attr.graph()) : attr.ToString();
}

struct Arguments {
  Strings positional;
  Strings keywords;  // Each with its name. Those that are none are left out.
};

Arguments ArgumentsOf(const Node& node, std::string_view keyword_separator,
                      SubgraphPrinter subgraph) {
  const Strings operands = OperandTexts(node);
  if (!node.is_call()) return {operands, {}};
  Arguments arguments;
  auto operand = operands.begin();
  auto attr = node.attrs().begin();
  for (const Param& param : node.op().params()) {
    std::string text = "?";  // A malformed call still prints, so that it can be debugged.
    if (param.kind == Param::Kind::kTensorList) {
      const auto length =
          std::min<size_t>(node.op().ListLength(operands.size()), operands.end() - operand);
      const auto first = std::exchange(operand, operand + static_cast<ptrdiff_t>(length));
      text = List({first, operand});
    } else if (param.is_operand()) {
      if (operand != operands.end()) text = *operand++;
    } else if (attr != node.attrs().end()) {
      text = AttrText(node, param, *attr++, subgraph);
    }
    if (!param.keyword) {
      arguments.positional.push_back(std::move(text));
    } else if (text != "none") {
      arguments.keywords.push_back(absl::StrCat(param.name, keyword_separator, text));
    }
  }
  return arguments;
}

using Row = std::array<std::string, 5>;

std::string Tabulate(std::vector<Row> rows) {
  // A wider cell runs over, or one long list would be paid for in every row.
  constexpr size_t kWidestColumn = 120;
  Row rule;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kWidestColumn)
        rule[i].resize(std::max(rule[i].size(), row[i].size()), '-');
    }
  }
  rows.insert(rows.begin() + 1, rule);
  std::string table;
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      absl::StrAppend(
          &table, row[i],
          std::string(std::max(rule[i].size(), row[i].size()) - row[i].size() + 2, ' '));
    }
    absl::StrAppend(&table, row.back(), "\n");
  }
  return table;
}

// Subgraphs follow the table, each under the path of its node.
std::string Table(const Graph& graph, const std::string& path) {
  constexpr std::array<const char*, 4> kOpcodes = {"placeholder", "get_attr", "call_function",
                                                   "output"};
  std::vector<Row> rows = {{"opcode", "name", "target", "args", "kwargs"}};
  std::string subgraphs;
  for (const Node& node : graph) {
    const Arguments arguments =
        ArgumentsOf(node, ": ", [&](const Param& param, const Graph& subgraph) {
          const std::string name = absl::StrCat(path, node.name(), ".", param.name);
          absl::StrAppend(&subgraphs, "\n", name, ":\n", Table(subgraph, name + "."));
          return name;
        });
    rows.push_back({kOpcodes[static_cast<size_t>(node.kind())], node.name(),
                    node.is_call() ? node.op().name() : node.name(),
                    absl::StrCat("(", Join(arguments.positional),
                                 arguments.positional.size() == 1 ? ",)" : ")"),
                    absl::StrCat("{", Join(arguments.keywords), "}")});
  }
  return Tabulate(std::move(rows)) + subgraphs;
}

std::string Statement(const Node& node, SubgraphPrinter subgraph) {
  if (node.is_input()) {
    return absl::StrCat(node.kind() == Node::Kind::kCapture ? "capture " : "input ", node.name(),
                        ": ", node.type());
  }
  if (!node.is_call()) return absl::StrCat("return (", Join(OperandTexts(node)), ")");
  Arguments arguments = ArgumentsOf(node, "=", subgraph);
  arguments.positional.insert(arguments.positional.end(), arguments.keywords.begin(),
                              arguments.keywords.end());
  const std::string types = absl::StrJoin(node.types(), ", ");
  return absl::StrCat(
      node.name(), " = ", node.op().name(), "(", Join(arguments.positional),
      ") : ", node.is_tuple() ? absl::StrCat("(", types, ")") : types,
      node.scope().empty() ? "" : " @ " + Attr(std::string(node.scope())).ToString());
}

std::string Text(const Graph& graph, const std::string& outer_indent) {
  const std::string indent = outer_indent + "  ";
  std::string symbols, inputs, guards, steps;
  std::vector<Symbol> declared;
  for (const Node& node : graph) {
    node.type().ForEachSize([&](const SymInt& size) {
      const std::optional<Symbol> symbol = size.symbol();
      if (!symbol || symbol->range() == Range() || graph.Binder(*symbol) != &node ||
          std::ranges::count(declared, *symbol)) {
        return;
      }
      declared.push_back(*symbol);
      absl::StrAppend(&symbols, indent, "symbol ", symbol->name(), " in ",
                      symbol->range().ToString(), "\n");
    });
    const auto nested = [&](const Param& /*param*/, const Graph& body) {
      return Text(body, indent);
    };
    absl::StrAppend(node.is_input() ? &inputs : &steps, indent, Statement(node, nested), "\n");
  }
  for (const SymBool& guard : graph.guards())
    absl::StrAppend(&guards, indent, "guard ", guard, "\n");
  return absl::StrCat("graph {\n", symbols, inputs, guards, steps, outer_indent, "}");
}

}  // namespace

std::string Node::ToString() const {
  if (is_literal()) return name();
  return Statement(*this, [](const Param&, const Graph&) -> std::string { return "graph"; });
}

std::string Graph::ToTable() const { return Table(*this, ""); }
std::string Graph::ToString() const { return Text(*this, "") + "\n"; }

}  // namespace isotrace
