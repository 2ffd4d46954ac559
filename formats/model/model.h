// Opens a model of any kind, which it tells by content. The command and the bindings share it.
#ifndef ISOTRACE_FORMATS_MODEL_MODEL_H_
#define ISOTRACE_FORMATS_MODEL_MODEL_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/model_state.h"
#include "isotrace/formats/onnx.h"
#include "isotrace/tracer/program.h"

namespace isotrace::formats {

enum class ModelKind : uint8_t { kArchive, kOnnx, kSaved, kText };

// Any safetensors file is kSaved, and whatever else is unknown is kArchive, since their readers say
// what is wrong.
ModelKind KindOfModel(std::string_view bytes);

struct Model {
  // For each placeholder: the name that the file has for it, or else its own.
  std::vector<std::string> InputNames() const;
  // The name of the placeholder that a user means, or `name` if there is none. An ONNX model that
  // was saved has only identifiers, so its own names are made into those again.
  std::string PlaceholderFor(const std::string& name) const;
  // For each result: output_0, output_1 and so on, and then the names of the state.
  std::vector<std::string> OutputNames() const;

  Program program;
  ModelState state;
  // The names of the function's first parameters, if the file has them.
  std::vector<std::string> parameters;
  // Empty for any other kind of file.
  OnnxNames onnx;
};

struct ModelOptions {
  // As in Pt2Options.
  bool native_complex = false;
  std::string program;
  // As in LoadOptions.
  std::function<void(double fraction)> on_progress;
};

// Both throw. The captures of a graph in text form have no values, so they become inputs.
// `path` is that of `file`, if it has one.
Model ReadModel(const MappedFile& file, const ModelOptions& options = {},
                const std::string& path = "");
// An error starts with the path.
Model LoadModel(const std::string& path, const ModelOptions& options = {});

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_MODEL_MODEL_H_
