// Pooling.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

template <typename Pool>
Result MaxPool(const Call& c, Pool pool) {
  return pool(c.tensor("self"), c.dims("kernel_size"), c.dims("stride", {}), c.dims("padding", {0}),
              c.dims("dilation", {1}), c.boolean("ceil_mode", false));
}

// A backward op has the gradient before the forward op's arguments.
template <typename Pool, typename... Gradient>
Result AvgPool(const Call& c, Pool pool, const Gradient&... gradient) {
  return pool(gradient..., c.tensor("self"), c.dims("kernel_size"), c.dims("stride", {}),
              c.dims("padding", {0}), c.boolean("ceil_mode", false),
              c.boolean("count_include_pad", true), c.optional_integer("divisor_override"));
}

// The indices say all that the windows would.
Tensor Indices(const Call& c) {
  c.Ignore({"kernel_size", "stride", "padding", "dilation", "ceil_mode"});
  return c.tensor("indices");
}

// There may be samples for more examples than the input has.
Result FractionalMaxPool(const Call& c) {
  const Tensor x = c.tensor("self");
  const Shape output = c.shape("output_size");
  const SymInt examples = x.dim() == std::ssize(output) + 2 ? x.size(0) : 1;
  return fractional_max_pool(x, c.dims("kernel_size"), output,
                             slice(c.tensor("random_samples"), 0, 0, examples));
}

const Family kPooling = {
    {"fractional_max_pool2d fractional_max_pool3d", FractionalMaxPool},
    {"max_pool1d", [](const Call& c) { return MaxPool(c, max_pool1d); }},
    {"max_pool1d_with_indices", [](const Call& c) { return MaxPool(c, max_pool1d_with_indices); }},
    {"max_pool2d", [](const Call& c) { return MaxPool(c, max_pool2d); }},
    {"max_pool2d_with_indices", [](const Call& c) { return MaxPool(c, max_pool2d_with_indices); }},
    {"max_pool3d", [](const Call& c) { return MaxPool(c, max_pool3d); }},
    {"max_pool3d_with_indices", [](const Call& c) { return MaxPool(c, max_pool3d_with_indices); }},
    {"avg_pool1d", [](const Call& c) { return AvgPool(c, avg_pool1d); }},
    {"avg_pool2d", [](const Call& c) { return AvgPool(c, avg_pool2d); }},
    {"avg_pool3d", [](const Call& c) { return AvgPool(c, avg_pool3d); }},
    {"adaptive_avg_pool1d",
     [](const Call& c) -> Result {
       return adaptive_avg_pool1d(c.tensor("self"), c.shape("output_size"));
     }},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d",
     [](const Call& c) -> Result {
       return adaptive_avg_pool2d(c.tensor("self"), c.shape("output_size"));
     }},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d",
     [](const Call& c) -> Result {
       return adaptive_avg_pool3d(c.tensor("self"), c.shape("output_size"));
     }},
    {"adaptive_max_pool1d",
     [](const Call& c) -> Result {
       return adaptive_max_pool1d(c.tensor("self"), c.shape("output_size"));
     }},
    {"adaptive_max_pool2d",
     [](const Call& c) -> Result {
       return adaptive_max_pool2d(c.tensor("self"), c.shape("output_size"));
     }},
    {"adaptive_max_pool3d",
     [](const Call& c) -> Result {
       return adaptive_max_pool3d(c.tensor("self"), c.shape("output_size"));
     }},
    {"max_unpool2d",
     [](const Call& c) -> Result {
       return max_unpool2d(c.tensor("self"), Indices(c), c.shape("output_size"));
     }},
    {"max_unpool3d",
     [](const Call& c) -> Result {
       return max_unpool3d(c.tensor("self"), Indices(c), c.shape("output_size"));
     }},

    {"max_pool2d_with_indices_backward adaptive_max_pool2d_backward",
     [](const Call& c) -> Result {
       return max_pool2d_with_indices_backward(c.tensor("grad_output"), c.tensor("self"),
                                               Indices(c));
     }},
    {"avg_pool2d_backward",
     [](const Call& c) { return AvgPool(c, avg_pool2d_backward, c.tensor("grad_output")); }},
    {"_adaptive_avg_pool2d_backward",
     [](const Call& c) -> Result {
       return adaptive_avg_pool2d_backward(c.tensor("grad_output"), c.tensor("self"));
     }},
    {"max_pool3d_with_indices_backward adaptive_max_pool3d_backward",
     [](const Call& c) -> Result {
       return max_pool3d_with_indices_backward(c.tensor("grad_output"), c.tensor("self"),
                                               Indices(c));
     }},
    {"avg_pool3d_backward",
     [](const Call& c) { return AvgPool(c, avg_pool3d_backward, c.tensor("grad_output")); }},
    {"_adaptive_avg_pool3d_backward",
     [](const Call& c) -> Result {
       return adaptive_avg_pool3d_backward(c.tensor("grad_output"), c.tensor("self"));
     }},
};

}  // namespace
}  // namespace isotrace::aten
