#include <utility>

#include "isotrace/formats/onnx.h"
#include "isotrace/formats/onnx/program_reader.h"

namespace isotrace {

absl::StatusOr<Program> LoadOnnx(const std::string& path, OnnxNames* names) {
  return formats::CatchForFile(path, [&] {
    OnnxNames found;
    Program program = onnx::ReadProgram(formats::MapFile(path), path, found);
    if (names != nullptr) *names = std::move(found);
    return program;
  });
}

}  // namespace isotrace
