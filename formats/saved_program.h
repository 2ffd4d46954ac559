// Saves a Program as one portable file, and loads it. docs/saving.md specifies the format.
#ifndef ISOTRACE_FORMATS_SAVED_PROGRAM_H_
#define ISOTRACE_FORMATS_SAVED_PROGRAM_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "isotrace/formats/model_state.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

// Writes the graph, its guards, the structure of its arguments and results, its captures and
// `state`. Every capture needs data. The file is replaced atomically, so a failure or a crash
// leaves the old one whole.
absl::Status Save(const std::string& path, const Program& program, const ModelState& state = {});

struct LoadOptions {
  // Reads the weights once, to compare their checksum. The rest of the file is always checked.
  bool check_weights = true;
  // A mapped file may be deleted or replaced, but not changed in place. If false, it is copied.
  bool map = true;
  // Called now and then, on the loading thread, with the share of the work that is done.
  std::function<void(double fraction)> on_progress;
};

// The program's own ops, if it has any, must be linked in. An error starts with the path. Its code
// is kNotFound for a missing file, kDataLoss for one that is cut off or damaged, and kUnimplemented
// for a newer version of the format.
absl::StatusOr<Program> Load(const std::string& path, ModelState* state = nullptr,
                             const LoadOptions& options = {});

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_SAVED_PROGRAM_H_
