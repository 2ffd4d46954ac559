#include "isotrace/tracer/ops/nn/patches.h"

#include <array>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/ops/nn/windows.h"

namespace isotrace {
namespace {

using nn::PerDimension;

// The windows over an image of `sizes`.
struct Patches {
  Patches(const Shape& sizes, const Dims& kernel_size, const Dims& dilations, const Dims& paddings,
          const Dims& strides) {
    const Dims kernel = PerDimension(kernel_size, 2, 1, "kernel_size"),
               dilation = PerDimension(dilations, 2, 1, "dilation"),
               stride = PerDimension(strides, 2, 1, "stride");
    padding = PerDimension(paddings, 2, 0, "padding");
    for (int i = 0; i < 2; ++i) {
      const int64_t extent = (kernel[i] - 1) * dilation[i] + 1;
      padded.push_back(sizes[i] + 2 * padding[i]);
      if (!Expect(padded[i] >= extent))
        Fail("a window of ", extent, " exceeds the padded size ", padded[i]);
      const SymInt count = (padded[i] - extent) / stride[i] + 1;
      axes[i] = transpose(
          nn::Windows::Sliding(count, kernel[i], stride[i], dilation[i], 0).Positions(), 0, 1);
    }
  }

  // The row-major positions in the padded image, as [kernel elements, windows].
  Tensor Positions() const {
    const Tensor rows = unsqueeze(unsqueeze(axes[0] * padded[1], 1), 3);
    return flatten(flatten(rows + unsqueeze(axes[1], 1), 2), 0, 1);
  }

  // Pads an image, or with a `sign` of -1 crops it.
  Tensor Pad(const Tensor& x, int64_t sign) const {
    const int64_t rows = sign * padding[0], columns = sign * padding[1];
    return constant_pad_nd(x, {columns, columns, rows, rows});
  }

  Dims padding;
  Shape padded;
  std::array<Tensor, 2> axes;  // Each is [taps, windows].
};

Tensor Im2col(const Tensor& x, const Dims& kernel, const Dims& dilation, const Dims& padding,
              const Dims& stride) {
  nn::ExpectImage(x, 2);
  const Patches patches(nn::LastSizes(x, 2), kernel, dilation, padding, stride);
  return flatten(nn::Pick(flatten(patches.Pad(x, 1), -2), -1, patches.Positions()), -3, -2);
}

Tensor Col2im(const Tensor& x, const Shape& sizes, const Dims& kernel, const Dims& dilation,
              const Dims& padding, const Dims& stride) {
  nn::ExpectImage(x, 1);
  if (sizes.size() != 2) Fail("output_size needs 2 values, not ", sizes);
  ExpectValidShape(sizes);
  const Patches patches(sizes, kernel, dilation, padding, stride);
  const Tensor positions = patches.Positions();
  const SymInt taps = positions.size(0);
  if (!Expect(x.size(-2) % taps == 0))
    Fail(x.size(-2), " rows do not divide into kernels of ", taps, " elements");
  ExpectEqual(x.size(-1), positions.size(1), "the numbers of columns and windows");
  const Tensor columns = flatten(unflatten(x, -2, {x.size(-2) / taps, taps}), -2);
  const Tensor image = zeros(nn::Resized(columns, -1, NumElements(patches.padded)), x.dtype());
  return patches.Pad(
      unflatten(index_add(image, -1, flatten(positions), columns), -1, patches.padded), -1);
}

SymInt Divided(const SymInt& size, const SymInt& parts, const char* what) {
  if (!Expect(size % parts == 0)) Fail(what, ", ", size, ", is not a multiple of ", parts);
  return size / parts;
}

void ExpectShuffle(const Tensor& x, int64_t factor) {
  if (x.dim() < 3) Fail("it needs at least 3 dimensions");
  if (factor < 1) Fail("the factor must be positive, not ", factor);
}

// Splits the last three dimensions into five, reorders those and merges them into `merged`.
Tensor Regroup(const Tensor& x, Shape split, const Dims& order, Shape merged) {
  const Shape batch(x.shape().begin(), x.shape().end() - 3);
  split.insert(split.begin(), NumElements(batch));
  merged.insert(merged.begin(), batch.begin(), batch.end());
  return reshape(permute(reshape(x, split), order), merged);
}

Tensor PixelShuffle(const Tensor& x, int64_t factor) {
  ExpectShuffle(x, factor);
  const SymInt channels = Divided(x.size(-3), SymInt(factor) * factor, "the number of channels");
  return Regroup(x, {channels, factor, factor, x.size(-2), x.size(-1)}, {0, 1, 4, 2, 5, 3},
                 {channels, x.size(-2) * factor, x.size(-1) * factor});
}

Tensor PixelUnshuffle(const Tensor& x, int64_t factor) {
  ExpectShuffle(x, factor);
  const SymInt height = Divided(x.size(-2), factor, "the height"),
               width = Divided(x.size(-1), factor, "the width");
  return Regroup(x, {x.size(-3), height, factor, width, factor}, {0, 1, 3, 5, 2, 4},
                 {x.size(-3) * factor * factor, height, width});
}

Tensor ChannelShuffle(const Tensor& x, int64_t groups) {
  ExpectShuffle(x, groups);
  const Tensor grouped =
      unflatten(x, 1, {groups, Divided(x.size(1), groups, "the number of channels")});
  return reshape(transpose(grouped, 1, 2), x.shape());
}

ISOTRACE_EARLY const CompositeOp kIm2col(
    "im2col(Tensor self, int[] kernel_size, int[] dilation, int[] padding, int[] stride)", Im2col);
ISOTRACE_EARLY const CompositeOp kCol2im(
    "col2im(Tensor self, SymInt[] output_size, int[] kernel_size, int[] dilation, int[] padding, "
    "int[] stride)",
    Col2im);
ISOTRACE_EARLY const CompositeOp kPixelShuffle("pixel_shuffle(Tensor self, int upscale_factor)",
                                               PixelShuffle);
ISOTRACE_EARLY const CompositeOp
    kPixelUnshuffle("pixel_unshuffle(Tensor self, int downscale_factor)", PixelUnshuffle);
ISOTRACE_EARLY const CompositeOp kChannelShuffle("channel_shuffle(Tensor self, int groups)",
                                                 ChannelShuffle);

}  // namespace

Tensor im2col(const Operand& x, const DimList& kernel_size, const DimList& dilation,
              const DimList& padding, const DimList& stride) {
  return Apply(kIm2col, x, kernel_size, dilation, padding, stride);
}

Tensor col2im(const Operand& x, const Shape& output_size, const DimList& kernel_size,
              const DimList& dilation, const DimList& padding, const DimList& stride) {
  return Apply(kCol2im, x, output_size, kernel_size, dilation, padding, stride);
}

Tensor pixel_shuffle(const Operand& x, int64_t factor) { return Apply(kPixelShuffle, x, factor); }
Tensor pixel_unshuffle(const Operand& x, int64_t factor) {
  return Apply(kPixelUnshuffle, x, factor);
}
Tensor channel_shuffle(const Operand& x, int64_t groups) {
  return Apply(kChannelShuffle, x, groups);
}

}  // namespace isotrace
