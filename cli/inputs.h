// The tensors that --inputs and --input give.
#ifndef ISOTRACE_CLI_INPUTS_H_
#define ISOTRACE_CLI_INPUTS_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/cli/model.h"
#include "isotrace/cli/options.h"
#include "isotrace/cli/progress.h"
#include "isotrace/ir/node.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::cli {

using NamedTensors = std::map<std::string, Tensor>;

struct Inputs {
  // Reads the files of `options`. Throws an Error.
  static Inputs Read(const Options& options, Progress& progress);

  void Rename(absl::FunctionRef<std::string(const std::string&)> rename);

  // A value for each of `nodes`, by its name, or else from `defaults`. Messages call a node a
  // `role`. Throws an Error that lists those that are missing, and notes the tensors left over.
  std::vector<Tensor> Match(const std::vector<Node*>& nodes, std::string_view role,
                            const NamedTensors& defaults, Progress& progress) const;

  // One of a dtype that we lack is undefined. Using it is an error, which `refusals` has.
  NamedTensors tensors;
  std::map<std::string, std::string> refusals;
  // The names from --input, each of which must be used.
  std::vector<std::string> arrays;
  // The last file that is a saved program.
  std::optional<Model> saved;
};

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_INPUTS_H_
