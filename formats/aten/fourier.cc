// Fourier transforms.
#include "isotrace/tracer/ops/fourier.h"

#include <numeric>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/complex.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// Which end of a transform is real, so that the other is half of a spectrum.
enum class Real : uint8_t { kNeither, kInput, kOutput };

FftScale Scale(const Call& c) {
  const int64_t number = c.integer("normalization");
  if (number < 0 || number > 2) Fail("normalization cannot be ", number);
  return static_cast<FftScale>(number);
}

// `norm` names the direction that divides by the size.
FftScale Scale(const Call& c, bool forward) {
  const std::string norm = c.string("norm", "backward");
  if (norm == "ortho") return FftScale::kByRoot;
  if (norm != "forward" && norm != "backward") Fail("norm cannot be ", norm);
  return (norm == "forward") == forward ? FftScale::kBySize : FftScale::kNone;
}

// A function of torch.fft, by default over the last `count` dimensions. 0 stands for one for each
// size that is given, or else for all of them.
Result Transform(const Call& c, Real real, bool forward, int64_t count) {
  const bool is_complex = IsComplex(c, "self");
  Tensor x = c.tensor("self");
  if (!IsFloating(x.dtype())) x = to(x, DType::kFloat32);
  const int64_t rank = x.dim() - (is_complex ? 1 : 0);
  Shape sizes = c.shape(count == 1 ? "n" : "s", {});
  Dims dims(count > 0 ? count : sizes.empty() ? rank : std::ssize(sizes));
  std::iota(dims.begin(), dims.end(), -std::ssize(dims));
  dims = c.dims("dim", dims);
  if (sizes.empty()) sizes.resize(dims.size(), -1);
  if (dims.empty() || sizes.size() != dims.size()) Fail("it needs dimensions, and a size for each");

  // Crops or pads the input to the sizes.
  Shape padding(2 * x.dim(), 0);
  for (size_t i = 0; i < dims.size(); ++i) {
    dims[i] = WrapDim(dims[i], rank);
    const bool is_half = real == Real::kOutput && i + 1 == dims.size();
    const SymInt size = x.size(dims[i]);
    if (sizes[i].Is(-1)) sizes[i] = is_half ? 2 * (size - 1) : size;
    padding.end()[-1 - 2 * dims[i]] = (is_half ? sizes[i] / 2 + 1 : sizes[i]) - size;
  }
  x = constant_pad_nd(x, padding);

  // Conjugating the complex end of a real transform reverses its direction.
  const FftScale scale = Scale(c, forward);
  if (real == Real::kOutput) {
    const Tensor pairs = is_complex ? x : stack({x, zeros_like(x)}, -1);
    return fft_c2r(forward ? Conjugate(pairs) : pairs, dims, scale, sizes.back());
  }
  if (is_complex) return fft_c2c(x, dims, scale, forward);
  const Tensor spectrum = fft_r2c(x, dims, scale, real == Real::kInput);
  return forward ? spectrum : Conjugate(spectrum);
}

template <Real kReal, bool kForward, int64_t kCount>
Result Transform(const Call& c) {
  return Transform(c, kReal, kForward, kCount);
}

Result Stft(const Call& c, bool center) {
  if (IsComplex(c, "self") || IsComplex(c, "window"))
    Refuse("a complex signal or window", "transform each part");
  if (c.boolean("align_to_window", false)) Refuse("align_to_window", "pad the signal instead");
  // Either way the result is pairs.
  c.Ignore({"return_complex", "pad_mode"});
  Tensor x = c.tensor("self");
  const int64_t size = c.integer("n_fft");
  if (center) x = pad(x, {size / 2, size / 2}, c.string("pad_mode", "reflect"));
  const int64_t length = c.integer("win_length", size);
  return stft(x, size, c.integer("hop_length", size / 4),
              c.has("window") ? c.tensor("window") : ones({length}, x.dtype()),
              c.boolean("normalized", false) ? FftScale::kByRoot : FftScale::kNone,
              c.boolean("onesided", true));
}

// Moves the zero frequency to the middle, or with a `sign` of -1 back.
Result Shift(const Call& c, int64_t sign) {
  const Tensor x = c.tensor("self");
  Dims dims(x.dim() - (IsComplex(c, "self") ? 1 : 0));
  const int64_t rank = std::ssize(dims);
  std::iota(dims.begin(), dims.end(), 0);
  dims = c.dims("dim", dims);
  Shape shifts;
  for (int64_t& dim : dims) {
    dim = WrapDim(dim, rank);
    shifts.push_back(x.size(dim) / 2 * sign);
  }
  return dims.empty() ? x : roll(x, shifts, dims);
}

const Family kFourier = {
    {"fft_fftshift complex::fft_fftshift", [](const Call& c) { return Shift(c, 1); }},
    {"fft_ifftshift complex::fft_ifftshift", [](const Call& c) { return Shift(c, -1); }},
    {"complex::_fft_c2c",
     [](const Call& c) -> Result {
       return fft_c2c(c.tensor("self"), c.dims("dim"), Scale(c), c.boolean("forward"));
     }},
    {"complex::_fft_r2c",
     [](const Call& c) -> Result {
       return fft_r2c(c.tensor("self"), c.dims("dim"), Scale(c), c.boolean("onesided"));
     }},
    {"complex::_fft_c2r",
     [](const Call& c) -> Result {
       return fft_c2r(c.tensor("self"), c.dims("dim"), Scale(c), c.size("last_dim_size"));
     }},
    {"stft complex::stft", [](const Call& c) { return Stft(c, false); }},
    {"stft.center complex::stft.center",
     [](const Call& c) { return Stft(c, c.boolean("center", true)); }},

    {"complex::fft_fft", Transform<Real::kNeither, true, 1>},
    {"complex::fft_fft2", Transform<Real::kNeither, true, 2>},
    {"complex::fft_fftn", Transform<Real::kNeither, true, 0>},
    {"complex::fft_ifft", Transform<Real::kNeither, false, 1>},
    {"complex::fft_ifft2", Transform<Real::kNeither, false, 2>},
    {"complex::fft_ifftn", Transform<Real::kNeither, false, 0>},
    {"complex::fft_rfft", Transform<Real::kInput, true, 1>},
    {"complex::fft_rfft2", Transform<Real::kInput, true, 2>},
    {"complex::fft_rfftn", Transform<Real::kInput, true, 0>},
    {"complex::fft_ihfft", Transform<Real::kInput, false, 1>},
    {"complex::fft_ihfft2", Transform<Real::kInput, false, 2>},
    {"complex::fft_ihfftn", Transform<Real::kInput, false, 0>},
    {"fft_hfft complex::fft_hfft", Transform<Real::kOutput, true, 1>},
    {"fft_hfft2 complex::fft_hfft2", Transform<Real::kOutput, true, 2>},
    {"fft_hfftn complex::fft_hfftn", Transform<Real::kOutput, true, 0>},
    {"fft_irfft complex::fft_irfft", Transform<Real::kOutput, false, 1>},
    {"fft_irfft2 complex::fft_irfft2", Transform<Real::kOutput, false, 2>},
    {"fft_irfftn complex::fft_irfftn", Transform<Real::kOutput, false, 0>},
};

}  // namespace
}  // namespace isotrace::aten
