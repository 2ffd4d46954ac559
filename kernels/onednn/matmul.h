// Matrix products on oneDNN.
#ifndef ISOTRACE_KERNELS_ONEDNN_MATMUL_H_
#define ISOTRACE_KERNELS_ONEDNN_MATMUL_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/matmul.h"

namespace isotrace::kernels {

// Null if oneDNN has no implementation for these layouts and this epilogue, or only its reference
// one. Preparing sizes that are not in oneDNN's cache generates code, which takes about a
// millisecond.
KernelPtr PrepareOneDnnMatmul(const Matmul& matmul);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_ONEDNN_MATMUL_H_
