// Reads and writes safetensors files, in which Hugging Face models keep their weights.
#ifndef ISOTRACE_FORMATS_SAFETENSORS_H_
#define ISOTRACE_FORMATS_SAFETENSORS_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace {

struct Safetensors {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

// Maps the file, and copies only a tensor that is misaligned for its dtype. The file may be deleted
// or replaced while its tensors live, but must not be changed in place. An error starts with the
// path. Its code is kNotFound for a missing file and kDataLoss for one that is cut off.
absl::StatusOr<Safetensors> LoadSafetensors(const std::string& path);

// Replaces the file atomically, so a failure or a crash leaves the old one whole.
absl::Status SaveSafetensors(const std::string& path, const Safetensors& content);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_SAFETENSORS_H_
