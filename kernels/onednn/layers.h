// Activations, arithmetic, softmax and layer norm in f32 on oneDNN. Each kernel is null if oneDNN
// cannot take the sizes, or has only reference code for them.
#ifndef ISOTRACE_KERNELS_ONEDNN_LAYERS_H_
#define ISOTRACE_KERNELS_ONEDNN_LAYERS_H_

#include <cstdint>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// On `count` dense elements. The activation must suit oneDNN.
KernelPtr PrepareOneDnnActivation(const Activation& activation, int64_t count,
                                  const Threads& threads);

enum class Arithmetic : uint8_t { kAdd, kSub, kMul, kDiv };

// The result has the compact layout of `a`. `b` is broadcast to its sizes.
KernelPtr PrepareOneDnnArithmetic(Arithmetic arithmetic, const Layout& a, const Layout& b,
                                  const Threads& threads);

// On a row-major array. It is right only for finite inputs.
KernelPtr PrepareOneDnnSoftmax(const Extents& sizes, int64_t dim, bool logarithm,
                               const Threads& threads);

// The operands are dense rows, the scale, the bias and the output. Absent ones keep their place.
struct LayerNorm {
  int64_t rows = 0;
  int64_t columns = 0;
  bool scale = false;
  bool bias = false;
  float epsilon = 0;
};

KernelPtr PrepareOneDnnLayerNorm(const LayerNorm& norm, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_ONEDNN_LAYERS_H_
