// Loads what torch.export.save writes. docs/pytorch.md is the guide.
#ifndef ISOTRACE_FORMATS_PT2_H_
#define ISOTRACE_FORMATS_PT2_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

// What a model changes in place, by placeholder name. A Program is pure, so it takes the buffers as
// one more argument, and returns a list of: the model's own result, the buffers' new values, and
// the changed inputs' new values. Each of the last two is a map, and is left out if it is empty.
struct Pt2State {
  std::map<std::string, Tensor> buffers;  // As they were saved.
  std::vector<std::string> changed_inputs;
};

// The program takes the module's positional arguments and then its keyword ones, and has the
// weights as captures. They are mapped, so the file may be deleted or replaced but not changed in
// place.
//
// An error starts with the path. Its code is kUnimplemented for one that lists everything
// unsupported, kNotFound for a missing file and kDataLoss for one that is cut off.
absl::StatusOr<Program> LoadPt2(const std::string& path, Pt2State* state = nullptr);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_PT2_H_
