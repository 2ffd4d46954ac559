// GPT-2, written with isotrace's ops.
#ifndef ISOTRACE_EXAMPLES_MODELS_GPT2_H_
#define ISOTRACE_EXAMPLES_MODELS_GPT2_H_

#include "isotrace/examples/models/decoder.h"
#include "isotrace/examples/models/layers.h"

namespace isotrace::examples {

struct Gpt2Config {
  DecoderSizes sizes;
  double epsilon;
};

// A model for TraceDecoder. The weights may have any floating dtype.
Tensor Gpt2(const Gpt2Config& config, const Weights& stored, DecoderCall& call);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_GPT2_H_
