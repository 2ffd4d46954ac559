// A MODEL of the command line, and the tensors that it is run on.
#ifndef ISOTRACE_CLI_MODEL_H_
#define ISOTRACE_CLI_MODEL_H_

#include <string>
#include <vector>

#include "isotrace/cli/options.h"
#include "isotrace/cli/progress.h"
#include "isotrace/formats/model/model.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::cli {

// Everything here throws an Error.
struct Model : formats::Model {
  // `name` chooses among the programs of an archive.
  static Model Load(const std::string& path, Progress& progress, const std::string& name = "");

  // A tensor for each placeholder, from the files of `options`.
  std::vector<Tensor> ReadInputs(const Options& options, Progress& progress) const;

  Executable Compile(const Options& options, Progress& progress) const;
};

// An unreadable file is kArchive, and loading it says what is wrong.
formats::ModelKind KindOfModel(const std::string& path);

CompileOptions CompileOptionsOf(const Options& options);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_MODEL_H_
