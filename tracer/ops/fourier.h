// Discrete Fourier transforms, in time n log n for every length n. ops.h leaves them out.
#ifndef ISOTRACE_TRACER_OPS_FOURIER_H_
#define ISOTRACE_TRACER_OPS_FOURIER_H_

#include <cstdint>
#include <optional>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// What the result is divided by: nothing, the root of the signal's size, or that size.
enum class FftScale : uint8_t { kNone, kByRoot, kBySize };

// Over each of `dims`, to a complex tensor.
Tensor fft(const Operand& x, const DimList& dims = -1, FftScale scale = FftScale::kNone);
Tensor ifft(const Operand& x, const DimList& dims = -1, FftScale scale = FftScale::kBySize);
// Of a real signal: the first size / 2 + 1 frequencies of the last of `dims`, from which the others
// follow. The inverse is told that size.
Tensor rfft(const Operand& x, const DimList& dims = -1, FftScale scale = FftScale::kNone);
Tensor irfft(const Operand& x, const SymInt& last_size, const DimList& dims = -1,
             FftScale scale = FftScale::kBySize);

// In the rest, a spectrum is a real tensor of pairs, as view_as_real gives it. `dims` do not count
// their dimension.

Tensor fft_c2c(const Operand& x, const DimList& dims, FftScale scale = FftScale::kNone,
               bool forward = true);
// The forward transform of a real tensor, which `onesided` halves as rfft does, and its inverse.
Tensor fft_r2c(const Operand& x, const DimList& dims, FftScale scale = FftScale::kNone,
               bool onesided = true);
Tensor fft_c2r(const Operand& x, const DimList& dims, FftScale scale, const SymInt& last_size);

// The spectra of frames of [..., time] that start every `hop_length`, as [..., frequencies, frames]
// pairs. The window is centred in a frame of `n_fft`. The signal is not padded, and if it or the
// window is complex, it is not `onesided`.
Tensor stft(const Operand& x, int64_t n_fft, int64_t hop_length, const Operand& window,
            FftScale scale = FftScale::kNone, bool onesided = true);
// The signal again, from `start` on, cut or padded to `length`. It is real if the spectra are
// `onesided`. It fails if no window covers a part of it.
Tensor istft(const Operand& spectra, int64_t n_fft, int64_t hop_length, const Operand& window,
             FftScale scale = FftScale::kBySize, bool onesided = true, int64_t start = 0,
             const std::optional<SymInt>& length = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_FOURIER_H_
