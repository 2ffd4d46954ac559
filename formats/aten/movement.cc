// Ops that copy elements to regular places.
#include <vector>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/tables.h"

namespace isotrace::aten {
namespace {

// hstack and its kin first give each tensor at least `rank` dimensions.
std::vector<Tensor> EachAtLeast(const Call& c, int64_t rank) {
  std::vector<Tensor> tensors = c.tensors("tensors");
  for (Tensor& x : tensors) {
    while (x.dim() < rank) x = unsqueeze(x, x.dim() == 2 ? 2 : 0);
  }
  return tensors;
}

Result HStack(const Call& c) {
  const std::vector<Tensor> tensors = EachAtLeast(c, 1);
  return cat(tensors, !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}

Result RepeatInterleave(const Call& c) {
  const Tensor repeats = c.tensor("repeats");
  const Tensor x = c.has("self") ? c.tensor("self") : arange(repeats.size(0), repeats.dtype());
  return repeat_interleave(x, repeats, c.optional_integer("dim"), c.optional_size("output_size"));
}

Result Diff(const Call& c) {
  const int64_t dim = c.integer("dim", -1);
  std::vector<Tensor> parts = {c.optional_tensor("prepend"), c.tensor("self"),
                               c.optional_tensor("append")};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  const int64_t n = c.integer("n", 1);
  return n == 0 ? c.tensor("self") : diff(parts.size() == 1 ? parts[0] : cat(parts, dim), n, dim);
}

// Elements that it adds are undefined in PyTorch, and zero here.
Result Resize(const Call& c) {
  const Shape shape = c.has("size") ? c.shape("size") : c.tensor("the_template").shape();
  const Tensor flat = flatten(c.tensor("self"));
  return reshape(constant_pad_nd(flat, {0, NumElements(shape) - flat.numel()}), shape);
}

Result Diag(const Call& c) {
  const Tensor x = c.tensor("self");
  const int64_t offset = c.integer("diagonal", 0);
  return x.dim() == 1 ? diag_embed(x, offset) : diagonal(x, offset);
}

Result ConstantPad(const Call& c) {
  const Tensor x = c.tensor("self"), value = c.tensor("value", 0);
  const Shape amounts = c.shape("pad");
  if (value.type().is_number()) return constant_pad_nd(x, amounts, value.type().number());
  return where(constant_pad_nd(ones(x.shape(), DType::kBool), amounts), constant_pad_nd(x, amounts),
               to(value, x.dtype()));
}

// Each tensor's rows along `dim` are padded to a multiple of the chunks, and each chunk is
// flattened.
Result ChunkCat(const Call& c) {
  const int64_t chunks = c.integer("num_chunks");
  std::vector<Tensor> tensors = c.tensors("tensors");
  if (chunks < 1 || tensors.empty()) Fail("it needs tensors and chunks");
  const int64_t dim = WrapDim(c.integer("dim"), tensors[0].dim());
  for (Tensor& x : tensors) {
    const SymInt rows = (x.size(dim) + chunks - 1) / chunks;
    Shape padding(2 * (x.dim() - dim), 0);
    padding.back() = rows * chunks - x.size(dim);
    x = flatten(unflatten(constant_pad_nd(x, padding), dim, {chunks, rows}), dim + 1);
  }
  return cat(tensors, dim + 1);
}

Result ColumnStack(const Call& c) {
  std::vector<Tensor> tensors = c.tensors("tensors");
  for (Tensor& x : tensors) {
    if (x.dim() < 2) x = reshape(x, {x.numel(), 1});
  }
  return cat(tensors, 1);
}

Result Vander(const Call& c, bool increasing) {
  const Tensor x = c.tensor("x"),
               powers = linalg_vander(x, c.size("N", internal::AtLeastVector(x).size(-1)));
  return increasing ? powers : flip(powers, -1);
}

Result Rot90(const Call& c) {
  const Dims dims = c.dims("dims", {0, 1});
  if (dims.size() != 2) Fail("it needs 2 dimensions");
  return rot90(c.tensor("self"), c.integer("k", 1), dims[0], dims[1]);
}

Result PadSequence(const Call& c) {
  const Tensor rows = pad_sequence(c.tensors("sequences"), c.scalar("padding_value", 0),
                                   c.string("padding_side", "right") == "left");
  return c.boolean("batch_first", false) ? rows : transpose(rows, 0, 1);
}

const Family kMovement = {
    {"_chunk_cat", ChunkCat},
    {"column_stack", ColumnStack},
    {"flatten_dense_tensors",
     [](const Call& c) -> Result {
       std::vector<Tensor> tensors = c.tensors("tensors");
       for (Tensor& x : tensors) x = flatten(x);
       return cat(tensors, 0);
     }},
    {"block_diag", [](const Call& c) -> Result { return block_diag(c.tensors("tensors")); }},
    {"cartesian_prod",
     [](const Call& c) -> Result { return cartesian_prod(c.tensors("tensors")); }},
    {"combinations",
     [](const Call& c) -> Result {
       return combinations(c.tensor("self"), c.integer("r", 2),
                           c.boolean("with_replacement", false));
     }},
    {"linalg_vander", [](const Call& c) { return Vander(c, true); }},
    {"vander", [](const Call& c) { return Vander(c, c.boolean("increasing", false)); }},
    {"rot90", Rot90},
    {"pad_sequence", PadSequence},
    {"cat concat concatenate",
     [](const Call& c) -> Result { return cat(c.tensors("tensors"), c.integer("dim", 0)); }},
    {"stack",
     [](const Call& c) -> Result { return stack(c.tensors("tensors"), c.integer("dim", 0)); }},
    {"hstack", HStack},
    {"vstack row_stack", [](const Call& c) -> Result { return cat(EachAtLeast(c, 2), 0); }},
    {"dstack", [](const Call& c) -> Result { return cat(EachAtLeast(c, 3), 2); }},
    {"flip", [](const Call& c) -> Result { return flip(c.tensor("self"), c.dims("dims")); }},
    {"flipud", [](const Call& c) -> Result { return flip(c.tensor("self"), 0); }},
    {"fliplr", [](const Call& c) -> Result { return flip(c.tensor("self"), 1); }},
    {"roll",
     [](const Call& c) -> Result {
       return roll(c.tensor("self"), c.shape("shifts"), c.dims("dims", {}));
     }},
    {"repeat",
     [](const Call& c) -> Result { return repeat(c.tensor("self"), c.shape("repeats")); }},
    {"tile", [](const Call& c) -> Result { return tile(c.tensor("self"), c.shape("dims")); }},
    {"repeat_interleave.Tensor repeat_interleave.self_Tensor repeat_interleave.self_int",
     RepeatInterleave},
    {"broadcast_tensors",
     [](const Call& c) -> Result { return broadcast_tensors(c.tensors("tensors")); },
     Aliasing::kView},
    {"meshgrid meshgrid.indexing",
     [](const Call& c) -> Result {
       return meshgrid(c.tensors("tensors"), c.string("indexing", "ij"));
     },
     Aliasing::kView},
    {"constant_pad_nd", ConstantPad},
    {"resize resize_as", Resize},
    {"diff", Diff},
    {"select_scatter",
     [](const Call& c) -> Result {
       return select_scatter(c.tensor("self"), c.tensor("src"), c.integer("dim"), c.size("index"));
     }},
    {"diagonal_scatter",
     [](const Call& c) -> Result {
       return diagonal_scatter(c.tensor("self"), c.tensor("src"), c.integer("offset", 0),
                               c.integer("dim1", 0), c.integer("dim2", 1));
     }},
    {"diag_embed",
     [](const Call& c) -> Result {
       return diag_embed(c.tensor("self"), c.integer("offset", 0), c.integer("dim1", -2),
                         c.integer("dim2", -1));
     }},
    {"diag", Diag},
    {"diagflat",
     [](const Call& c) -> Result {
       return diag_embed(flatten(c.tensor("self")), c.integer("offset", 0));
     }},
    {"trace", [](const Call& c) -> Result { return sum(diagonal(c.tensor("self"))); }},
    {"tril", [](const Call& c) -> Result { return tril(c.tensor("self"), c.size("diagonal", 0)); }},
    {"triu", [](const Call& c) -> Result { return triu(c.tensor("self"), c.size("diagonal", 0)); }},
};

}  // namespace
}  // namespace isotrace::aten
