// A BERT model that is small enough for tests, as the files of a Hugging Face folder.
#ifndef ISOTRACE_TESTS_EXAMPLES_SMALL_BERT_H_
#define ISOTRACE_TESTS_EXAMPLES_SMALL_BERT_H_

#include <filesystem>
#include <string>

#include "isotrace/formats/safetensors.h"

namespace isotrace::examples {

// It has 20 words, 12 positions and a width of 8. Each weight is seeded by its name.
struct SmallBert {
  SmallBert();
  void WriteTo(const std::filesystem::path& folder) const;

  std::string config;
  Safetensors weights;
};

}  // namespace isotrace::examples

#endif  // ISOTRACE_TESTS_EXAMPLES_SMALL_BERT_H_
