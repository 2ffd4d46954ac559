#include "isotrace/tracer/ops/grouping.h"

#include <cmath>
#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::ToTriple;

Tensor Histc(const Tensor& given, int64_t bins, double min, double max) {
  if (bins < 1) Fail("the number of bins must be positive, not ", bins);
  if (!std::isfinite(max - min) || min > max) Fail("[", min, ", ", max, "] is not a finite range");
  const DType dtype = internal::FloatingType({given});
  const Tensor x = internal::Widen(flatten(detach(given)), dtype);
  Tensor low = full({}, min, x.dtype()), high = full({}, max, x.dtype());
  if (min == max && Expect(x.numel() >= 1)) {
    const Tensor least = amin(x), greatest = amax(x), margin = to(least == greatest, x.dtype());
    low = least - margin;
    high = greatest + margin;
  }
  const Tensor inside = x >= low && x <= high;
  const Tensor bin = to(where(inside, (x - low) * bins / (high - low), 0), DType::kInt64);
  const Tensor counts =
      index_add(zeros({bins}, DType::kInt64), 0, minimum(bin, bins - 1), to(inside, DType::kInt64));
  return to(counts, given.dtype());
}

Tensor Bincount(const Tensor& x, const Tensor& weights, const SymInt& minlength) {
  if (!IsInteger(x.dtype()) || x.dim() != 1) Fail("it needs a vector of integers");
  ExpectValidShape({minlength});
  const Tensor values = to(x, DType::kInt64);
  // An empty vector has no extremes.
  const Tensor some = IsKnown(x.size(0) > 0) ? values : cat({values, full({1}, 0)});
  const Tensor greatest =
      internal::Checked(amax(some), amin(some) >= 0, "bincount cannot count a negative value");
  const SymInt length = item(maximum(greatest + sym_min(x.size(0), 1), minlength), {});
  const Tensor terms =
      !weights.defined()
          ? ones_like(values)
          : to(weights, weights.dtype() == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64);
  return index_add(zeros({length}, terms.dtype()), 0, values, terms);
}

// Each group is read as a size, so that the work is that of the rows alone.
Tensor GroupedMm(const Tensor& x, const Tensor& matrices, const Tensor& ends) {
  if (x.dim() != 2 || matrices.dim() != 3 || ends.dim() != 1) Fail("it needs ranks of 2, 3 and 1");
  ExpectEqual(matrices.size(0), ends.size(0), "the numbers of matrices and of groups");
  Shape bounds = {0};
  for (const Tensor& end : unbind(ends)) bounds.push_back(item(end, {}));
  std::vector<Tensor> parts;
  for (int64_t group = 0; group + 1 < std::ssize(bounds); ++group) {
    const Tensor rows = narrow(x, 0, bounds[group], bounds[group + 1] - bounds[group]);
    parts.push_back(matmul(rows, select(matrices, 0, group)));
  }
  parts.push_back(zeros({x.size(0) - bounds.back(), matrices.size(2)}, x.dtype()));
  return cat(parts);
}

Tensors UniqueConsecutive(const Tensor& x) {
  const Tensor flat = flatten(x);
  const Tensor starts = flat != roll(flat, {1}) || arange(flat.size(0)) == 0;
  const Tensor values = masked_select(flat, starts), runs = cumsum(starts, 0) - 1;
  return {values, reshape(runs, x.shape()),
          index_add(zeros(values.shape(), DType::kInt64), 0, runs, ones_like(runs))};
}

Tensors Unique(const Tensor& x) {
  const auto [sorted, positions] = sort(flatten(x));
  Tensors results = UniqueConsecutive(sorted);
  results[1] = reshape(index_copy(results[1], 0, positions, results[1]), x.shape());
  return results;
}

// Stable sorts by each column, from the last to the first, put the rows in order.
Tensors UniqueSlices(const Tensor& x, int64_t dim, bool consecutive) {
  const Tensor rows = flatten(unsqueeze(movedim(detach(x), dim, 0), -1), 1);
  const auto by_column = [](const Tensor& order, const Tensor& column) {
    return std::pair(index_select(order, 0, argsort(index_select(column, 0, order))),
                     std::vector<Tensor>());
  };
  const Tensor places = arange(rows.size(0));
  // With no rows there is nothing to sort, however many columns there are.
  const Tensor columns = slice(transpose(rows, 0, 1), 0, 0, rows.numel());
  const Tensor order =
      consecutive ? places : Scan(by_column, places, columns, {.reverse = true}).first;
  const Tensor sorted = index_select(rows, 0, order);
  const Tensor starts = any(sorted != roll(sorted, {1}, 0), 1) || places == 0;
  const Tensor firsts = masked_select(order, starts), runs = cumsum(starts, 0) - 1;
  return {index_select(x, dim, firsts), index_copy(runs, 0, order, runs),
          index_add(zeros_like(firsts), 0, runs, ones_like(runs))};
}

ISOTRACE_EARLY const CompositeOp kHistc("histc(Tensor self, int bins, float min, float max)",
                                        Histc);
ISOTRACE_EARLY const CompositeOp kBincount(
    "bincount(Tensor self, Tensor? weights, SymInt minlength)", Bincount, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kGroupedMm("grouped_mm(Tensor self, Tensor mat2, Tensor offs)",
                                            GroupedMm, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kUnique("unique(Tensor self) -> Tensor[]", Unique,
                                         {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kUniqueConsecutive("unique_consecutive(Tensor self) -> Tensor[]",
                                                    UniqueConsecutive, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp
    kUniqueSlices("iso::unique_dim(Tensor self, int dim, bool consecutive) -> Tensor[]",
                  UniqueSlices, {.always_opens = true});

}  // namespace

std::tuple<Tensor, Tensor, Tensor> unique_dim(const Operand& x, int64_t dim, bool consecutive) {
  return ToTriple(ApplyAll(kUniqueSlices, x, dim, consecutive));
}
Tensor histc(const Operand& x, int64_t bins, double min, double max) {
  return Apply(kHistc, x, bins, min, max);
}
Tensor bincount(const Operand& x, const Operand& weights, const SymInt& minlength) {
  return Apply(kBincount, x, weights, minlength);
}
Tensor grouped_mm(const Operand& x, const Operand& matrices, const Operand& ends) {
  return Apply(kGroupedMm, x, matrices, ends);
}
std::tuple<Tensor, Tensor, Tensor> unique(const Operand& x) {
  return ToTriple(ApplyAll(kUnique, x));
}
std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Operand& x) {
  return ToTriple(ApplyAll(kUniqueConsecutive, x));
}

}  // namespace isotrace
