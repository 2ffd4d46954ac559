// Resizing, sampling, padding and shuffling of images.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/choice.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// The .vec overloads name their arguments differently from the others, and may have no size.
Result Upsample(const Call& c, const char* mode, bool antialias = false) {
  const Tensor x = c.tensor(c.has("input") ? "input" : "self");
  InterpolateOptions options = {mode, c.boolean("align_corners", false), antialias,
                                c.reals("scale_factors")};
  if (c.has("self")) {
    if (x.dim() == 5) options.scales.push_back(c.real("scales_d", 0));
    if (x.dim() >= 4) options.scales.push_back(c.real("scales_h", 0));
    options.scales.push_back(c.real(x.dim() >= 4 ? "scales_w" : "scales", 0));
  }
  if (!IsFloating(x.dtype()) && x.dtype() != DType::kUInt8 && !options.mode.starts_with("nearest"))
    Refuse("integers other than uint8", "convert them to float32 first");
  return interpolate(x, c.shape("output_size", {}), options);
}

Result Pad(const Call& c, std::string_view mode) {
  return pad(c.tensor("self"), c.shape("pad"), mode, c.scalar("value", 0));
}

const Family kResampling = {
    {"upsample_nearest1d upsample_nearest1d.vec upsample_nearest2d upsample_nearest2d.vec "
     "upsample_nearest3d upsample_nearest3d.vec",
     [](const Call& c) { return Upsample(c, "nearest"); }},
    {"_upsample_nearest_exact1d _upsample_nearest_exact1d.vec _upsample_nearest_exact2d "
     "_upsample_nearest_exact2d.vec _upsample_nearest_exact3d _upsample_nearest_exact3d.vec",
     [](const Call& c) { return Upsample(c, "nearest-exact"); }},
    {"upsample_linear1d upsample_linear1d.vec upsample_bilinear2d upsample_bilinear2d.vec "
     "upsample_trilinear3d upsample_trilinear3d.vec",
     [](const Call& c) { return Upsample(c, "linear"); }},
    {"upsample_bicubic2d upsample_bicubic2d.vec",
     [](const Call& c) { return Upsample(c, "cubic"); }},
    {"_upsample_bilinear2d_aa _upsample_bilinear2d_aa.vec",
     [](const Call& c) { return Upsample(c, "linear", true); }},
    {"_upsample_bicubic2d_aa _upsample_bicubic2d_aa.vec",
     [](const Call& c) { return Upsample(c, "cubic", true); }},
    {"_upsample_lanczos2d_aa _upsample_lanczos2d_aa.vec",
     [](const Call& c) { return Upsample(c, "lanczos", true); }},
    {"grid_sampler grid_sampler_2d grid_sampler_3d",
     [](const Call& c) -> Result {
       return grid_sampler(c.tensor("input"), c.tensor("grid"),
                           Choice(c, "interpolation_mode", {"bilinear", "nearest", "bicubic"}),
                           Choice(c, "padding_mode", {"zeros", "border", "reflection"}),
                           c.boolean("align_corners"));
     }},
    {"affine_grid_generator",
     [](const Call& c) -> Result {
       return affine_grid_generator(c.tensor("theta"), c.shape("size"), c.boolean("align_corners"));
     }},

    {"pad", [](const Call& c) { return Pad(c, c.string("mode", "constant")); }},
    {"_pad_circular", [](const Call& c) { return Pad(c, "circular"); }},
    {"reflection_pad1d reflection_pad2d reflection_pad3d",
     [](const Call& c) -> Result { return pad(c.tensor("self"), c.shape("padding"), "reflect"); }},
    {"replication_pad1d replication_pad2d replication_pad3d",
     [](const Call& c) -> Result {
       return pad(c.tensor("self"), c.shape("padding"), "replicate");
     }},

    {"pixel_shuffle",
     [](const Call& c) -> Result {
       return pixel_shuffle(c.tensor("self"), c.integer("upscale_factor"));
     }},
    {"pixel_unshuffle",
     [](const Call& c) -> Result {
       return pixel_unshuffle(c.tensor("self"), c.integer("downscale_factor"));
     }},
    {"channel_shuffle native_channel_shuffle",
     [](const Call& c) -> Result {
       const Tensor x = c.tensor("self");
       if (!c.computed({"groups"})) return channel_shuffle(x, c.integer("groups"));
       return flatten(transpose(unflatten(x, 1, {c.size("groups"), -1}), 1, 2), 1, 2);
     }},
};

}  // namespace
}  // namespace isotrace::aten
