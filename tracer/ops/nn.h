// The layers of neural networks. An optional operand is left out with `{}`.
#ifndef ISOTRACE_TRACER_OPS_NN_H_
#define ISOTRACE_TRACER_OPS_NN_H_

#include "isotrace/tracer/ops/nn/activations.h"
#include "isotrace/tracer/ops/nn/adaptive_pooling.h"
#include "isotrace/tracer/ops/nn/attention.h"
#include "isotrace/tracer/ops/nn/convolution.h"
#include "isotrace/tracer/ops/nn/distances.h"
#include "isotrace/tracer/ops/nn/dropout.h"
#include "isotrace/tracer/ops/nn/embeddings.h"
#include "isotrace/tracer/ops/nn/linear.h"
#include "isotrace/tracer/ops/nn/losses.h"
#include "isotrace/tracer/ops/nn/normalization.h"
#include "isotrace/tracer/ops/nn/padding.h"
#include "isotrace/tracer/ops/nn/patches.h"
#include "isotrace/tracer/ops/nn/pooling.h"
#include "isotrace/tracer/ops/nn/quantization.h"
#include "isotrace/tracer/ops/nn/recurrent.h"
#include "isotrace/tracer/ops/nn/resampling.h"

#endif  // ISOTRACE_TRACER_OPS_NN_H_
