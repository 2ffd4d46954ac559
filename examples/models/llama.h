// A Llama-style decoder: RMS norm, rotary positions, grouped heads and a gated MLP.
#ifndef ISOTRACE_EXAMPLES_MODELS_LLAMA_H_
#define ISOTRACE_EXAMPLES_MODELS_LLAMA_H_

#include "isotrace/examples/models/decoder.h"
#include "isotrace/examples/models/layers.h"

namespace isotrace::examples {

struct LlamaConfig {
  DecoderSizes sizes;
  double epsilon, rotary_base;
};

// A model for TraceDecoder. The weights may have any floating dtype.
Tensor Llama(const LlamaConfig& config, const Weights& stored, DecoderCall& call);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_LLAMA_H_
