// Operators that read images between their elements.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

class Resize {
 public:
  explicit Resize(const Call& c)
      : c_(c),
        is_old_(c.op() == "Upsample" || c.version() < 11),
        mode_(c.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        transform_(is_old_ ? "asymmetric"
                           : c.choice("coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                       "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                       "tf_crop_and_resize"})),
        rounding_(is_old_ ? "floor"
                          : c.choice("nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        antialias_(c.flag("antialias")),
        excludes_(c.flag("exclude_outside")),
        cubic_(c.real("cubic_coeff_a", -0.75)),
        outside_(c.real("extrapolation_value", 0)) {
    ReadSizes();
  }

  Tensor Run() const {
    Tensor x = c_[0];
    if (const std::optional<InterpolateOptions> options = AsInterpolate())
      return interpolate(x, {sizes_.begin() + 2, sizes_.end()}, *options);
    if (mode_ != "nearest")
      x = IsFloating(x.dtype()) ? Widen(x, x.dtype()) : to(x, DType::kFloat32);
    for (int64_t dim = x.dim(); dim-- > 0;) {
      if (!Keeps(dim)) x = Along(x, dim);
    }
    if (IsFloating(x.dtype()) && IsInteger(c_[0].dtype())) {
      const auto [least, most] = internal::Limits(c_[0].dtype());
      x = clamp(round(x), least, most);
    }
    return to(x, c_[0].dtype());
  }

 private:
  void ReadSizes() {
    const Tensor axes = c_.moved("axes", 4), own = FromSizes(c_[0].shape()),
                 unit = ones(own.shape(), DType::kFloat64);
    const std::string_view policy =
        c_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (transform_ == "tf_crop_and_resize") {
      const Tensor corners = reshape(c_[1], {2, -1});
      start_ = ForEachAxis(c_, select(corners, 0, 0), axes, zeros_like(unit));
      end_ = ForEachAxis(c_, select(corners, 0, 1), axes, unit);
    }
    Tensor sizes;
    if (is_old_ || !c_.has_input(3) || c_[3].numel().Is(0)) {
      const Tensor given = c_.moved("scales", is_old_ ? 1 : 2);
      if (!given.defined() || given.numel().Is(0)) Fail("it needs scales or sizes");
      scales_ = ForEachAxis(c_, given, axes, unit);
      // In f32, in which 10 times 0.7 is 7.
      sizes = floor(to(own, DType::kFloat32) * to(scales_, DType::kFloat32));
    } else {
      sizes = ForEachAxis(c_, c_[3], axes, own);
      scales_ = to(sizes, DType::kFloat64) / to(own, DType::kFloat64);
      by_sizes_ = policy == "stretch";
      if (!by_sizes_) {
        const Tensor chosen =
            axes.defined() ? AxisMask(axes, c_[0].dim()) : ones(own.shape(), DType::kBool);
        scales_ = where(chosen,
                        policy == "not_larger" ? amin(where(chosen, scales_, kInfinity))
                                               : amax(where(chosen, scales_, 0)),
                        unit);
        sizes = floor(scales_ * own + 0.5);
      }
    }
    sizes_ = c_.known().Sizes(to(sizes, DType::kInt64));
    for (const std::optional<Element>& scale : c_.known().ElementsOf(scales_))
      known_scales_.push_back(scale && scale->is_constant() ? scale->ToDouble() : 0);
  }

  bool Keeps(int64_t dim) const {
    return !start_.defined() && transform_ != "tf_half_pixel_for_nn" &&
           (by_sizes_ ? sizes_[dim].Is(c_[0].size(dim)) : known_scales_[dim] == 1);
  }

  // Where ATen's op computes the same.
  std::optional<InterpolateOptions> AsInterpolate() const {
    const int64_t rank = c_[0].dim();
    if (rank < 3 || rank > 5 || !Keeps(0) || !Keeps(1) || antialias_ || excludes_ ||
        !IsFloating(c_[0].dtype()))
      return std::nullopt;
    const std::vector<double> scales(known_scales_.begin() + 2, known_scales_.end());
    const bool whole = std::ranges::all_of(
        scales, [](double scale) { return scale >= 1 && scale == std::floor(scale); });
    if (mode_ == "nearest") {
      const bool repeats = transform_ == "asymmetric" ? rounding_ == "floor"
                                                      : transform_.ends_with("half_pixel") &&
                                                            rounding_.starts_with("round");
      return whole && repeats ? std::optional<InterpolateOptions>({.mode = "nearest-exact"})
                              : std::nullopt;
    }
    if ((!whole && !by_sizes_ && transform_ != "align_corners") ||
        (mode_ == "cubic" && (cubic_ != -0.75 || rank != 4)))
      return std::nullopt;
    const bool none_is_one =
        whole || std::all_of(sizes_.begin() + 2, sizes_.end(),
                             [](const SymInt& size) { return IsKnown(size != 1); });
    if (transform_ != "align_corners" && transform_ != "half_pixel" &&
        (transform_ != "pytorch_half_pixel" || !none_is_one))
      return std::nullopt;
    return InterpolateOptions{mode_ == "cubic" ? "cubic" : "linear", transform_ == "align_corners"};
  }

  // Where in the input each element of the result lies, in f64.
  Tensor Coordinates(int64_t dim) const {
    const Tensor places = arange(sizes_[dim], DType::kFloat64), scale = select(scales_, 0, dim);
    const Tensor size = full({}, c_[0].size(dim), DType::kFloat64),
                 exact = by_sizes_ ? full({}, sizes_[dim], DType::kFloat64) : size * scale;
    // From the sizes themselves, a coordinate that is whole comes out so.
    const auto shrunk = [&](const Tensor& x) { return by_sizes_ ? x * size / exact : x / scale; };
    if (transform_ == "asymmetric") return shrunk(places);
    if (transform_ == "tf_half_pixel_for_nn") return shrunk(places + 0.5);
    const SymInt gaps = sym_max(sizes_[dim] - 1, 1);
    const Tensor is_alone = full({}, sizes_[dim]) == 1;
    if (transform_ == "align_corners") return places * (size - 1) / gaps;
    if (start_.defined()) {
      const Tensor start = select(start_, 0, dim),
                   span = (select(end_, 0, dim) - start) * (size - 1);
      return start * (size - 1) + where(is_alone, span / 2, places * span / gaps);
    }
    const Tensor centred = shrunk(places + 0.5) - 0.5;
    if (transform_ == "half_pixel_symmetric") return centred + size / 2 * (1 - sizes_[dim] / exact);
    return transform_ == "pytorch_half_pixel" ? where(is_alone, 0, centred) : centred;
  }

  Tensor Nearest(const Tensor& at, int64_t dim) const {
    if (is_old_) return where(select(scales_, 0, dim) < 1, ceil(at), floor(at));
    return rounding_ == "floor"               ? floor(at)
           : rounding_ == "ceil"              ? ceil(at)
           : rounding_ == "round_prefer_ceil" ? floor(at + 0.5)
                                              : ceil(at - 0.5);
  }

  Tensor Weights(const Tensor& d) const {
    if (mode_ != "cubic") return relu(1 - d);
    return where(d <= 1, ((cubic_ + 2) * d - (cubic_ + 3)) * d * d + 1,
                 where(d < 2, (((d - 5) * d + 8) * d - 4) * cubic_, 0));
  }

  Tensor Along(const Tensor& x, int64_t dim) const {
    const SymInt size = x.size(dim);
    const Tensor at = Coordinates(dim);
    const auto read = [&](const Tensor& places) {
      return index_select(x, dim, to(clamp(places, 0, size - 1), DType::kInt64));
    };
    const auto lined_up = [&](const Tensor& v) { return ForChannels(v, x.dim() - dim + 1); };
    Tensor y;
    if (mode_ == "nearest") {
      y = read(Nearest(at, dim));
    } else {
      const int64_t support = mode_ == "cubic" ? 2 : 1;
      const Tensor squeeze = antialias_ ? minimum(select(scales_, 0, dim), 1) : Tensor::Number(1.0);
      const SymInt reach =
          antialias_ ? item(to(ceil(support / squeeze), DType::kInt64), {1}) : support;
      // [taps, places].
      const Tensor taps = floor(at) + unsqueeze(arange(2 * reach) - (reach - 1), 1);
      Tensor weights = Weights(abs(taps - at) * squeeze);
      if (excludes_) weights = where(taps >= 0 && taps < size, weights, 0);
      weights = to(weights / sum(weights, 0), x.dtype());
      if (antialias_)
        y = sum(unflatten(read(flatten(taps)) * lined_up(weights), dim, taps.shape()), dim);
      for (int64_t tap = 0; !antialias_ && tap < 2 * support; ++tap) {
        const Tensor term = read(select(taps, 0, tap)) * lined_up(select(weights, 0, tap));
        y = tap == 0 ? term : y + term;
      }
    }
    return start_.defined()
               ? where(lined_up(at < 0 || at > size - 1), full({}, outside_, y.dtype()), y)
               : y;
  }

  const Call& c_;
  bool is_old_;
  std::string_view mode_, transform_, rounding_;
  bool antialias_, excludes_, by_sizes_ = false;
  double cubic_, outside_;
  // Each has an element for every dimension.
  Shape sizes_;
  Tensor scales_, start_, end_;
  std::vector<double> known_scales_;  // 0 for one that is not.
};

Result GridSample(const Call& c) {
  const std::string_view mode =
      c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const DType dtype = IsFloating(c[0].dtype()) ? c[0].dtype() : c[1].dtype();
  return to(grid_sampler(to(c[0], dtype), to(c[1], dtype),
                         mode == "nearest"         ? mode
                         : mode.ends_with("cubic") ? "bicubic"
                                                   : "bilinear",
                         c.string("padding_mode", "zeros"), c.flag("align_corners")),
            c[0].dtype());
}

const Family kResampling = {
    {"AffineGrid",
     [](const Call& c) -> Result {
       Shape size = c.known().Sizes(c[1]);
       if (!size.empty()) Check(std::exchange(size[0], c[0].size(0)) == c[0].size(0));
       return affine_grid_generator(c[0], size, c.flag("align_corners"));
     }},
    {"GridSample ms.GridSample", GridSample},
    {"Resize Upsample", [](const Call& c) -> Result { return Resize(c).Run(); }},
};

}  // namespace
}  // namespace isotrace::onnx
