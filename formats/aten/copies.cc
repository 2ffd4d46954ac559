// Ops that copy, convert or overwrite a whole tensor.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// `source` with the type of `self`.
Tensor Like(const Call& c, const Tensor& source) {
  const Tensor x = c.tensor("self");
  if (source.type().is_number()) return full(x.shape(), source.type().number(), x.dtype());
  const Tensor converted = to(source, x.dtype());
  return SameShape(source.shape(), x.shape()) ? converted : expand(converted, x.shape());
}

Result Convert(const Call& c) {
  c.Ignore({"non_blocking", "copy"});
  const Tensor x = c.tensor("self");
  return to(x, c.has("other") ? c.tensor("other").dtype() : c.dtype("dtype", x.dtype()));
}

const Family kCopies = {
    {"clone _lazy_clone _to_copy", Convert},
    {"contiguous to.dtype to.dtype_layout to.device to.other type_as", Convert, Aliasing::kConvert},
    {"prims::convert_element_type",
     [](const Call& c) -> Result { return to(c.tensor("a"), c.dtype("dtype")); }},
    {"copy",
     [](const Call& c) -> Result {
       c.Ignore({"non_blocking"});
       return Like(c, c.tensor("src"));
     }},
    {"fill.Scalar fill.Tensor", [](const Call& c) -> Result { return Like(c, c.tensor("value")); }},
    {"fill_diagonal_",
     [](const Call& c) -> Result {
       const Tensor x = c.tensor("self");
       if (x.dim() != 2 || c.boolean("wrap", false)) {
         Refuse("`wrap`, or more than 2 dimensions", "call run_decompositions() before saving");
       }
       return diagonal_scatter(x, full(diagonal(x).shape(), c.scalar("fill_value"), x.dtype()));
     }},
    {"zero", [](const Call& c) -> Result { return zeros_like(c.tensor("self")); }},
};

}  // namespace
}  // namespace isotrace::aten
