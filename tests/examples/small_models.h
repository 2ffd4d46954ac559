// The files of small models with seeded weights.
#ifndef ISOTRACE_TESTS_EXAMPLES_SMALL_MODELS_H_
#define ISOTRACE_TESTS_EXAMPLES_SMALL_MODELS_H_

#include <filesystem>
#include <string>

#include "isotrace/formats/safetensors.h"

namespace isotrace::examples {

struct ModelFiles {
  void WriteTo(const std::filesystem::path& folder) const;

  std::string config;
  Safetensors weights;
};

ModelFiles SmallBert();
// Both have 40 tokens and 48 positions. GPT-2 ties its weights, and the other has grouped heads.
ModelFiles SmallGpt2();
ModelFiles SmallLlama();

}  // namespace isotrace::examples

#endif  // ISOTRACE_TESTS_EXAMPLES_SMALL_MODELS_H_
