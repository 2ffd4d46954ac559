#include "isotrace/cli/model.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "isotrace/cli/inputs.h"
#include "isotrace/cli/model_file.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/ir/error.h"

namespace isotrace::cli {

Model Model::Load(const std::string& path, Progress& progress, const std::string& name) {
  progress.Stage("loading", path);
  const ModelKind kind = KindOfModel(path);
  if (!name.empty() && (kind == ModelKind::kText || kind == ModelKind::kSaved))
    Fail(path, " holds one program; --program is for a .pt2 archive");
  if (kind == ModelKind::kText) {
    Graph graph = ReadGraphText(path);
    graph.LiftCaptures();
    return {ValueOrThrow(Program::FromGraph(std::move(graph)))};
  }
  ModelState state;
  const LoadOptions options = {.on_progress = [&](double done) { progress.Advance(done); }};
  Program program =
      ValueOrThrow(kind == ModelKind::kSaved ? isotrace::Load(path, &state, options)
                                             : LoadPt2With({.program = name}, path, &state));
  return {std::move(program), std::move(state)};
}

std::vector<std::string> Model::OutputNames() const {
  const size_t own = program.graph().output()->inputs().size() - state.buffers.size() -
                     state.changed_inputs.size();
  std::vector<std::string> names;
  while (names.size() < own) names.push_back(absl::StrCat("output_", names.size()));
  const auto add = [&](std::string name) {
    // An input may itself be named output_0.
    while (std::ranges::count(names, name) > 0) name += "_changed";
    names.push_back(std::move(name));
  };
  for (const auto& [name, value] : state.buffers) add(name);
  for (const std::string& name : state.changed_inputs) add(name);
  return names;
}

std::vector<Tensor> Model::ReadInputs(const Options& options, Progress& progress) const {
  return Inputs::Read(options, progress)
      .Match(program.graph().placeholders(), "input", state.buffers, progress);
}

Executable Model::Compile(const Options& options, Progress& progress) const {
  progress.Stage("compiling", options.model);
  return ValueOrThrow(isotrace::Compile(program, CompileOptionsOf(options)));
}

CompileOptions CompileOptionsOf(const Options& options) {
  return {.threads = options.threads,
          .int8_weights = options.int8_weights,
          .kernels = options.kernels,
          .compute = options.compute,
          .weights = options.weights};
}

}  // namespace isotrace::cli
