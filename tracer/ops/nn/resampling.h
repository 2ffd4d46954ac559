// Ops that read [batch, channels, 1 to 3 spatial dimensions] between its elements.
#ifndef ISOTRACE_TRACER_OPS_NN_RESAMPLING_H_
#define ISOTRACE_TRACER_OPS_NN_RESAMPLING_H_

#include <string>
#include <string_view>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

struct InterpolateOptions {
  // "nearest", "nearest-exact", "linear", "cubic" or "lanczos". All but the first two need floats
  // or u8, and the last needs `antialias`.
  std::string mode = "nearest";
  // Whether the corner elements' centres line up, rather than their outer edges.
  bool align_corners = false;
  // Widens the filter when shrinking, so that every element counts.
  bool antialias = false;
  // The factor for each spatial dimension. By default, or if it is 0, it is the ratio of the sizes.
  std::vector<double> scales;
};

// Resizes the spatial dimensions to `size`. If that is empty, each is scaled and rounded down.
Tensor interpolate(const Operand& x, const Shape& size, const InterpolateOptions& options = {});

// ATen's names for cases of `interpolate`.
Tensor upsample_nearest1d(const Operand& x, const Shape& size,
                          const std::vector<double>& scales = {});
Tensor upsample_nearest2d(const Operand& x, const Shape& size,
                          const std::vector<double>& scales = {});
Tensor upsample_nearest3d(const Operand& x, const Shape& size,
                          const std::vector<double>& scales = {});
Tensor upsample_linear1d(const Operand& x, const Shape& size, bool align_corners,
                         const std::vector<double>& scales = {});
Tensor upsample_bilinear2d(const Operand& x, const Shape& size, bool align_corners,
                           const std::vector<double>& scales = {});
Tensor upsample_trilinear3d(const Operand& x, const Shape& size, bool align_corners,
                            const std::vector<double>& scales = {});
Tensor upsample_bicubic2d(const Operand& x, const Shape& size, bool align_corners,
                          const std::vector<double>& scales = {});

// Reads `x` at each point of `grid`, which is [batch, spatial..., coordinates]. Coordinates run
// from -1 to 1, and the last dimension's comes first. `mode` is "bilinear", "nearest" or "bicubic",
// and `padding_mode` is "zeros", "border" or "reflection".
Tensor grid_sampler(const Operand& x, const Operand& grid, std::string_view mode = "bilinear",
                    std::string_view padding_mode = "zeros", bool align_corners = false);
Tensor grid_sampler_2d(const Operand& x, const Operand& grid, std::string_view mode = "bilinear",
                       std::string_view padding_mode = "zeros", bool align_corners = false);

// The grid of affine maps `theta`, [batch, n, n + 1], for a result of `size`, [batch, channels, n
// spatial dimensions].
Tensor affine_grid_generator(const Operand& theta, const Shape& size, bool align_corners = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_RESAMPLING_H_
