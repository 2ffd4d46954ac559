// isotrace convert.
#include <algorithm>
#include <optional>
#include <utility>

#include "isotrace/cli/commands.h"
#include "isotrace/cli/inputs.h"
#include "isotrace/cli/model.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::cli {
namespace {

void SetCaptures(Graph& graph, const std::vector<Tensor>& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    graph.SetPayload(graph.captures()[i], values[i]);
    CapturedValue(*graph.captures()[i]);  // It checks the type.
  }
}

bool SameInterface(const Graph& a, const Graph& b) {
  return std::ranges::equal(a.placeholders(), b.placeholders(), {}, &Node::name, &Node::name) &&
         a.output()->inputs().size() == b.output()->inputs().size();
}

// Text has no state, and no structure of arguments and results. Those come from the saved program
// that gives the captures, if they still apply.
Model FromText(const Options& options, Progress& progress) {
  progress.Stage("loading", options.model);
  // The file is mapped, so the parser refuses one that is too long before any of it is read.
  Graph graph = ValueOrThrow(formats::CatchForFile(options.model, [&] {
    return ValueOrThrow(ParseGraph(formats::MapFile(options.model).bytes));
  }));
  const Inputs inputs = Inputs::Read(options, progress);
  const std::optional<Model>& original = inputs.saved;
  const NamedTensors buffers = original ? original->state.buffers : NamedTensors();
  SetCaptures(graph, inputs.Match(graph.captures(), "capture", buffers, progress));
  if (original) {
    const Program& before = original->program;
    if (SameInterface(graph, before.graph())) {
      return {{Program(std::move(graph), before.argument_structure(), before.result_structure(),
                       {before.weight_table().names}),
               original->state}};
    }
    progress.Note(
        "the inputs or the count of results have changed, so both are now flat lists, with no "
        "state");
  }
  return {{ValueOrThrow(Program::FromGraph(std::move(graph)))}};
}

}  // namespace

std::string Convert(const Options& options, Progress& progress) {
  const bool is_text = KindOfModel(options.model) == formats::ModelKind::kText;
  const Model model =
      is_text ? FromText(options, progress) : Model::Load(options.model, progress, options.program);
  if (!options.pack && options.compute != CompileOptions::Compute::kFloat32)
    Fail("--compute changes a saved program only with --pack");
  if (is_text && options.pack)
    Fail("--pack needs a model with its weights; convert the text first, and then pack the result");
  if (!is_text && !options.pack && !(options.input_files.empty() && options.input_arrays.empty())) {
    Fail(options.model,
         " has its own weights; convert takes --inputs and --input only for a graph in text form, "
         "or with --pack");
  }
  if (options.weights != CompileOptions::Weights::kAsStored)
    progress.Stage("quantising", options.model);
  Program program = ValueOrThrow(QuantizeWeights(model.program, options.weights));
  if (options.pack) {
    const std::vector<Tensor> inputs = model.ReadInputs(options, progress);
    progress.Stage("packing", options.model);
    const Executable executable = ValueOrThrow(Compile(program, {.compute = options.compute}));
    ThrowIfError(executable.Run(inputs).status());
    program = executable.PackedProgram();
  }
  progress.Stage("saving", options.output);
  ThrowIfError(Save(options.output, program, model.state));
  return "";
}

}  // namespace isotrace::cli
