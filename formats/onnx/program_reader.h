// Traces an ONNX model into a Program.
#ifndef ISOTRACE_FORMATS_ONNX_PROGRAM_READER_H_
#define ISOTRACE_FORMATS_ONNX_PROGRAM_READER_H_

#include <string>

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/onnx.h"

namespace isotrace::onnx {

// Throws. `path` is that of `file`, for its external data, or "" if it has none.
Program ReadProgram(const formats::MappedFile& file, const std::string& path, OnnxNames& names);

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_PROGRAM_READER_H_
