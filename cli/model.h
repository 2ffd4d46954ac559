// A MODEL of the command line, and the tensors that it is run on.
#ifndef ISOTRACE_CLI_MODEL_H_
#define ISOTRACE_CLI_MODEL_H_

#include <string>
#include <vector>

#include "isotrace/cli/options.h"
#include "isotrace/cli/progress.h"
#include "isotrace/formats/model_state.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/program.h"

namespace isotrace::cli {

// Everything here throws an Error.
struct Model {
  // The captures of a graph in text form have no values, so they become inputs. `name` chooses
  // among the programs of an archive.
  static Model Load(const std::string& path, Progress& progress, const std::string& name = "");

  // For each result: output_0, output_1 and so on, and then the names of the state.
  std::vector<std::string> OutputNames() const;

  // A tensor for each placeholder, from the files of `options`.
  std::vector<Tensor> ReadInputs(const Options& options, Progress& progress) const;

  Executable Compile(const Options& options, Progress& progress) const;

  Program program;
  ModelState state;
};

CompileOptions CompileOptionsOf(const Options& options);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_MODEL_H_
