// Ops that pick elements by the values of another tensor.
#include <string>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::aten {
namespace {

Result Scatter(const Call& c) {
  const Tensor x = c.tensor("self"), index = c.tensor("index");
  const Tensor source =
      c.has("src") ? c.tensor("src") : expand(to(c.tensor("value"), x.dtype()), index.shape());
  const int64_t dim = c.integer("dim");
  if (!c.has("reduce")) return scatter(x, dim, index, source);
  const std::string reduce = c.string("reduce");
  if (reduce != "add" && reduce != "multiply") Fail("reduce must be 'add' or 'multiply'");
  return scatter_reduce(x, dim, index, source, reduce == "add" ? "sum" : "prod");
}

Result IndexAdd(const Call& c) {
  Tensor source = c.tensor("source");
  if (c.has("alpha")) source = to(source * c.tensor("alpha"), source.dtype());
  return index_add(c.tensor("self"), c.integer("dim"), c.tensor("index"), source);
}

Result IndexPut(const Call& c) {
  c.Ignore({"unsafe"});
  return index_put(c.tensor("self"), c.tensors("indices"), c.tensor("values"),
                   c.boolean("accumulate", false));
}

Result Put(const Call& c) {
  const Tensor x = c.tensor("self");
  return reshape(index_put(flatten(x), {flatten(c.tensor("index"))}, flatten(c.tensor("source")),
                           c.boolean("accumulate", false)),
                 x.shape());
}

Result OneHot(const Call& c) {
  const Tensor x = c.tensor("self");
  const SymInt classes = c.size("num_classes", -1);
  return one_hot(x, classes.Is(-1) ? item(amax(x), {}) + 1 : classes);
}

// The coordinates as a vector for each dimension. A tensor of rank 0 counts as a vector.
Result Coordinates(const Tensor& x) { return unbind(nonzero(x.dim() == 0 ? flatten(x) : x), 1); }

Result NonzeroStatic(const Call& c) {
  const Tensor coordinates = nonzero_static(c.tensor("self"), c.size("size"));
  if (!c.has("fill_value")) return coordinates;
  return masked_fill(coordinates, coordinates < 0, c.tensor("fill_value"));
}

Result IndexReduce(const Call& c) {
  const Tensor x = c.tensor("self"), source = internal::AtLeastVector(c.tensor("source"));
  const int64_t dim = WrapDim(c.integer("dim"), source.dim());
  const Tensor index = reshape(c.tensor("index"), internal::Splice(Shape(source.dim(), 1), dim,
                                                                   dim + 1, {source.size(dim)}));
  return reshape(scatter_reduce(internal::AtLeastVector(x), dim,
                                expand(to(index, DType::kInt64), source.shape()), source,
                                c.string("reduce"), c.boolean("include_self", true)),
                 x.shape());
}

// An index may be out of range where the mask is false.
std::vector<Tensor> Clamped(const Call& c) {
  const Tensor x = c.tensor("self");
  std::vector<Tensor> indices = c.tensors("indices");
  for (int64_t dim = 0; dim < std::ssize(indices); ++dim) {
    if (indices[dim].defined()) indices[dim] = clamp(indices[dim], -x.size(dim), x.size(dim) - 1);
  }
  return indices;
}

Result MaskedIndex(const Call& c) {
  const Tensor x = c.tensor("self"), mask = c.tensor("mask"),
               fill = to(c.tensor("fill"), x.dtype());
  const std::vector<Tensor> indices = Clamped(c);
  if (x.numel().Is(0) && c.recorded().is_tensor()) return expand(fill, c.recorded().shape());
  return where(mask, index(x, indices), fill);
}

Result MaskedIndexPut(const Call& c) {
  const Tensor x = c.tensor("self"), values = masked_fill(c.tensor("values"), !c.tensor("mask"), 0);
  const std::vector<Tensor> indices = Clamped(c);
  return x.numel().Is(0) ? x : index_put(x, indices, values, true);
}

const Family kIndexing = {
    {"index_reduce", IndexReduce},
    {"_unsafe_masked_index", MaskedIndex},
    {"_unsafe_masked_index_put_accumulate", MaskedIndexPut},
    {"index.Tensor _unsafe_index.Tensor",
     [](const Call& c) -> Result { return index(c.tensor("self"), c.tensors("indices")); }},
    {"index_put _unsafe_index_put _index_put_impl", IndexPut},
    {"index_select",
     [](const Call& c) -> Result {
       return index_select(c.tensor("self"), c.integer("dim"), c.tensor("index"));
     }},
    {"index_add", IndexAdd},
    {"index_copy",
     [](const Call& c) -> Result {
       return index_copy(c.tensor("self"), c.integer("dim"), c.tensor("index"), c.tensor("source"));
     }},
    {"index_fill.int_Scalar index_fill.int_Tensor",
     [](const Call& c) -> Result {
       return index_fill(c.tensor("self"), c.integer("dim"), c.tensor("index"), c.tensor("value"));
     }},
    {"gather",
     [](const Call& c) -> Result {
       c.Ignore({"sparse_grad"});
       return gather(c.tensor("self"), c.integer("dim"), c.tensor("index"));
     }},
    {"scatter.src scatter.value scatter.reduce scatter.value_reduce", Scatter},
    {"scatter_add",
     [](const Call& c) -> Result {
       return scatter_add(c.tensor("self"), c.integer("dim"), c.tensor("index"), c.tensor("src"));
     }},
    {"scatter_reduce.two",
     [](const Call& c) -> Result {
       return scatter_reduce(c.tensor("self"), c.integer("dim"), c.tensor("index"), c.tensor("src"),
                             c.string("reduce"), c.boolean("include_self", true));
     }},
    {"take",
     [](const Call& c) -> Result { return index(flatten(c.tensor("self")), {c.tensor("index")}); }},
    {"put", Put},
    {"take_along_dim",
     [](const Call& c) -> Result {
       return take_along_dim(c.tensor("self"), c.tensor("indices"), c.optional_integer("dim"));
     }},
    {"masked_select",
     [](const Call& c) -> Result { return masked_select(c.tensor("self"), c.tensor("mask")); }},
    {"masked_scatter",
     [](const Call& c) -> Result {
       return masked_scatter(c.tensor("self"), c.tensor("mask"), c.tensor("source"));
     }},
    {"one_hot", OneHot},
    {"nonzero argwhere", [](const Call& c) -> Result { return nonzero(c.tensor("self")); }},
    {"nonzero_numpy", [](const Call& c) -> Result { return Coordinates(c.tensor("self")); }},
    {"where", [](const Call& c) -> Result { return Coordinates(c.tensor("condition")); }},
    {"nonzero_static", NonzeroStatic},
};

}  // namespace
}  // namespace isotrace::aten
