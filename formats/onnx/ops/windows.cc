// Convolution and pooling, over [batch, channels, spatial dimensions].
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/tracer/ops/nn/windows.h"
#include "isotrace/tracer/ops/vision.h"

namespace isotrace::onnx {
namespace {

// What the attributes say about the windows over the spatial sizes `input`.
struct Geometry {
  Geometry(const Call& c, const Shape& input, Dims taps)
      : kernel(std::move(taps)),
        strides(c.integers("strides", std::ssize(input), 1)),
        dilations(c.integers("dilations", std::ssize(input), 1)),
        auto_pad(c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    if (input.empty() || kernel.size() != input.size())
      Fail("the kernel needs a size for each spatial dimension");
    for (const Dims* list : {&kernel, &strides, &dilations}) {
      if (std::ranges::min(*list) < 1)
        Fail("a kernel size, a stride or a dilation is not positive");
      limits::kWindow.Check(std::ranges::max(*list));
    }
    const Dims pads = c.integers("pads", 2 * rank(), 0);
    before.assign(pads.begin(), pads.begin() + rank());
    after.assign(pads.begin() + rank(), pads.end());
    for (int64_t i = 0; i < rank() && is_same(); ++i) {
      Share(i, sym_max(Extent(i) - 1 - (input[i] - 1) % strides[i], 0));
    }
  }

  int64_t rank() const { return std::ssize(kernel); }
  bool is_same() const { return auto_pad.starts_with("SAME"); }
  int64_t Extent(int64_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  void Share(int64_t i, const SymInt& total) {
    before[i] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    after[i] = total - before[i];
  }
  // The padding, if it is the same constant on both sides.
  std::optional<Dims> Symmetric() const {
    const bool plain = std::ranges::all_of(
        before, [](const SymInt& size) { return size.is_constant() && size.value() >= 0; });
    return plain && SameShape(before, after) ? std::optional(Attr(before).dims()) : std::nullopt;
  }
  // With a `sign` of -1 it cuts.
  Tensor Pad(const Tensor& x, const Scalar& value = 0, int64_t sign = 1) const {
    Shape amounts;
    for (int64_t i = rank(); i-- > 0;)
      amounts.insert(amounts.end(), {before[i] * sign, after[i] * sign});
    return constant_pad_nd(x, amounts, value);
  }

  Dims kernel, strides, dilations;
  std::string_view auto_pad;
  Shape before, after;
};

Shape Spatial(const Tensor& x) {
  return {WithLeastRank(x, 3).shape().begin() + 2, x.shape().end()};
}

Geometry ForFilter(const Call& c, const Tensor& x, const Tensor& weight) {
  c.Ignore({"kernel_shape"});
  return {c, Spatial(x), Attr(Spatial(weight)).dims()};
}

Result ConvTranspose(const Call& c) {
  const Tensor &x = c[0], bias = c.optional(2);
  Geometry g = ForFilter(c, x, c[1]);
  const Dims extra = c.integers("output_padding", g.rank(), 0), wanted = c.integers("output_shape");
  if (!wanted.empty() && std::ssize(wanted) < g.rank())
    Fail("output_shape needs a size for each spatial dimension");
  for (int64_t i = 0; i < g.rank() && (g.is_same() || !wanted.empty()); ++i) {
    const SymInt whole = (x.size(2 + i) - 1) * g.strides[i] + g.Extent(i) + extra[i];
    const SymInt total = whole - (wanted.empty() ? x.size(2 + i) * g.strides[i]
                                                 : wanted[wanted.size() - g.rank() + i]);
    // What is missing goes at the end.
    g.Share(i, sym_max(total, 0));
    g.after[i] += sym_min(total, 0);
  }
  const int64_t groups = c.integer("group", 1);
  const std::optional<Dims> padding = g.Symmetric();
  if (padding && std::ranges::equal(extra, g.strides, std::less()))
    return convolution(x, c[1], bias, g.strides, *padding, g.dilations, true, extra, groups);
  for (int64_t i = 0; i < g.rank(); ++i) g.after[i] -= extra[i];
  const Dims none(g.rank(), 0);
  const Tensor y =
      g.Pad(convolution(x, c[1], {}, g.strides, none, g.dilations, true, none, groups), 0, -1);
  return bias.defined() ? y + ForChannels(bias, y.dim()) : y;
}

Result CausalConvolution(const Call& c) {
  const Tensor &x = WithRank(c[0], 3), &weight = c[1];
  const int64_t dilation = Positive(c, "dilation", 1);
  const SymInt history = (weight.size(2) - 1) * dilation;
  const Tensor padded = c.has_input(3) ? cat({c[3], x}, 2) : constant_pad_nd(x, {history, 0});
  const auto wide = [&](const Tensor& y) { return y.defined() ? Widen(y, x.dtype()) : y; };
  const Tensor y = x.numel().Is(0) ? x
                                   : conv1d(wide(padded), wide(weight), wide(c.optional(2)), 1, 0,
                                            dilation, x.size(1).value());
  return {to(c.choice("activation", {"none", "silu", "swish"}) == "none" ? y : silu(y), x.dtype()),
          narrow(padded, 2, x.size(2), history)};
}

Result DeformConv(const Call& c) {
  c.Ignore({"group", "offset_group"});
  const Geometry g = ForFilter(c, c[0], c[1]);
  if (g.rank() != 2 || !g.Symmetric())
    Refuse("other than two dimensions with equal pads on both sides");
  return deform_conv2d(c[0], c[2], c[1], c.optional(3), g.strides, *g.Symmetric(), g.dilations,
                       c.optional(4));
}

struct Pooling : Geometry {
  Pooling(const Call& c, const Tensor& x)
      : Geometry(c, Spatial(x), c.integers("kernel_shape")),
        input(Spatial(x)),
        ceil_mode(c.flag("ceil_mode") && auto_pad == "NOTSET") {}

  // The padding, if ATen's pooling takes it.
  std::optional<Dims> Usual() const {
    const std::optional<Dims> padding = rank() <= 3 ? Symmetric() : std::nullopt;
    return padding && std::ranges::equal(*padding, kernel,
                                         [](int64_t pad, int64_t size) { return 2 * pad <= size; })
               ? padding
               : std::nullopt;
  }
  // Over the input, or over one that has the padding already.
  std::vector<nn::Windows> Windows(bool padded = false) const {
    std::vector<nn::Windows> axes;
    for (int64_t i = 0; i < rank(); ++i) {
      const SymInt span = input[i] + before[i] + after[i] - Extent(i);
      // No window starts in the padding at the end.
      const SymInt last =
          ceil_mode ? sym_min(span + strides[i] - 1, input[i] + before[i] - 1) : span;
      axes.push_back(nn::Windows::Sliding(last / strides[i] + 1, kernel[i], strides[i],
                                          dilations[i], padded ? 0 : before[i].value()));
    }
    return axes;
  }
  Tensor Sums(const Tensor& x) const { return nn::WindowSums(Pad(x), Windows(true)); }

  Shape input;
  bool ceil_mode;
};

Result MaxPool(const Call& c) {
  const Tensor& x = c[0];
  const Pooling p(c, x);
  const bool by_columns = c.flag("storage_order");
  if (!c.wants(1) && p.rank() <= 3 && IsFloating(x.dtype()) && (p.Usual() || !p.ceil_mode)) {
    return std::array{max_pool1d, max_pool2d, max_pool3d}[p.rank() - 1](
        p.Usual() ? x : p.Pad(x, -kInfinity), p.kernel, p.strides,
        p.Usual().value_or(Dims(p.rank(), 0)), p.dilations, p.ceil_mode);
  }
  const Tensors found = nn::WindowMaxima(x, p.Windows());
  Tensor place = found[1];
  if (by_columns) {
    Tensor rest = std::exchange(place, zeros_like(place));
    for (int64_t i = p.rank(); i-- > 0; rest = floor_divide(rest, p.input[i]))
      place = place * p.input[i] + rest % p.input[i];
  }
  return {found[0],
          place + (PositionsAlong(x, 0) * x.size(1) + PositionsAlong(x, 1)) * NumElements(p.input)};
}

Result MaxUnpool(const Call& c) {
  const Tensor& x = c[0];
  const Geometry g(c, Spatial(x), c.integers("kernel_shape"));
  Shape shape = x.shape();
  for (int64_t i = 0; i < g.rank(); ++i)
    shape[2 + i] = (shape[2 + i] - 1) * g.strides[i] + g.kernel[i] - g.before[i] - g.after[i];
  if (c.has_input(2)) shape = c.known().Sizes(c[2]);
  return reshape(index_copy(zeros({NumElements(shape)}, x.dtype()), 0, flatten(c[1]), flatten(x)),
                 shape);
}

Result LpPool(const Call& c) {
  const auto p = static_cast<double>(Positive(c, "p", 2));
  const Tensor powers = pow(abs(Widen(c[0], c[0].dtype())), p);
  return to(pow(c.op() == "LpPool" ? Pooling(c, c[0]).Sums(powers)
                                   : sum(powers, DimRange(2, WithLeastRank(powers, 3).dim()), true),
                1 / p),
            c[0].dtype());
}

Result Col2Im(const Call& c) {
  const Tensor& x = WithRank(c[0], 3);
  const Shape image = c.known().Sizes(c[1]), block = c.known().Sizes(c[2], {1});
  const Geometry g(c, image, Dims(block.size(), 1));
  // The place in the padded image of each tap of each window, as [taps, windows].
  Tensor places = zeros({1, 1}, DType::kInt64);
  Shape padded;
  for (int64_t i = 0; i < g.rank(); ++i) {
    padded.push_back(image[i] + g.before[i] + g.after[i]);
    const SymInt count = (padded[i] - (block[i] - 1) * g.dilations[i] - 1) / g.strides[i] + 1;
    const Tensor own =
        reshape(arange(block[i]), {block[i], 1, 1}) * g.dilations[i] + arange(count) * g.strides[i];
    places = reshape(unsqueeze(unsqueeze(places, 1), 3) * padded[i] + own,
                     {places.size(0) * block[i], places.size(1) * count});
  }
  const SymInt channels = x.size(1) / places.size(0);
  const Tensor sums = index_add(zeros({x.size(0), channels, NumElements(padded)}, x.dtype()), 2,
                                flatten(places), reshape(x, {x.size(0), channels, places.numel()}));
  return g.Pad(unflatten(sums, 2, padded), 0, -1);
}

const Family kWindows = {
    {"AveragePool", [](const Call& c) -> Result { return AveragePool(c, c[0]); }},
    {"CausalConvWithState", CausalConvolution},
    {"Col2Im", Col2Im},
    {"Conv", [](const Call& c) -> Result { return Convolve(c, c[0], c[1], c.optional(2)); }},
    {"ConvTranspose", ConvTranspose},
    {"DeformConv", DeformConv},
    {"GlobalAveragePool",
     [](const Call& c) -> Result {
       return mean(c[0], DimRange(2, WithLeastRank(c[0], 3).dim()), true);
     }},
    {"GlobalLpPool LpPool", LpPool},
    {"GlobalMaxPool",
     [](const Call& c) -> Result {
       return amax(c[0], DimRange(2, WithLeastRank(c[0], 3).dim()), true);
     }},
    {"MaxPool", MaxPool},
    {"MaxUnpool", MaxUnpool},
};

}  // namespace

Tensor Convolve(const Call& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Geometry g = ForFilter(c, x, weight);
  const Dims none(g.rank(), 0);
  return convolution(g.Symmetric() ? x : g.Pad(x), weight, bias, g.strides,
                     g.Symmetric().value_or(none), g.dilations, false, none, c.integer("group", 1));
}

Tensor AveragePool(const Call& c, const Tensor& x) {
  const Pooling p(c, x);
  const bool counts_padding = c.flag("count_include_pad");
  if (p.Usual() && std::ranges::max(p.dilations) == 1) {
    return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[p.rank() - 1](
        x, p.kernel, p.strides, *p.Usual(), p.ceil_mode, counts_padding, {});
  }
  const Tensor wide = Widen(x, x.dtype());
  // Where a window passes the padding, the standard's tests count that part too. ONNX Runtime and
  // the exporters do not, but those write no dilations.
  if (counts_padding && std::ranges::max(p.dilations) > 1)
    return to(p.Sums(wide) / NumElements(Attr(p.kernel).shape()), x.dtype());
  const Tensor counted =
      p.Pad(ones(Splice(p.input, 0, 0, {1, 1}), wide.dtype()), counts_padding ? 1 : 0);
  return to(p.Sums(wide) / nn::WindowSums(counted, p.Windows(true)), x.dtype());
}

}  // namespace isotrace::onnx
