#include "isotrace/tracer/ops/nn/windows.h"

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace::nn {

namespace {

// Pads or crops the negative `dim` at both ends.
Tensor PadAlong(const Tensor& x, int64_t dim, const SymInt& before, const SymInt& after,
                const Scalar& fill) {
  Shape amounts(2 * (-dim - 1), 0);
  amounts.insert(amounts.end(), {before, after});
  return constant_pad_nd(x, amounts, fill);
}

}  // namespace

Windows Windows::Sliding(const SymInt& count, const SymInt& taps, int64_t stride, int64_t dilation,
                         int64_t padding) {
  return {arange(count) * stride - padding, taps, {}, stride, dilation, padding};
}

Windows Windows::At(const Tensor& starts, const Tensor& inside) {
  return {starts, inside.size(1), inside};
}

Tensor Windows::Positions() const { return unsqueeze(starts, 1) + arange(taps) * dilation; }

Tensor Windows::Read(const Tensor& x, int64_t dim, const Scalar& fill) const {
  if (inside.defined())
    return where(Trailed(inside, -dim - 1), Pick(x, dim, where(inside, Positions(), 0)), fill);
  // The last window may overhang the padding by less than a stride.
  const SymInt count = starts.size(0), extent = (taps - 1) * dilation + 1;
  const SymInt needed = (count - 1) * stride + extent - padding - x.size(dim);
  const SymInt after = needed.is_constant() ? sym_max(needed, 0) : padding + stride - 1;
  const Tensor all = unfold(PadAlong(x, dim, padding, after, fill), dim, extent, stride);
  const Tensor some = movedim(slice(narrow(all, dim - 1, 0, count), -1, {}, {}, dilation), -1, dim);
  return internal::ReshapeTo(some, Resized(some, dim, taps));
}

Tensor Windows::Spread(const Tensor& values, int64_t dim, const SymInt& size) const {
  // Taps outside go to one more place, which is dropped.
  const Tensor positions = Positions();
  const Tensor places =
      where(inside.defined() ? inside : positions >= 0 && positions < size, positions, size);
  const Tensor flat = flatten(values, dim - 1, dim);
  const Tensor sums =
      index_add(zeros(Resized(flat, dim, size + 1), flat.dtype()), dim, flatten(places), flat);
  return narrow(sums, dim, 0, size);
}

Tensor WindowSums(Tensor x, const std::vector<Windows>& axes) {
  for (int64_t dim = -std::ssize(axes); dim < 0; ++dim)
    x = sum(axes.end()[dim].Read(x, dim, 0), dim);
  return x;
}

// One dimension at a time. Starting from the last keeps the row-major order among equals.
Tensors WindowMaxima(Tensor x, const std::vector<Windows>& axes) {
  const Scalar lowest = IsFloating(x.dtype()) ? -kInfinity : internal::Limits(x.dtype()).first;
  Tensor index;
  SymInt stride = 1;
  for (int64_t dim = -1; dim >= -std::ssize(axes); --dim) {
    const Windows& windows = axes.end()[dim];
    const Tensor taps = windows.Read(x, dim, lowest);
    const Tensor best = amax(taps, dim, true);

    // A NaN ranks by its tap, above 0, and a greatest element by minus its tap.
    const Tensor tap =
        Trailed(arange(windows.taps, internal::CountingType(windows.taps)), -dim - 1);
    const Tensor rank =
        amax(where(taps != taps, tap + 1, where(taps == best, -tap, -windows.taps)), dim, true);
    Tensor place = to(where(rank > 0, rank - 1, -rank), DType::kInt64) * windows.dilation +
                   Trailed(windows.starts, -dim);
    // Where the padding is as great as any, ATen gives the first position that is not negative.
    if (windows.padding > 0) place = where(place < 0, place % windows.dilation, place);
    place = squeeze(place, dim);
    const SymInt size = x.size(dim);
    index =
        !index.defined()
            ? place
            : place * stride + where(place < size, gather(index, dim, minimum(place, size - 1)), 0);
    stride *= size;
    x = squeeze(best, dim);
  }
  return {x, index};
}

}  // namespace isotrace::nn
