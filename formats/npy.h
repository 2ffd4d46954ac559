// Reads and writes NumPy's .npy files.
#ifndef ISOTRACE_FORMATS_NPY_H_
#define ISOTRACE_FORMATS_NPY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace {

// Reads versions 1 to 3, in either order of dimensions and of bytes. A row-major, little-endian
// file is mapped, and must then not be changed in place. Errors are as for LoadSafetensors.
absl::StatusOr<Tensor> LoadNpy(const std::string& path);

// Replaces the file atomically. NumPy has no bfloat16, so that is an error.
absl::Status SaveNpy(const std::string& path, const Tensor& tensor);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_NPY_H_
