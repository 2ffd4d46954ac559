#include "isotrace/tracer/ops/vision.h"

#include <array>
#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using List = std::vector<Tensor>;

// Each box that is still there when its turn comes strikes out the later ones that it overlaps.
Tensor Nms(const Tensor& boxes, const Tensor& scores, double threshold) {
  if (scores.dim() != 1) Fail("the scores must be a vector");
  ExpectEqual(boxes.shape(), {scores.size(0), 4},
              "the shapes of the boxes and of four for each score");
  const Tensor order = argsort(scores, 0, true), turns = arange(order.size(0));
  List sides = unbind(transpose(index_select(nn::Widen(detach(boxes)), 0, order), 0, 1));
  sides.insert(sides.end(), {(sides[2] - sides[0]) * (sides[3] - sides[1]), turns});
  const auto step = [&](const Tensor& kept, const List& box) {
    const auto shared = [&](size_t i) {
      return relu(minimum(sides[i + 2], box[i + 2]) - maximum(sides[i], box[i]));
    };
    const Tensor both = shared(0) * shared(1), share = both / (box[4] + sides[4] - both);
    const Tensor strikes =
        index_select(kept, 0, box[5]) && turns > box[5] && to(share, DType::kFloat64) > threshold;
    return std::pair(kept && !strikes, List());
  };
  return masked_select(order, Scan(step, ones(order.shape(), DType::kBool), sides).first);
}

// The two neighbours of coordinates along a side, and their weights, which are 0 outside.
struct Neighbours {
  Neighbours(const Tensor& at, const SymInt& size) {
    const Tensor below = floor(at), rest = at - below;
    for (int i = 0; i < 2; ++i) {
      const Tensor inside = below + i >= 0 && below + i < size;
      places[i] = to(where(inside, below + i, 0), DType::kInt64);
      weights[i] = where(inside, i == 0 ? 1 - rest : rest, 0);
    }
  }

  std::array<Tensor, 2> places, weights;
};

// Reads [planes, height, width, channels] between its pixels. The result has the channels last too.
Tensor Sample(const Tensor& planes, const Tensor& plane, const Neighbours& y, const Neighbours& x) {
  const Tensor pixels = flatten(planes, 0, 2);
  Tensor total;
  for (int i = 0; i < 4; ++i) {
    const Tensor place =
        (plane * planes.size(1) + y.places[i / 2]) * planes.size(2) + x.places[i % 2];
    const Tensor term =
        nn::Pick(pixels, 0, place) * unsqueeze(y.weights[i / 2] * x.weights[i % 2], -1);
    total = i == 0 ? term : total + term;
  }
  return total;
}

// The bins of each region along one side.
struct Bins {
  Bins(const Tensor& from, const Tensor& until, const SymInt& count, int64_t ratio, bool aligned)
      : start(unsqueeze(from, 1)), count(count) {
    const Tensor extent = unsqueeze(aligned ? until - from : clamp(until - from, 1), 1);
    width = extent / count;
    points = ratio > 0 ? full_like(width, ratio) : relu(ceil(width));
    most = ratio > 0 ? ratio
                     : item(to(amax(constant_pad_nd(flatten(points), {0, 1})), DType::kInt64), {});
  }

  // Of that point of each bin, as [regions, count]. Up to a pixel outside counts as the border.
  Neighbours At(const Tensor& point, const SymInt& size) const {
    const Tensor at = start + arange(count) * width + (point + 0.5) * width / maximum(points, 1);
    return {where(point < points && at >= -1 && at <= size, clamp(at, 0, size - 1), -2), size};
  }

  Tensor start, width, points;
  SymInt count, most;
};

Tensor RoiAlign(const Tensor& images, const Tensor& regions, double scale, const SymInt& height,
                const SymInt& width, int64_t ratio, bool aligned) {
  if (images.dim() != 4 || regions.dim() != 2 || !Expect(regions.size(1) == 5))
    Fail("it needs images of 4 dimensions, and regions of [count, 5]");
  const Tensor planes = permute(nn::Widen(images), {0, 2, 3, 1});
  const Tensor rows = to(detach(regions), planes.dtype());
  const List box = unbind(rows * scale - (aligned ? 0.5 : 0.0), 1);
  const Bins down(box[2], box[4], height, ratio, aligned),
      across(box[1], box[3], width, ratio, aligned);
  const Tensor plane = nn::Trailed(to(select(rows, 1, 0), DType::kInt64), 2);
  const auto add_point = [&](const Tensor& total, const Tensor& index) {
    Neighbours y = down.At(to(floor_divide(index, across.most), planes.dtype()), planes.size(1));
    Neighbours x = across.At(to(index % across.most, planes.dtype()), planes.size(2));
    for (auto* pair : {&y.places, &y.weights})
      *pair = {unsqueeze((*pair)[0], 2), unsqueeze((*pair)[1], 2)};
    for (auto* pair : {&x.places, &x.weights})
      *pair = {unsqueeze((*pair)[0], 1), unsqueeze((*pair)[1], 1)};
    return std::pair(total + Sample(planes, plane, y, x), List());
  };
  const Tensor none = zeros({rows.size(0), height, width, planes.size(3)}, planes.dtype());
  const Tensor total = Scan(add_point, none, arange(down.most * across.most)).first;
  const Tensor means = total / nn::Trailed(maximum(down.points * across.points, 1), 2);
  return to(permute(means, {0, 3, 1, 2}), images.dtype());
}

// Samples the taps of every window, and multiplies them by the weights as one matrix.
Tensor DeformConv(const Tensor& x, const Tensor& offset, const Tensor& weight, const Tensor& bias,
                  const Dims& stride, const Dims& padding, const Dims& dilation,
                  const Tensor& mask) {
  if (x.dim() != 4 || offset.dim() != 4 || weight.dim() != 4)
    Fail("the input, the offset and the weight need 4 dimensions");
  const SymInt batch = x.size(0), channels = x.size(1), taps = weight.size(2) * weight.size(3);
  if (!Expect(taps >= 1) || !Expect(weight.size(1) >= 1) || !Expect(offset.size(1) >= 2 * taps) ||
      !Expect(channels >= weight.size(1)))
    Fail("it needs a pair of offsets for each tap, and channels");
  const SymInt sets = offset.size(1) / (2 * taps), groups = channels / weight.size(1);
  const SymInt high = offset.size(2), wide = offset.size(3);
  const Tensor moves =
      reshape(nn::Widen(offset), {batch, sets, weight.size(2), weight.size(3), 2, high, wide});
  const auto along = [&](int64_t i) {
    const int64_t step = nn::PerDimension(stride, 2, 1, "stride")[i],
                  margin = nn::PerDimension(padding, 2, 0, "padding")[i];
    const int64_t gap = nn::PerDimension(dilation, 2, 1, "dilation")[i];
    const SymInt size = x.size(2 + i), kernel = weight.size(2 + i), count = offset.size(2 + i);
    ExpectEqual(count, (size + 2 * margin - gap * (kernel - 1) - 1) / step + 1,
                "the sizes of the offset and the output");
    const Tensor regular = nn::Trailed(arange(kernel) * gap, 3 - i) +
                           nn::Trailed(arange(count) * step - margin, 1 - i);
    return Neighbours(regular + select(moves, 4, i), size);
  };
  const Tensor planes = permute(
      reshape(nn::Widen(x), {batch * sets, channels / sets, x.size(2), x.size(3)}), {0, 2, 3, 1});
  const Neighbours rows = along(0), columns = along(1);
  Tensor samples =
      Sample(planes, reshape(arange(batch * sets), {batch, sets, 1, 1, 1, 1}), rows, columns);
  if (mask.defined()) samples *= reshape(nn::Widen(mask), nn::Resized(samples, -1, 1));
  const SymInt depth = weight.size(1) * taps;
  const Tensor patches = reshape(movedim(samples, -1, 2), {batch, groups, depth, high * wide});
  const Tensor filters = reshape(nn::Widen(weight), {groups, weight.size(0) / groups, depth});
  const Tensor y = reshape(matmul(filters, patches), {batch, weight.size(0), high, wide});
  nn::ExpectShapeIfGiven(bias, {weight.size(0)}, "the shape of the bias and the output channels");
  return to(bias.defined() ? y + nn::Trailed(bias, 2) : y, x.dtype());
}

ISOTRACE_EARLY const CompositeOp kNms("iso::nms(Tensor dets, Tensor scores, float iou_threshold)",
                                      Nms, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kRoiAlign(
    "iso::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
    "pooled_width, int sampling_ratio, bool aligned)",
    RoiAlign, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kDeformConv(
    "iso::deform_conv2d(Tensor input, Tensor offset, Tensor weight, Tensor? bias, int[] stride, "
    "int[] "
    "padding, int[] dilation, Tensor? mask)",
    DeformConv);

}  // namespace

Tensor nms(const Operand& boxes, const Operand& scores, double threshold) {
  return Apply(kNms, boxes, scores, threshold);
}
Tensor roi_align(const Operand& images, const Operand& regions, double spatial_scale,
                 const SymInt& height, const SymInt& width, int64_t sampling_ratio, bool aligned) {
  return Apply(kRoiAlign, images, regions, spatial_scale, height, width, sampling_ratio, aligned);
}
Tensor deform_conv2d(const Operand& x, const Operand& offset, const Operand& weight,
                     const Operand& bias, const DimList& stride, const DimList& padding,
                     const DimList& dilation, const Operand& mask) {
  return Apply(kDeformConv, x, offset, weight, bias, stride, padding, dilation, mask);
}

}  // namespace isotrace
