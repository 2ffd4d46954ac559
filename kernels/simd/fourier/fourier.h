// The kernel of prim::dft.
#ifndef ISOTRACE_KERNELS_SIMD_FOURIER_FOURIER_H_
#define ISOTRACE_KERNELS_SIMD_FOURIER_FOURIER_H_

#include <cstdint>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

struct Dft {
  DType dtype;
  int64_t rows, size;
  bool forward, real;
};

KernelPtr PrepareDft(const Dft& dft, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_FOURIER_FOURIER_H_
