#include "isotrace/tracer/ops/nn/resampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// One term of an interpolation: where to read, as a floating integer, and its weight.
struct Tap {
  Tensor position;
  Tensor weight;
};

// Keys' cubic filter, at a distance of at most 1 and at one from 1 to 2.
Tensor CubicNear(const Tensor& d, double a) { return ((a + 2) * d - (a + 3)) * d * d + 1; }
Tensor CubicFar(const Tensor& d, double a) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; }

// The taps around the point `base + fraction`.
std::vector<Tap> Taps(const Tensor& base, const Tensor& fraction, bool cubic) {
  constexpr double kSharpness = -0.75;
  const Tensor rest = 1 - fraction;
  if (!cubic) return {{base, rest}, {base + 1, fraction}};
  return {{base - 1, CubicFar(fraction + 1, kSharpness)},
          {base, CubicNear(fraction, kSharpness)},
          {base + 1, CubicNear(rest, kSharpness)},
          {base + 2, CubicFar(rest + 1, kSharpness)}};
}

// Resizes one dimension. Positions are computed in ATen's precision, since a rounding there can
// move a whole element.
class Resizer {
 public:
  Resizer(const Tensor& x, int64_t dim, const SymInt& count, std::optional<double> scale,
          bool align_corners, bool in_fixed_point)
      : x_(x),
        dim_(dim),
        size_(x.size(dim)),
        count_(count),
        align_corners_(align_corners),
        real_(x.dtype() == DType::kFloat64 || in_fixed_point ? DType::kFloat64 : DType::kFloat32),
        from_(align_corners ? size_ - 1 : size_),
        to_(align_corners ? sym_max(count - 1, 1) : count) {
    if (scale > 0 && !align_corners) scale_ = scale;
  }

  Tensor Nearest(bool exact) const {
    if (const std::optional<int64_t> copies = Copies()) {
      if (copies == 1) return x_;
      const Tensor spread = unsqueeze(x_, dim_);
      return reshape(expand(spread, nn::Resized(spread, dim_, *copies)),
                     nn::Resized(x_, dim_, count_));
    }
    const Tensor index = arange(count_, real_);
    return Read(floor((exact ? index + 0.5 : index) * Step()));
  }

  Tensor Polynomial(bool cubic) const {
    if (count_.Is(size_) && (!cubic || !scale_ || is_bytes())) return x_;
    const Tensor index = arange(count_, real_);
    const Tensor step = cubic ? Step() : StepUnlessSameSize();
    Tensor source = align_corners_ ? index * step : (index + 0.5) * step - 0.5;
    if (!cubic) source = maximum(source, 0);
    const Tensor base = minimum(floor(source), size_ - 1);
    const std::vector<Tap> taps = Taps(base, minimum(source - base, 1), cubic);
    if (is_bytes()) return Merged(taps);
    Tensor total;
    for (const Tap& tap : taps) {
      const Tensor term = Read(tap.position) * nn::Trailed(tap.weight, -dim_ - 1);
      total = total.defined() ? total + term : term;
    }
    return total;
  }

  // A filter that reaches `radius` elements of the coarser of the two grids.
  Tensor Antialiased(int64_t radius) const {
    if (count_.Is(size_)) return x_;
    const SymInt coarse =
        scale_ ? SymInt(static_cast<int64_t>(std::min(1 / *scale_, 1e9))) : from_ / to_;
    const Tensor step = StepUnlessSameSize(), stretch = maximum(step, 1);
    const Tensor centre = (arange(count_, real_) + 0.5) * step;
    const Tensor first = maximum(floor(centre - stretch * radius + 0.5), 0);
    // As [taps, results], so that the results are the long side of the loop.
    const Tensor positions =
        first + unsqueeze(arange(sym_min((coarse + 1) * 2 * radius + 1, size_), real_), 1);
    const Tensor distance = abs((positions - centre + 0.5) / stretch);
    const Tensor inside = distance < radius && positions < size_;
    Tensor weights = where(inside, Filter(distance, radius), 0);
    const Tensor total = sum(weights, 0, true);
    weights /= where(total == 0, 1, total);
    if (is_bytes()) return InFixedPoint(minimum(positions, size_ - 1), weights, amax(weights));
    const Tensor taps = nn::Pick(x_, dim_, to(minimum(positions, size_ - 1), DType::kInt64));
    return sum(where(nn::Trailed(inside, -dim_ - 1), taps, 0) * nn::Trailed(weights, -dim_ - 1),
               dim_ - 1);
  }

 private:
  bool is_bytes() const { return x_.dtype() == DType::kUInt8; }

  // Bytes have weights of 16 bits, as in ATen and Pillow, scaled so that `greatest` just fits. The
  // positions and the weights are [taps, results].
  Tensor InFixedPoint(const Tensor& positions, const Tensor& weights,
                      const Tensor& greatest) const {
    const Tensor bits = sum(greatest * internal::PowerOfTwo(arange(22) + 1) + 0.5 < 32768);
    const Tensor unit = internal::PowerOfTwo(bits);
    const Tensor factors = to(weights * unit + where(weights < 0, -0.5, 0.5), DType::kInt32);
    const Tensor taps = nn::Pick(x_, dim_, to(positions, DType::kInt64));
    const Tensor total =
        sum(taps * nn::Trailed(factors, -dim_ - 1), dim_ - 1) + to(unit / 2, DType::kInt64);
    return to(clamp(bitwise_right_shift(total, bits), 0, 255), DType::kUInt8);
  }

  // The taps past an edge add their weights to its own before those are rounded.
  Tensor Merged(const std::vector<Tap>& taps) const {
    std::vector<Tensor> positions, weights;
    Tensor greatest = zeros({}, real_);
    for (const Tap& tap : taps) {
      const Tensor position = clamp(tap.position, 0, size_ - 1);
      Tensor weight = tap.weight;
      if (!weights.empty()) {
        const Tensor moves = position == positions.back();
        weight += where(moves, weights.back(), 0);
        weights.back() = where(moves, 0, weights.back());
      }
      greatest = maximum(greatest, amax(weight));
      positions.push_back(position);
      weights.push_back(weight);
    }
    return InFixedPoint(stack(positions, 0), stack(weights, 0), greatest);
  }

  // The triangle, the cubic and Lanczos's filter have radii of 1, 2 and 3.
  static Tensor Filter(const Tensor& d, int64_t radius) {
    if (radius == 1) return 1 - d;
    if (radius == 2) return where(d < 1, CubicNear(d, -0.5), CubicFar(d, -0.5));
    const Tensor angle = d * std::numbers::pi;
    return where(d == 0, 1, 3 * sin(angle) * sin(angle / 3) / (angle * angle));
  }

  // The distance in the input between neighbours of the result.
  Tensor Step() const {
    if (scale_) return full({}, 1 / *scale_, real_);
    // A lone result that lines up with the corners stands at the first.
    return full({}, align_corners_ ? from_ * sym_min(count_ - 1, 1) : from_, real_) / to_;
  }

  // ATen ignores the scale of a dimension that keeps its size, which a symbolic one may only at
  // run time.
  Tensor StepUnlessSameSize() const {
    if (!scale_ || (count_ - size_).is_constant()) return Step();
    return where(full({}, count_) == size_, 1, Step());
  }

  // How often each element repeats, if that is all that happens. Beyond 8, a rounded step can fall
  // short of the next element.
  std::optional<int64_t> Copies() const {
    for (int64_t copies = 1; copies <= 8; ++copies) {
      if (count_.Is(size_ * copies) && (!scale_ || *scale_ == static_cast<double>(copies)))
        return copies;
    }
    return std::nullopt;
  }

  Tensor Read(const Tensor& positions) const {
    return index_select(x_, dim_, to(clamp(positions, 0, size_ - 1), DType::kInt64));
  }

  Tensor x_;
  int64_t dim_;  // Negative.
  SymInt size_, count_;
  bool align_corners_;
  DType real_;
  SymInt from_, to_;  // The step is their ratio, unless there is a scale.
  std::optional<double> scale_;
};

Tensor Interpolate(const Tensor& x, const Shape& sizes, const std::string& mode, bool align_corners,
                   bool antialias, std::optional<double> scale_0, std::optional<double> scale_1,
                   std::optional<double> scale_2) {
  const int64_t rank = std::ssize(sizes);
  if (rank < 1 || rank > 3 || x.dim() != rank + 2)
    Fail(
        "the input must be [batch, channels] and 1 to 3 spatial dimensions, with a size for each, "
        "not ",
        sizes);
  const bool nearest = mode == "nearest" || mode == "nearest-exact";
  const int64_t radius = mode == "linear" ? 1 : mode == "cubic" ? 2 : mode == "lanczos" ? 3 : 0;
  if (!nearest && radius == 0)
    Fail(R"(the mode must be "nearest", "nearest-exact", "linear", "cubic" or "lanczos")");
  if (nearest && (align_corners || antialias)) Fail(mode, " has no align_corners or antialias");
  if (radius == 3 && !antialias) Fail("lanczos needs antialias");

  const std::array scales = {scale_0, scale_1, scale_2};
  const bool in_fixed_point = !nearest && x.dtype() == DType::kUInt8;
  Tensor y = nearest || in_fixed_point ? x : nn::Widen(x);
  // The last dimension is the slowest to resize, so it goes when the image is at its smallest.
  // Bytes are rounded after each, so they keep ATen's order.
  const bool shrinks = !in_fixed_point && IsKnown(sizes[0] < x.size(2));
  for (int64_t turn = 0; turn < rank; ++turn) {
    const int64_t i = shrinks ? turn : rank - 1 - turn;
    if (!Expect(sizes[i] >= 1) || nn::IsEmptyAlong(x, i + 2))
      Fail("a spatial size is not positive");
    // ATen's kernel for small images ignores the scale of a size that stays or doubles.
    const bool ignored = mode == "nearest" && rank == 2 && IsKnown(sizes[0] + sizes[1] <= 128) &&
                         (sizes[i].Is(x.size(i + 2)) || sizes[i].Is(2 * x.size(i + 2)));
    const Resizer resizer(y, i - rank, sizes[i], ignored ? std::nullopt : scales[i], align_corners,
                          in_fixed_point);
    y = nearest     ? resizer.Nearest(mode != "nearest")
        : antialias ? resizer.Antialiased(radius)
                    : resizer.Polynomial(radius == 2);
  }
  return to(y, x.dtype());
}

ISOTRACE_EARLY const CompositeOp kInterpolate(
    "interpolate(Tensor input, SymInt[] size, str mode, bool align_corners, bool antialias, float? "
    "scale_0, float? scale_1, float? scale_2)",
    Interpolate);

// floor(size * scale). It stays symbolic if the product is exact.
SymInt Scaled(const SymInt& size, double scale) {
  constexpr int64_t kDenominator = 1024;
  if (!(scale > 0 && scale < 1e9)) Fail("interpolate: cannot scale by ", scale);
  const double numerator = scale * kDenominator;
  if (numerator == std::floor(numerator))
    return size * static_cast<int64_t>(numerator) / kDenominator;
  return static_cast<int64_t>(std::min(static_cast<double>(size.value()) * scale, 1e18));
}

// Brings a position that lies outside back in, unless the padding is of zeros.
Tensor Confine(const Tensor& position, const SymInt& size, const std::string& padding,
               bool align_corners) {
  if (padding == "zeros") return position;
  if (padding == "border") return clamp(position, 0, size - 1);
  const double low = align_corners ? 0 : -0.5;
  const SymInt period = 2 * (align_corners ? sym_max(size - 1, 1) : size);
  const Tensor phase = abs(position - low) % period;
  return clamp(minimum(phase, period - phase) + low, 0, size - 1);
}

std::vector<Tap> GridTaps(const Tensor& coordinate, const SymInt& size, const std::string& mode,
                          const std::string& padding, bool align_corners) {
  const Tensor half = (coordinate + 1) * 0.5;
  Tensor position = align_corners ? half * (size - 1) : half * size - 0.5;
  const bool cubic = mode == "bicubic";
  if (!cubic) position = Confine(position, size, padding, align_corners);
  if (mode == "nearest") return {{round(position), full({}, 1, position.dtype())}};
  const Tensor base = floor(position);
  std::vector<Tap> taps = Taps(base, position - base, cubic);
  if (cubic) {
    for (Tap& tap : taps) tap.position = Confine(tap.position, size, padding, align_corners);
  }
  return taps;
}

Tensor GridSampler(const Tensor& x, const Tensor& grid, const std::string& mode,
                   const std::string& padding, bool align_corners) {
  if (mode != "bilinear" && mode != "nearest" && mode != "bicubic")
    Fail(R"(the mode must be "bilinear", "nearest" or "bicubic")");
  if (padding != "zeros" && padding != "border" && padding != "reflection")
    Fail(R"(the padding mode must be "zeros", "border" or "reflection")");
  const int64_t rank = x.dim() - 2;
  if (rank < 2 || rank > 3 || grid.dim() != x.dim())
    Fail("both operands need 4 dimensions, or both 5");
  ExpectSameDType(x.type(), grid.type());
  ExpectEqual(Shape{grid.size(0), grid.size(-1)}, {x.size(0), rank},
              "the grid's batch and coordinates, and the input's batch and spatial rank");

  const Tensor points = nn::Widen(grid);
  std::vector<std::vector<Tap>> taps;
  for (int64_t i = 0; i < rank; ++i) {
    if (!Expect(x.size(i + 2) >= 1)) Fail("dimension ", i + 2, " is empty");
    taps.push_back(
        GridTaps(select(points, -1, rank - 1 - i), x.size(i + 2), mode, padding, align_corners));
  }

  // Each corner of the cell around a point is a row of channels to read. It is found just before it
  // is read, so that few are held at once.
  struct Corner {
    Tensor row, inside, weight;
  };
  const Tensor rows = flatten(transpose(flatten(nn::Widen(x), 2), 1, 2), 0, 1);
  Tensor total;
  const auto add = [&](const auto& again, int64_t i, const Corner& corner) -> void {
    if (i == rank) {
      const Tensor term = where(unsqueeze(corner.inside, -1),
                                nn::Pick(rows, 0, corner.row) * nn::Trailed(corner.weight, 1), 0);
      total = total.defined() ? total + term : term;
      return;
    }
    for (const Tap& tap : taps[i]) {
      const SymInt size = x.size(i + 2);
      const Tensor inside = tap.position >= 0 && tap.position < size;
      const Tensor index = to(where(inside, tap.position, 0), DType::kInt64);
      again(again, i + 1,
            Corner{corner.row * size + index, corner.inside && inside, corner.weight * tap.weight});
    }
  };
  add(add, 0, {nn::Trailed(arange(x.size(0)), rank), full({}, true), full({}, 1)});
  Dims channels_first = internal::DimRange(0, rank + 1);
  channels_first.insert(channels_first.begin() + 1, rank + 1);
  return to(permute(total, channels_first), x.dtype());
}

Tensor AffineGrid(const Tensor& theta, const Shape& size, bool align_corners) {
  const int64_t rank = std::ssize(size) - 2;
  if (rank < 2 || rank > 3) Fail("the size needs 4 or 5 values, not ", size);
  ExpectEqual(theta.shape(), {size[0], rank, rank + 1},
              "the shape of theta and the one that the size needs");
  Shape maps(rank + 3, 1);
  maps[0] = size[0];
  maps[rank + 1] = rank;
  maps[rank + 2] = rank + 1;
  const Tensor wide = reshape(nn::Widen(theta), maps);
  Tensor grid = select(wide, -1, rank);
  for (int64_t i = 0; i < rank; ++i) {
    const SymInt count = size.end()[-1 - i];
    const Tensor coordinate = (arange(count, wide.dtype()) * 2 - (count - 1)) /
                              (align_corners ? sym_max(count - 1, 1) : count);
    grid += select(wide, -1, i) * nn::Trailed(coordinate, i + 1);
  }
  return to(grid, theta.dtype());
}

ISOTRACE_EARLY const CompositeOp kGridSampler(
    "grid_sampler(Tensor input, Tensor grid, str interpolation_mode, str padding_mode, bool "
    "align_corners)",
    GridSampler);
ISOTRACE_EARLY const CompositeOp kAffineGrid(
    "affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners)", AffineGrid);

const Operand& WithRank(const Operand& x, int64_t rank, const char* function) {
  if (x.dim() != rank) Fail(function, ": the input needs ", rank, " dimensions, not ", x.type());
  return x;
}

}  // namespace

Tensor interpolate(const Operand& x, const Shape& size, const InterpolateOptions& options) {
  const int64_t given = std::ssize(options.scales);
  if (given > 3 || (given != x.dim() - 2 && (given > 0 || size.empty())))
    Fail("interpolate: ", x.type(), " needs a size or a scale for each spatial dimension");
  std::array<std::optional<double>, 3> scales;
  Shape sizes = size;
  for (int64_t i = 0; i < given; ++i) {
    scales[i] = options.scales[i];
    if (size.empty()) sizes.push_back(Scaled(x.size(i + 2), options.scales[i]));
  }
  return Apply(kInterpolate, x, sizes, options.mode, options.align_corners, options.antialias,
               scales[0], scales[1], scales[2]);
}

Tensor upsample_nearest1d(const Operand& x, const Shape& size, const std::vector<double>& scales) {
  return interpolate(WithRank(x, 3, __func__), size, {.scales = scales});
}

Tensor upsample_nearest2d(const Operand& x, const Shape& size, const std::vector<double>& scales) {
  return interpolate(WithRank(x, 4, __func__), size, {.scales = scales});
}

Tensor upsample_nearest3d(const Operand& x, const Shape& size, const std::vector<double>& scales) {
  return interpolate(WithRank(x, 5, __func__), size, {.scales = scales});
}

Tensor upsample_linear1d(const Operand& x, const Shape& size, bool align_corners,
                         const std::vector<double>& scales) {
  return interpolate(WithRank(x, 3, __func__), size, {"linear", align_corners, false, scales});
}

Tensor upsample_bilinear2d(const Operand& x, const Shape& size, bool align_corners,
                           const std::vector<double>& scales) {
  return interpolate(WithRank(x, 4, __func__), size, {"linear", align_corners, false, scales});
}

Tensor upsample_trilinear3d(const Operand& x, const Shape& size, bool align_corners,
                            const std::vector<double>& scales) {
  return interpolate(WithRank(x, 5, __func__), size, {"linear", align_corners, false, scales});
}

Tensor upsample_bicubic2d(const Operand& x, const Shape& size, bool align_corners,
                          const std::vector<double>& scales) {
  return interpolate(WithRank(x, 4, __func__), size, {"cubic", align_corners, false, scales});
}

Tensor grid_sampler(const Operand& x, const Operand& grid, std::string_view mode,
                    std::string_view padding_mode, bool align_corners) {
  return Apply(kGridSampler, x, grid, std::string(mode), std::string(padding_mode), align_corners);
}

Tensor grid_sampler_2d(const Operand& x, const Operand& grid, std::string_view mode,
                       std::string_view padding_mode, bool align_corners) {
  return grid_sampler(WithRank(x, 4, __func__), grid, mode, padding_mode, align_corners);
}

Tensor affine_grid_generator(const Operand& theta, const Shape& size, bool align_corners) {
  return Apply(kAffineGrid, theta, size, align_corners);
}

}  // namespace isotrace
