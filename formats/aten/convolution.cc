// Linear layers, convolutions and their patches.
#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed_convolution.h"
#include "isotrace/formats/aten/gradients.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

Result Convolution(const Call& c, bool transposed) {
  c.Ignore({"benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  if (c.computed({"stride", "padding", "dilation", "output_padding", "groups"}))
    return ComputedConvolution(c, transposed);
  return convolution(c.tensor("input"), c.tensor("weight"), c.optional_tensor("bias"),
                     c.dims("stride", {1}), c.dims("padding", {0}), c.dims("dilation", {1}),
                     transposed, c.dims("output_padding", {0}), c.integer("groups", 1));
}

Result ConvolutionBackward(const Call& c) {
  c.Ignore({"bias_sizes"});
  return MaskedGradients(
      c,
      convolution_backward(c.tensor("grad_output"), c.tensor("input"), c.tensor("weight"),
                           c.dims("stride"), c.dims("padding"), c.dims("dilation"),
                           c.boolean("transposed"), c.dims("output_padding"), c.integer("groups")));
}

// What run_decompositions() makes of bilinear: a product of three operands, each of which lacks
// some of the dimensions, summed over `sumdim`.
Result Trilinear(const Call& c) {
  c.Ignore({"unroll_dim"});
  const int64_t rank = c.tensor("i1").dim() + std::ssize(c.dims("expand1"));
  limits::kRank.Check(rank);
  const auto without = [&](std::string_view name) {
    const Dims absent = c.dims(name);
    std::string letters;
    for (int64_t dim = 0; dim < rank; ++dim) {
      const auto names_it = [&](int64_t given) { return WrapDim(given, rank) == dim; };
      if (std::ranges::none_of(absent, names_it)) letters += static_cast<char>('a' + dim);
    }
    return letters;
  };
  return einsum(absl::StrCat(without("expand1"), ",", without("expand2"), ",", without("expand3"),
                             "->", without("sumdim")),
                {c.tensor("i1"), c.tensor("i2"), c.tensor("i3")});
}

const Family kConvolution = {
    {"linear",
     [](const Call& c) -> Result {
       return linear(c.tensor("input"), c.tensor("weight"), c.optional_tensor("bias"));
     }},
    {"bilinear",
     [](const Call& c) -> Result {
       return bilinear(c.tensor("input1"), c.tensor("input2"), c.tensor("weight"),
                       c.optional_tensor("bias"));
     }},
    {"_trilinear", Trilinear},
    {"conv1d conv2d conv3d", [](const Call& c) { return Convolution(c, false); }},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
     [](const Call& c) { return Convolution(c, true); }},
    {"convolution _convolution",
     [](const Call& c) { return Convolution(c, c.boolean("transposed")); }},
    {"conv1d.padding conv2d.padding conv3d.padding _convolution_mode",
     [](const Call& c) -> Result {
       if (c.computed({"stride", "dilation", "groups"})) return ComputedConvolution(c, false);
       return convolution_mode(c.tensor("input"), c.tensor("weight"), c.optional_tensor("bias"),
                               c.dims("stride", {1}), c.string("padding", "valid"),
                               c.dims("dilation", {1}), c.integer("groups", 1));
     }},
    {"convolution_backward", ConvolutionBackward},
    {"im2col",
     [](const Call& c) -> Result {
       return im2col(c.tensor("self"), c.dims("kernel_size"), c.dims("dilation"), c.dims("padding"),
                     c.dims("stride"));
     }},
    {"col2im",
     [](const Call& c) -> Result {
       return col2im(c.tensor("self"), c.shape("output_size"), c.dims("kernel_size"),
                     c.dims("dilation"), c.dims("padding"), c.dims("stride"));
     }},
};

}  // namespace
}  // namespace isotrace::aten
