// Convolution and pooling in f32 on oneDNN, forward and backward. Each kernel is null if oneDNN
// cannot take the sizes, and a convolution also if it has only reference code for them.
#ifndef ISOTRACE_KERNELS_ONEDNN_WINDOWED_H_
#define ISOTRACE_KERNELS_ONEDNN_WINDOWED_H_

#include <cstdint>
#include <memory>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// Keeps constant weights in the formats that oneDNN has asked for, so that the kernels for all
// sizes share them. Thread-safe.
class ConstantWeights;
// `data` is dense and must outlive the result.
std::shared_ptr<ConstantWeights> MakeConstantWeights(const float* data);

// The operands are input, weights, those of the epilogue, and output. If `constant` is not null, it
// stands for the weights. The activation must suit oneDNN.
KernelPtr PrepareConvolution(const Convolution& convolution, const Epilogue& epilogue,
                             ConstantWeights* constant, const Threads& threads,
                             bool rounds_to_bf16 = false);
// The operands are the output's gradient, the weights and the input's gradient.
KernelPtr PrepareConvolutionBackwardInput(const Convolution& convolution, const Threads& threads);
// The operands are the output's gradient, the input and the weights' gradient.
KernelPtr PrepareConvolutionBackwardWeight(const Convolution& convolution, const Threads& threads);

// Its maximum is right only for inputs above the lowest float, so neither for NaN nor for -inf.
KernelPtr PrepareOneDnnPooling(Pooling pooling, const Window& window, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_ONEDNN_WINDOWED_H_
