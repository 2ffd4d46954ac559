#include "isotrace/cli/model.h"

#include "isotrace/cli/inputs.h"
#include "isotrace/ir/error.h"

namespace isotrace::cli {

Model Model::Load(const std::string& path, Progress& progress, const std::string& name) {
  progress.Stage("loading", path);
  return {formats::LoadModel(
      path, {.program = name, .on_progress = [&](double done) { progress.Advance(done); }})};
}

std::vector<Tensor> Model::ReadInputs(const Options& options, Progress& progress) const {
  Inputs inputs = Inputs::Read(options, progress);
  inputs.Rename([&](const std::string& name) { return PlaceholderFor(name); });
  return inputs.Match(program.graph().placeholders(), "input", state.buffers, progress);
}

Executable Model::Compile(const Options& options, Progress& progress) const {
  progress.Stage("compiling", options.model);
  return ValueOrThrow(isotrace::Compile(program, CompileOptionsOf(options)));
}

formats::ModelKind KindOfModel(const std::string& path) {
  return Catch([&] { return formats::KindOfModel(formats::MapFile(path).bytes); })
      .value_or(formats::ModelKind::kArchive);
}

CompileOptions CompileOptionsOf(const Options& options) {
  return {.threads = options.threads,
          .int8_weights = options.int8_weights,
          .kernels = options.kernels,
          .compute = options.compute,
          .weights = options.weights};
}

}  // namespace isotrace::cli
