// Discrete Fourier transforms. There is no complex dtype, so ops.h leaves these out: a complex
// tensor is a real one whose last dimension holds pairs of a real and an imaginary part, as
// PyTorch's view_as_real gives it. `dims` do not count that dimension.
//
// Each is a matrix product for each dimension, whose time and memory grow with the square of its
// size. That suits frames of sound and sides of images, but not a long signal as a whole.
#ifndef ISOTRACE_TRACER_OPS_FOURIER_H_
#define ISOTRACE_TRACER_OPS_FOURIER_H_

#include <cstdint>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// What the result is divided by: nothing, the root of the signal's size, or that size.
enum class FftScale : uint8_t { kNone, kByRoot, kBySize };

Tensor fft_c2c(const Operand& x, const DimList& dims, FftScale scale = FftScale::kNone,
               bool forward = true);
// The forward transform of a real tensor. `onesided` keeps the first size / 2 + 1 frequencies of
// the last of `dims`, from which the others follow.
Tensor fft_r2c(const Operand& x, const DimList& dims, FftScale scale = FftScale::kNone,
               bool onesided = true);
// The inverse transform of such a half, to a real tensor with `last_size` along the last of `dims`.
Tensor fft_c2r(const Operand& x, const DimList& dims, FftScale scale, const SymInt& last_size);

// The spectra of frames of [..., time] that start every `hop_length`, as [..., frequencies, frames]
// pairs. The window is centred in a frame of `n_fft`. The signal is not padded.
Tensor stft(const Operand& x, int64_t n_fft, int64_t hop_length, const Operand& window,
            FftScale scale = FftScale::kNone, bool onesided = true);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_FOURIER_H_
