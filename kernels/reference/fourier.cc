#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

// exp(-2 pi i * step / steps).
Complex Root(int64_t step, int64_t steps) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps));
}

// Cooley and Tukey's, for a power of two.
Signal InHalves(const Signal& x) {
  const size_t half = x.size() / 2;
  if (half == 0) return x;
  Signal even(half), odd(half), y(x.size());
  for (size_t i = 0; i < half; ++i) {
    even[i] = x[2 * i];
    odd[i] = x[2 * i + 1];
  }
  even = InHalves(even);
  odd = InHalves(odd);
  for (size_t k = 0; k < half; ++k) {
    const Complex turned = odd[k] * Root(static_cast<int64_t>(k), std::ssize(x));
    y[k] = even[k] + turned;
    y[k + half] = even[k] - turned;
  }
  return y;
}

Signal Conjugated(Signal x) {
  for (Complex& value : x) value = std::conj(value);
  return x;
}

// Bluestein's makes a convolution of any other length.
Signal Forward(Signal x) {
  if (std::has_single_bit(x.size())) return InHalves(x);
  const int64_t size = std::ssize(x);
  const auto padded = static_cast<int64_t>(std::bit_ceil(2 * x.size()));
  Signal chirp(size), a(padded), b(padded);
  for (int64_t i = 0, square = 0; i < size; square = (square + 2 * i + 1) % (2 * size), ++i) {
    chirp[i] = Root(square, 2 * size);
    a[i] = x[i] * chirp[i];
    b[i] = b[(padded - i) % padded] = std::conj(chirp[i]);
  }
  a = InHalves(a);
  b = InHalves(b);
  for (int64_t i = 0; i < padded; ++i) a[i] *= b[i];
  a = InHalves(Conjugated(a));
  for (int64_t i = 0; i < size; ++i)
    x[i] = std::conj(a[i]) * chirp[i] / static_cast<double>(padded);
  return x;
}

void Dft(const KernelCall& call) {
  const Buffer &in = call.inputs[0], &out = call.outputs[0];
  const int64_t size = call.attr("size").integer();
  const bool forward = call.attr("forward").boolean(), real = call.attr("real").boolean();
  const int64_t kept = real ? size / 2 + 1 : size;
  for (int64_t read = 0, written = 0, count = out.numel(); written < count;) {
    Signal x(size);
    for (int64_t i = 0; i < (forward ? size : kept); ++i) {
      x[i] = Load<double>(in, read++);
      if (!real || !forward) x[i].imag(Load<double>(in, read++));
      if (real && !forward)
        x[(size - i) % size] = 2 * i % size == 0 ? x[i].real() : std::conj(x[i]);
    }
    x = forward ? Forward(x) : Conjugated(Forward(Conjugated(x)));
    for (int64_t i = 0; i < (forward ? kept : size); ++i) {
      Store(x[i].real(), out, written++);
      if (!real || forward) Store(real && 2 * i % size == 0 ? 0 : x[i].imag(), out, written++);
    }
  }
}

}  // namespace

Family FourierKernels() { return {{&prim::dft, Dft}}; }

}  // namespace isotrace::reference
