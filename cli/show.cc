// isotrace show.
#include <algorithm>

#include "isotrace/cli/commands.h"
#include "isotrace/cli/dot.h"
#include "isotrace/cli/model.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::cli {
namespace {

std::string Section(std::string_view heading, const std::string& lines) {
  return lines.empty() ? "" : absl::StrCat(heading, ":\n", lines, "\n");
}

// What a caller needs to know.
std::string Interface(const Model& model) {
  const Graph& graph = model.program.graph();
  std::string inputs, sizes, outputs;
  std::vector<Symbol> listed;
  for (const Node* input : graph.placeholders()) {
    const bool is_state = model.state.buffers.contains(input->name());
    absl::StrAppend(&inputs, "  ", input->name(), ": ", input->type(),
                    is_state ? " (state; by default as it was saved)\n" : "\n");
    input->type().ForEachSize([&](const SymInt& size) {
      const std::optional<Symbol> symbol = size.symbol();
      if (!symbol || std::ranges::count(listed, *symbol) > 0) return;
      listed.push_back(*symbol);
      absl::StrAppend(&sizes, "  ", symbol->name(), " in ", symbol->range().ToString(), "\n");
    });
  }
  for (const SymBool& guard : graph.guards()) absl::StrAppend(&sizes, "  ", guard, "\n");
  const std::vector<std::string> names = model.OutputNames();
  for (size_t i = 0; i < names.size(); ++i) {
    absl::StrAppend(&outputs, "  ", names[i], ": ", graph.output()->input(i)->type(), "\n");
  }
  return Section("Inputs", inputs.empty() ? "  none\n" : inputs) + Section("Sizes", sizes) +
         Section("Outputs", outputs);
}

std::string Print(const Model& model, const Graph& graph, Format format) {
  if (format == Format::kDot) return ToDot(graph);
  return format == Format::kText ? graph.ToString() : Interface(model) + graph.ToTable();
}

}  // namespace

std::string Show(const Options& options) {
  const Model model = Model::Load(options.model);
  if (!options.compiled) return Print(model, model.program.graph(), options.format);
  std::string text = ValueOrThrow(Compile(model.program)).ToString();
  if (options.format == Format::kText) return text;
  // The graph ends at the first brace that is not indented, and its kernels follow.
  constexpr std::string_view kEnd = "\n}\n";
  const size_t end = text.find(kEnd) + kEnd.size();
  const Graph graph = ValueOrThrow(ParseGraph(text.substr(0, end)));
  if (options.format == Format::kDot) return ToDot(graph);
  return absl::StrCat(Print(model, graph, options.format), "\nKernels:\n", text.substr(end));
}

}  // namespace isotrace::cli
