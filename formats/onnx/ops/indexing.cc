// Operators that read or write at positions that another tensor gives.
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

Result Gather(const Call& c) {
  const Tensor &x = c[0], &indices = c[1];
  const int64_t axis = WrapDim(c.integer("axis", 0), x.dim());
  if (const std::optional<Dims> known = c.known().FindIntegers(indices);
      known && indices.dim() == 0)
    return select(x, axis, known->front());
  const Tensor rows =
      index_select(x, axis, ReshapeTo(Wrapped(c, indices, x.size(axis)), {indices.numel()}));
  return ReshapeTo(rows, Splice(x.shape(), axis, axis + 1, indices.shape()));
}

// The row that each list of coordinates means, once the first `depth` dimensions of `x` are one.
// The first `batch` of those go by position.
Tensor Rows(const Call& c, const Tensor& x, const Tensor& coordinates, int64_t batch,
            int64_t depth) {
  const Shape shape(coordinates.shape().begin(), coordinates.shape().end() - 1);
  Tensor rows = zeros(shape, DType::kInt64);
  for (int64_t dim = 0; dim < depth; ++dim) {
    const Tensor place = dim < batch
                             ? PositionsAlong(rows, dim)
                             : Wrapped(c, select(coordinates, -1, dim - batch), x.size(dim));
    // Out of range, it must not land in another row.
    rows = where(rows >= 0 && place >= 0 && place < x.size(dim), rows * x.size(dim) + place, -1);
  }
  return reshape(rows, {rows.numel()});
}

// [rows, the rest].
Tensor AsRows(const Tensor& x, int64_t depth) {
  if (depth > x.dim()) Fail("there are more coordinates than dimensions");
  const auto middle = x.shape().begin() + depth;
  return reshape(
      x, {NumElements({x.shape().begin(), middle}), NumElements({middle, x.shape().end()})});
}

Result GatherND(const Call& c) {
  const Tensor &x = c[0], &indices = WithLeastRank(c[1], 1);
  const int64_t batch = c.integer("batch_dims", 0);
  if (batch < 0 || batch >= indices.dim()) Fail("batch_dims is ", batch);
  const int64_t depth = batch + indices.size(-1).value();
  const Tensor table = AsRows(x, depth);
  return reshape(index_select(table, 0, Rows(c, x, indices, batch, depth)),
                 Splice(x.shape(), 0, depth, {indices.shape().begin(), indices.shape().end() - 1}));
}

Tensor Scatter(const Call& c, const Tensor& x, int64_t dim, const Tensor& index,
               const Tensor& updates) {
  const std::string_view how = c.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (how == "none") return scatter(x, dim, index, updates);
  if (how == "add") return scatter_add(x, dim, index, updates);
  if (how == "mean") {
    const Tensor wide = IsFloating(x.dtype()) ? Widen(x, x.dtype()) : to(x, DType::kInt64);
    const Tensor total = scatter_add(wide, dim, index, to(updates, wide.dtype())),
                 count = scatter_add(ones_like(wide), dim, index, 1);
    return to(IsFloating(x.dtype()) ? total / count : div(total, count, "floor"), x.dtype());
  }
  return scatter_reduce(x, dim, index, updates,
                        how == "mul"   ? "prod"
                        : how == "max" ? "amax"
                                       : "amin");
}

Result ScatterND(const Call& c) {
  const int64_t depth = WithLeastRank(c[1], 1).size(-1).value();
  const Tensor table = AsRows(c[0], depth), rows = Rows(c, c[0], c[1], 0, depth);
  const Tensor updates = reshape(c[2], {rows.size(0), table.size(1)});
  const std::string_view how = c.string("reduction", "none");
  return reshape(how == "none" ? index_copy(table, 0, rows, updates)
                 : how == "add"
                     ? index_add(table, 0, rows, updates)
                     : Scatter(c, table, 0, expand(unsqueeze(rows, 1), updates.shape()), updates),
                 c[0].shape());
}

Result TensorScatter(const Call& c) {
  const Tensor &cache = c[0], &update = c[1];
  const int64_t axis = WrapDim(c.integer("axis", -2), cache.dim());
  Tensor places = PositionsAlong(update, axis);
  if (c.has_input(2)) places += reshape(c[2], Splice(Shape(cache.dim(), 1), 0, 1, {cache.size(0)}));
  if (c.choice("mode", {"linear", "circular"}) == "circular") places = places % cache.size(axis);
  return scatter(cache, axis, expand(places, update.shape()), update);
}

Result ReverseSequence(const Call& c) {
  const Tensor& x = c[0];
  const int64_t time = c.integer("time_axis", 0),
                batch = WrapDim(c.integer("batch_axis", 1), x.dim());
  const Tensor places = PositionsAlong(x, time), lengths = ForChannels(c[1], x.dim() - batch + 1);
  return gather(x, time, expand(where(places < lengths, lengths - 1 - places, places), x.shape()));
}

const Family kIndexing = {
    {"Compress",
     [](const Call& c) -> Result {
       return index_select(c.has("axis") ? c[0] : reshape(c[0], {-1}), c.integer("axis", 0),
                           select(nonzero(WithRank(c[1], 1)), 1, 0));
     }},
    {"Gather", Gather},
    {"GatherElements",
     [](const Call& c) -> Result {
       const int64_t axis = c.integer("axis", 0);
       return gather(c[0], axis, Wrapped(c, c[1], c[0].size(axis)));
     }},
    {"GatherND", GatherND},
    {"NonZero", [](const Call& c) -> Result { return transpose(nonzero(c[0]), 0, 1); }},
    {"ReverseSequence", ReverseSequence},
    {"Scatter ScatterElements",
     [](const Call& c) -> Result {
       const int64_t axis = c.integer("axis", 0);
       return Scatter(c, c[0], axis, Wrapped(c, c[1], c[0].size(axis)), c[2]);
     }},
    {"ScatterND", ScatterND},
    {"TensorScatter", TensorScatter},
};

}  // namespace
}  // namespace isotrace::onnx
