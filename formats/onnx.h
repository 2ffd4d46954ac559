// Loads ONNX models. docs/onnx.md is the guide.
#ifndef ISOTRACE_FORMATS_ONNX_H_
#define ISOTRACE_FORMATS_ONNX_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

// The model's own names, in order. A placeholder's is the same, made into an identifier.
struct OnnxNames {
  std::vector<std::string> inputs, outputs;
};

// The program takes a tensor for each input that is no initializer, and gives one tensor or a list.
// Its captures are the weights. They are mapped, so the files may be deleted or replaced but not
// changed in place.
//
// An error starts with the path. Its code is kUnimplemented for one that lists everything
// unsupported, kNotFound for a missing file and kDataLoss for one that is cut off.
absl::StatusOr<Program> LoadOnnx(const std::string& path, OnnxNames* names = nullptr);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_ONNX_H_
