// Reads and writes safetensors files, in which Hugging Face models keep their weights.
#ifndef ISOTRACE_FORMATS_SAFETENSORS_H_
#define ISOTRACE_FORMATS_SAFETENSORS_H_

#include <cstddef>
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
//
// A path that ends in .json, in either case, is the index of a sharded checkpoint, whose shards lie
// beside it.
absl::StatusOr<Safetensors> LoadSafetensors(const std::string& path);

// The same, but a tensor of a dtype that isotrace lacks is no error. It is left out, and listed in
// `unsupported` with the file's name for its dtype, such as "F8_E4M3".
absl::StatusOr<Safetensors> LoadSupportedSafetensors(
    const std::string& path, std::map<std::string, std::string>& unsupported);

// Replaces the file atomically, so a failure or a crash leaves the old one whole.
absl::Status SaveSafetensors(const std::string& path, const Safetensors& content);

// Writes the index `path`, which ends in .safetensors.index.json, and shards beside it that are
// named as Hugging Face names them. A shard exceeds `max_shard_bytes` of data only if one tensor
// does. Each file is replaced atomically, and the index last.
absl::Status SaveShardedSafetensors(const std::string& path, const Safetensors& content,
                                    size_t max_shard_bytes);

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_SAFETENSORS_H_
