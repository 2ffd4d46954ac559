// Ops that copy, convert or overwrite a whole tensor.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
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

// With `wrap`, the diagonal of a tall matrix starts again, after a row that it leaves out.
Result FillDiagonal(const Call& c) {
  const Tensor x = c.tensor("self"), value = ScalarLike(x, c, "fill_value");
  if (x.dim() < 2) Fail("it needs at least 2 dimensions");
  const bool wraps = c.boolean("wrap", false);
  if (x.dim() == 2 && (!wraps || x.size(0) <= x.size(1)))
    return diagonal_scatter(x, expand(value, diagonal(x).shape()));
  SymInt step = 1;
  for (int64_t dim = 1; dim < x.dim(); ++dim) step = step * x.size(dim) + 1;
  return reshape(index_fill(flatten(x), 0, Steps(x.numel(), step), value), x.shape());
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
    {"fill_diagonal_", FillDiagonal},
    {"zero", [](const Call& c) -> Result { return zeros_like(c.tensor("self")); }},
};

}  // namespace
}  // namespace isotrace::aten
