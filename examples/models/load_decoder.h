// Loads GPT-2 or a Llama-style model as Hugging Face publishes it.
#ifndef ISOTRACE_EXAMPLES_MODELS_LOAD_DECODER_H_
#define ISOTRACE_EXAMPLES_MODELS_LOAD_DECODER_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "isotrace/examples/models/decoder.h"

namespace isotrace::examples {

// `folder` holds config.json, and model.safetensors or its shards. The weights stay in those files.
absl::StatusOr<Decoder> LoadDecoder(const std::filesystem::path& folder,
                                    Logits logits = Logits::kLast);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_LOAD_DECODER_H_
