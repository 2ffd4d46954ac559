// Loads a BERT model as Hugging Face publishes it.
#ifndef ISOTRACE_EXAMPLES_MODELS_LOAD_BERT_H_
#define ISOTRACE_EXAMPLES_MODELS_LOAD_BERT_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "isotrace/examples/models/bert.h"

namespace isotrace::examples {

// `folder` holds config.json and model.safetensors.
absl::StatusOr<Bert> LoadBert(const std::filesystem::path& folder);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_LOAD_BERT_H_
