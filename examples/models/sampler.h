// Chooses the next token from a model's logits.
#ifndef ISOTRACE_EXAMPLES_MODELS_SAMPLER_H_
#define ISOTRACE_EXAMPLES_MODELS_SAMPLER_H_

#include <cstdint>
#include <random>

#include "isotrace/tracer/tensor.h"

namespace isotrace::examples {

struct Sampling {
  int64_t top_k = 1;  // How many of the likeliest tokens to draw from. 1 is greedy.
  double temperature = 1;
  uint64_t seed = 0;
};

// Among equal logits the lower id ranks first. Bad options and logits that are not finite throw.
class Sampler {
 public:
  explicit Sampler(const Sampling& options);

  // `logits` is f32, with an element for each token.
  int64_t operator()(const Tensor& logits);

 private:
  Sampling options_;
  std::mt19937_64 random_;
};

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_SAMPLER_H_
