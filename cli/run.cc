// isotrace run.
#include "absl/strings/match.h"
#include "isotrace/cli/check.h"
#include "isotrace/cli/commands.h"
#include "isotrace/cli/model.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops/factories.h"

namespace isotrace::cli {

std::string Run(const Options& options, Progress& progress) {
  const Model model = Model::Load(options.model, progress, options.program);
  const std::vector<std::string> names = model.OutputNames();
  const bool as_npy = absl::EndsWithIgnoreCase(options.output, ".npy");
  if (as_npy && names.size() != 1) {
    Fail("an npy file holds one tensor, but the model has ", names.size(),
         " results; use --output OUT.safetensors");
  }
  const std::vector<Tensor> inputs = model.ReadInputs(options, progress);
  const Executable executable = model.Compile(options, progress);
  progress.Stage("first run", options.model);
  const std::vector<Tensor> results = ValueOrThrow(executable.Run(inputs));

  progress.Stage("saving", options.output);
  Safetensors file;
  std::string summary;
  for (size_t i = 0; i < names.size(); ++i) {
    const Type& type = results[i].type();
    if (type.is_none()) continue;
    const Tensor& saved = file.tensors[names[i]] =
        type.is_number() ? full({}, type.number(), type.dtype()) : results[i];
    absl::StrAppend(&summary, names[i], ": ", saved.type(), "\n");
  }
  ThrowIfError(as_npy ? SaveNpy(options.output, file.tensors[names[0]])
                      : SaveSafetensors(options.output, file));
  if (!options.check) return summary;
  progress.Stage("checking", options.model);
  return summary + CheckAgainstF32(model, CompileOptionsOf(options), inputs, results);
}

}  // namespace isotrace::cli
