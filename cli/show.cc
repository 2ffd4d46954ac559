// isotrace show.
#include <algorithm>
#include <optional>

#include "isotrace/cli/commands.h"
#include "isotrace/cli/dot.h"
#include "isotrace/cli/escape.h"
#include "isotrace/cli/model.h"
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
  const std::vector<std::string> input_names = model.InputNames();
  auto name = input_names.begin();
  for (const Node* input : graph.placeholders()) {
    const bool is_state = model.state.buffers.contains(input->name());
    absl::StrAppend(&inputs, "  ", OneLine(*name++), ": ", input->type(),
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
    absl::StrAppend(&outputs, "  ", names[i], ": ", graph.output()->input(i)->type(),
                    i < model.onnx.outputs.size()
                        ? absl::StrCat(" (", OneLine(model.onnx.outputs[i]), ")\n")
                        : "\n");
  }
  return Section("Inputs", inputs.empty() ? "  none\n" : inputs) + Section("Sizes", sizes) +
         Section("Outputs", outputs);
}

}  // namespace

std::string Show(const Options& options, Progress& progress) {
  Model model = Model::Load(options.model, progress, options.program);
  std::optional<Executable> compiled;
  if (options.compiled) {
    compiled = model.Compile(options, progress);
  } else {
    model.program = ValueOrThrow(QuantizeWeights(model.program, options.weights));
  }
  const Graph& graph = compiled ? compiled->graph() : model.program.graph();
  if (options.format == Format::kDot) {
    return ToDot(graph, model.OutputNames(), compiled ? compiled->fused_groups() : NodeGroups());
  }
  if (options.format == Format::kText) return compiled ? compiled->ToString() : graph.ToString();
  const std::string table = Interface(model) + graph.ToTable();
  if (!compiled) return table;
  return absl::StrCat(table, "\nKernels:\n", compiled->ToString().substr(graph.ToString().size()));
}

}  // namespace isotrace::cli
