// Loads what torch.export.save writes. docs/pytorch.md is the guide.
#ifndef ISOTRACE_FORMATS_PT2_H_
#define ISOTRACE_FORMATS_PT2_H_

#include <string>

#include "absl/status/statusor.h"
#include "isotrace/formats/model_state.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

// The program takes the module's positional arguments and then its keyword ones, and has the
// weights as captures. They are mapped, so the file may be deleted or replaced but not changed in
// place.
//
// An error starts with the path. Its code is kUnimplemented for one that lists everything
// unsupported, kNotFound for a missing file and kDataLoss for one that is cut off.
absl::StatusOr<Program> LoadPt2(const std::string& path, ModelState* state = nullptr);

struct Pt2Options {
  // Whether complex arguments, results and weights have complex dtypes. Otherwise they are real,
  // with their parts as a last dimension of 2.
  bool native_complex = false;
  // Which to load, of an archive with several.
  std::string program;
};
absl::StatusOr<Program> LoadPt2With(const Pt2Options& options, const std::string& path,
                                    ModelState* state = nullptr);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_PT2_H_
