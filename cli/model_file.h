// Tells the kinds of MODEL apart by their content, and reads a graph in text form.
#ifndef ISOTRACE_CLI_MODEL_FILE_H_
#define ISOTRACE_CLI_MODEL_FILE_H_

#include <cstdint>
#include <string>

#include "isotrace/ir/graph.h"

namespace isotrace::cli {

enum class ModelKind : uint8_t { kArchive, kSaved, kText };

// Any safetensors file is kSaved, and whatever else is unknown or unreadable is kArchive, since
// their loaders say what is wrong.
ModelKind KindOfModel(const std::string& path);

// Throws an Error with the path, the line and the column.
Graph ReadGraphText(const std::string& path);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_MODEL_FILE_H_
