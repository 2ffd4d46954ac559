// Fourier transforms.
#include "isotrace/tracer/ops/fourier.h"

#include <numeric>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace::aten {
namespace {

// Which end of a transform is real, so that the other is half of a spectrum.
enum class Real : uint8_t { kNeither, kInput, kOutput };

FftScale NormOf(const Call& c) {
  const int64_t number = c.integer("normalization");
  if (number < 0 || number > 2) Fail("normalization cannot be ", number);
  return static_cast<FftScale>(number);
}

// `norm` names the direction that divides by the size.
FftScale NormOf(const Call& c, bool forward) {
  const std::string norm = c.string("norm", "backward");
  if (norm == "ortho") return FftScale::kByRoot;
  if (norm != "forward" && norm != "backward") Fail("norm cannot be ", norm);
  return (norm == "forward") == forward ? FftScale::kBySize : FftScale::kNone;
}

// A function of torch.fft, by default over the last `count` dimensions. 0 stands for one for each
// size that is given, or else for all of them.
Result Transform(const Call& c, Real real, bool forward, int64_t count) {
  Tensor x = c.tensor("self");
  if (!IsInexact(x.dtype())) x = to(x, DType::kFloat32);
  const int64_t rank = x.dim();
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
  const FftScale scale = NormOf(c, forward);
  if (real == Real::kNeither) return (forward ? fft : ifft)(x, dims, scale);
  if (real == Real::kOutput) return irfft(forward ? conj(x) : x, sizes.back(), dims, scale);
  const Tensor spectrum = rfft(x, dims, scale);
  return forward ? spectrum : conj(spectrum);
}

template <Real kReal, bool kForward, int64_t kCount>
Result Transform(const Call& c) {
  return Transform(c, kReal, kForward, kCount);
}

Tensor Window(const Call& c) {
  const int64_t length = c.integer("win_length", c.integer("n_fft"));
  return c.has("window") ? c.tensor("window") : ones({length}, RealDType(c.tensor("self").dtype()));
}

Result Stft(const Call& c, bool center) {
  if (c.boolean("align_to_window", false)) Refuse("align_to_window", "pad the signal instead");
  c.Ignore({"pad_mode"});
  Tensor x = c.tensor("self");
  const int64_t size = c.integer("n_fft");
  if (center) x = pad(x, {size / 2, size / 2}, c.string("pad_mode", "reflect"));
  const Tensor window = Window(c);
  const bool is_complex = IsComplex(x.dtype()) || IsComplex(window.dtype());
  const Tensor pairs = stft(x, size, c.integer("hop_length", size / 4), window,
                            c.boolean("normalized", false) ? FftScale::kByRoot : FftScale::kNone,
                            c.boolean("onesided", !is_complex));
  return c.boolean("return_complex", is_complex) ? view_as_complex(pairs) : pairs;
}

Result Istft(const Call& c) {
  const Tensor spectra = c.tensor("self");
  const int64_t size = c.integer("n_fft"), hop = c.integer("hop_length", size / 4);
  const int64_t start = c.boolean("center", true) ? size / 2 : 0;
  const SymInt length = c.size("length", (spectra.size(-1) - 1) * hop + size - 2 * start);
  const bool onesided =
      c.has("onesided") ? c.boolean("onesided") : static_cast<bool>(spectra.size(-2) != size);
  // A real signal follows from half of the frequencies.
  const bool is_real = onesided || !c.boolean("return_complex", false);
  c.Ignore({"return_complex"});
  return istft(view_as_real(is_real && !onesided ? slice(spectra, -2, 0, size / 2 + 1) : spectra),
               size, hop, Window(c),
               c.boolean("normalized", false) ? FftScale::kByRoot : FftScale::kBySize, is_real,
               start, length);
}

// In cycles for each unit of `d`. Those of a whole spectrum are negative in its second half.
Result Frequencies(const Call& c, bool onesided) {
  const SymInt size = c.size("n");
  const Tensor index = arange(onesided ? size / 2 + 1 : size, DType::kFloat64);
  const Tensor cycles = onesided ? index : where(index < (size + 1) / 2, index, index - size);
  return to(cycles / size / c.real("d", 1),
            c.dtype("dtype", c.dtype("out", c.recorded().is_tensor() ? c.recorded().dtype()
                                                                     : DType::kFloat32)));
}

// Moves the zero frequency to the middle, or with a `sign` of -1 back.
Result Shift(const Call& c, int64_t sign) {
  const Tensor x = c.tensor("self");
  Dims dims(x.dim());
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
    {"fft_fftshift", [](const Call& c) { return Shift(c, 1); }},
    {"fft_ifftshift", [](const Call& c) { return Shift(c, -1); }},
    {"_fft_c2c",
     [](const Call& c) -> Result {
       return (c.boolean("forward") ? fft : ifft)(c.tensor("self"), c.dims("dim"), NormOf(c));
     }},
    {"_fft_r2c",
     [](const Call& c) -> Result {
       return (c.boolean("onesided") ? rfft : fft)(c.tensor("self"), c.dims("dim"), NormOf(c));
     }},
    {"_fft_c2r",
     [](const Call& c) -> Result {
       return irfft(c.tensor("self"), c.size("last_dim_size"), c.dims("dim"), NormOf(c));
     }},
    {"stft", [](const Call& c) { return Stft(c, false); }},
    {"stft.center", [](const Call& c) { return Stft(c, c.boolean("center", true)); }},
    {"istft", Istft},
    {"fft_fftfreq", [](const Call& c) { return Frequencies(c, false); }},
    {"fft_rfftfreq", [](const Call& c) { return Frequencies(c, true); }},

    {"fft_fft", Transform<Real::kNeither, true, 1>},
    {"fft_fft2", Transform<Real::kNeither, true, 2>},
    {"fft_fftn", Transform<Real::kNeither, true, 0>},
    {"fft_ifft", Transform<Real::kNeither, false, 1>},
    {"fft_ifft2", Transform<Real::kNeither, false, 2>},
    {"fft_ifftn", Transform<Real::kNeither, false, 0>},
    {"fft_rfft", Transform<Real::kInput, true, 1>},
    {"fft_rfft2", Transform<Real::kInput, true, 2>},
    {"fft_rfftn", Transform<Real::kInput, true, 0>},
    {"fft_ihfft", Transform<Real::kInput, false, 1>},
    {"fft_ihfft2", Transform<Real::kInput, false, 2>},
    {"fft_ihfftn", Transform<Real::kInput, false, 0>},
    {"fft_hfft", Transform<Real::kOutput, true, 1>},
    {"fft_hfft2", Transform<Real::kOutput, true, 2>},
    {"fft_hfftn", Transform<Real::kOutput, true, 0>},
    {"fft_irfft", Transform<Real::kOutput, false, 1>},
    {"fft_irfft2", Transform<Real::kOutput, false, 2>},
    {"fft_irfftn", Transform<Real::kOutput, false, 0>},
};

}  // namespace
}  // namespace isotrace::aten
