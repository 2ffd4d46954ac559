#include "isotrace/tracer/ops/sorting.h"

#include <bit>
#include <cmath>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::InRankOf;
using internal::ReshapeTo;
using internal::ResultType;
using internal::Splice;
using internal::ToPair;

Tensor Argsort(const Tensor& given, int64_t dim, bool descending) {
  const Tensor x = AtLeastVector(given);
  return InRankOf(given, Apply(prim::argtopk, x, dim, x.size(dim), descending));
}

Tensors TopK(const Tensor& x, const SymInt& k, int64_t dim, bool largest) {
  const Tensors sorted = ApplyAll(prim::partial_sort, AtLeastVector(x), dim, k, largest);
  return {InRankOf(x, sorted[0]), InRankOf(x, sorted[1])};
}

Tensors Sort(const Tensor& x, int64_t dim, bool descending) {
  return TopK(x, AtLeastVector(x).size(dim), dim, descending);
}

// Whether a value goes after an element. Written so, it holds for a value of NaN.
Tensor GoesAfter(const Tensor& value, const Tensor& element, bool right) {
  return !(right ? element > value : element >= value);
}

// A binary search, with steps enough for a row of any length up to `longest`.
Tensor Bisect(const Tensor& rows, const Tensor& values, bool right, int64_t longest) {
  const SymInt length = rows.size(-1);
  Tensor count = zeros(values.shape(), DType::kInt64);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(longest))); step > 0;
       step /= 2) {
    const Tensor next = count + step, element = gather(rows, -1, minimum(next, length) - 1);
    count = where(next <= length && GoesAfter(values, element, right), next, count);
  }
  return count;
}

Tensor SearchSorted(const Tensor& sorted, const Tensor& given, bool right) {
  if (sorted.dim() == 0) Fail("the sorted tensor needs a dimension");
  const DType dtype = ResultType({sorted, given});
  const Tensor rows = to(sorted, dtype);
  const Tensor values = to(sorted.dim() == 1 ? flatten(given) : given, dtype);
  if (values.dim() != rows.dim()) Fail("ranks differ: ", rows.dim(), " and ", values.dim());
  ExpectEqual(Splice(rows.shape(), rows.dim() - 1, rows.dim(), {values.size(-1)}), values.shape(),
              "the leading sizes");
  // A symbolic length gives no number of steps, so then every pair is compared.
  const Tensor count = rows.size(-1).is_constant()
                           ? Bisect(rows, values, right, rows.size(-1).value())
                           : sum(GoesAfter(unsqueeze(values, -1), unsqueeze(rows, -2), right), -1);
  return ReshapeTo(count, given.shape());
}

Tensor IsIn(const Tensor& elements, const Tensor& candidates) {
  const DType dtype = ResultType({elements, candidates});
  const Tensor x = to(detach(elements), dtype), all = flatten(to(detach(candidates), dtype));
  constexpr int64_t kFew = 16;
  if (IsKnown(all.size(0) <= kFew) || dtype == DType::kBool)
    return any(unsqueeze(x, -1) == all, -1);
  // NaN sorts last but compares with nothing, so the search takes it for infinity.
  const Tensor sorted = sort(all).first;
  const Tensor places =
      searchsorted(IsFloating(dtype) ? where(isnan(sorted), INFINITY, sorted) : sorted, x);
  const Tensor found = index_select(cat({sorted, zeros({1}, dtype)}), 0, flatten(places));
  return places < all.size(0) && ReshapeTo(found, x.shape()) == x;
}

// The one element of each row at `positions`, and those.
Tensors Picked(const Tensor& x, int64_t dim, const Tensor& positions, bool keepdim) {
  const Tensor values = gather(AtLeastVector(x), dim, positions);
  if (keepdim && x.dim() > 0) return {values, positions};
  return {squeeze(values, dim), squeeze(positions, dim)};
}

Tensor KthPosition(const Tensor& x, const SymInt& k, int64_t dim) {
  if (!Expect(k >= 1)) Fail("k counts from 1, and the dimension must not be empty");
  return narrow(Apply(prim::argtopk, x, dim, k, false), dim, k - 1, 1);
}

Tensors KthValue(const Tensor& x, const SymInt& k, int64_t dim, bool keepdim) {
  return Picked(x, dim, KthPosition(AtLeastVector(x), k, dim), keepdim);
}

Tensors Median(const Tensor& given, int64_t dim, bool keepdim) {
  const Tensor x = AtLeastVector(given), middle = KthPosition(x, (x.size(dim) + 1) / 2, dim);
  return Picked(given, dim, where(any(isnan(x), dim, true), argmax(x, dim, true), middle), keepdim);
}

ISOTRACE_EARLY const CompositeOp kArgsort("argsort(Tensor self, int dim, bool descending)",
                                          Argsort);
ISOTRACE_EARLY const CompositeOp kSort("sort(Tensor self, int dim, bool descending) -> Tensor[]",
                                       Sort);
ISOTRACE_EARLY const CompositeOp
    kTopK("topk(Tensor self, SymInt k, int dim, bool largest) -> Tensor[]", TopK);
ISOTRACE_EARLY const CompositeOp
    kSearchSorted("searchsorted(Tensor sorted_sequence, Tensor self, bool right)", SearchSorted);
ISOTRACE_EARLY const CompositeOp kIsIn("isin(Tensor elements, Tensor test_elements)", IsIn);
ISOTRACE_EARLY const CompositeOp
    kKthValue("kthvalue(Tensor self, SymInt k, int dim, bool keepdim) -> Tensor[]", KthValue);
ISOTRACE_EARLY const CompositeOp kMedian("median(Tensor self, int dim, bool keepdim) -> Tensor[]",
                                         Median);

}  // namespace

std::pair<Tensor, Tensor> sort(const Operand& x, int64_t dim, bool descending) {
  return ToPair(ApplyAll(kSort, x, dim, descending));
}
std::pair<Tensor, Tensor> topk(const Operand& x, const SymInt& k, int64_t dim, bool largest) {
  return ToPair(ApplyAll(kTopK, x, k, dim, largest));
}
Tensor argsort(const Operand& x, int64_t dim, bool descending) {
  return Apply(kArgsort, x, dim, descending);
}
Tensor searchsorted(const Operand& sorted, const Operand& values, bool right) {
  return Apply(kSearchSorted, sorted, values, right);
}
Tensor isin(const Operand& elements, const Operand& candidates) {
  return Apply(kIsIn, elements, candidates);
}
std::pair<Tensor, Tensor> kthvalue(const Operand& x, const SymInt& k, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kKthValue, x, k, dim, keepdim));
}
std::pair<Tensor, Tensor> median(const Operand& x, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kMedian, x, dim, keepdim));
}

}  // namespace isotrace
