#include "isotrace/tracer/ops/slicing.h"

#include <algorithm>
#include <numeric>

#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::ReshapeTo;
using internal::Splice;
using internal::ToList;

// Counts a negative position from the end, even one that depends on data.
SymInt WrapPosition(const SymInt& position, const SymInt& size) {
  // This guards the sign, if there is an example to take it from.
  SymInt clamped = SliceBounds(size, position, {}, 1).start;
  if (IsKnown(position >= 0)) return position;
  if (IsKnown(position < 0)) return position + size;
  if (!Expect(position >= -size) || !Expect(position <= size))
    Fail("position ", position, " does not lie within size ", size);
  return clamped;
}

// The start of `length` elements, which must lie within the dimension.
SymInt StartOfPart(const SymInt& given, const SymInt& length, const SymInt& size) {
  SymInt start = WrapPosition(given, size);
  if (!Expect(start >= 0) || !Expect(length >= 0) || !Expect(start + length <= size)) {
    Fail(length, " elements from position ", given, " do not lie within size ", size);
  }
  return start;
}

// The slice's own size would be a clamped expression, so a reshape states the simple one.
Tensor Part(const Tensor& x, int64_t dim, const SymInt& given, const SymInt& length,
            const Shape& sizes) {
  dim = WrapDim(dim, x.dim());
  const SymInt start = StartOfPart(given, length, x.size(dim));
  return ReshapeTo(slice(x, dim, start, start + length), Splice(x.shape(), dim, dim + 1, sizes));
}

Tensor Narrow(const Tensor& x, int64_t dim, const SymInt& start, const SymInt& length) {
  return Part(x, dim, start, length, {length});
}

Tensor Select(const Tensor& x, int64_t dim, const SymInt& index) {
  return Part(x, dim, index, 1, {});
}

Tensor SelectScatter(const Tensor& x, const Tensor& source, int64_t dim, const SymInt& index) {
  const SymInt start = StartOfPart(index, 1, x.size(dim));
  return slice_scatter(x, unsqueeze(source, WrapDim(dim, x.dim())), dim, start, start + 1);
}

Tensors SplitWithSizes(const Tensor& x, const Shape& sizes, int64_t dim) {
  ExpectEqual(std::accumulate(sizes.begin(), sizes.end(), SymInt()), x.size(dim),
              "the sum of the parts and the size");
  Tensors parts;
  SymInt start;
  for (const SymInt& size : sizes) {
    parts.push_back(narrow(x, dim, start, size));
    start += size;
  }
  return parts;
}

// More results than this are a mistake, which must not exhaust the memory.
int64_t PartCount(const SymInt& count) {
  limits::kPieces.Check(count.value());
  return count.value();
}

// `count` parts of `size`, of which the last takes what is left.
Tensors EvenParts(const Tensor& x, const SymInt& size, const SymInt& count, int64_t dim) {
  Shape sizes(PartCount(count), size);
  sizes.back() = x.size(dim) - size * (sizes.size() - 1);
  return SplitWithSizes(x, sizes, dim);
}

Tensors Split(const Tensor& x, const SymInt& size, int64_t dim) {
  if (size.Is(0) && x.size(dim).Is(0)) return {x};
  if (!Expect(size >= 1)) Fail("the size of a part must be positive, not ", size);
  return EvenParts(x, size, sym_max((x.size(dim) - 1) / size + 1, 1), dim);
}

Tensors Chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  if (chunks < 1) Fail("the number of chunks must be positive, not ", chunks);
  const SymInt total = x.size(dim);
  if (IsKnown(total % chunks == 0)) return EvenParts(x, total / chunks, chunks, dim);
  const SymInt size = (total + chunks - 1) / chunks;
  // Some totals, such as 4 for 3 chunks, need fewer parts. A total of 0 gives them all.
  const bool all = Expect(total - size * (chunks - 1) >= sym_min(total, 1));
  return all ? EvenParts(x, size, chunks, dim) : Split(x, size, dim);
}

Tensors Unbind(const Tensor& x, int64_t dim) {
  Tensors parts(PartCount(x.size(dim)));
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, dim, i);
  return parts;
}

// The offset of each element of a strided layout, as a vector.
Tensor Offsets(const Shape& sizes, const Shape& strides, const SymInt& start) {
  Tensor offsets = full({}, start);
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    offsets = unsqueeze(offsets, -1) + arange(sizes[dim]) * strides[dim];
  return flatten(offsets);
}

Tensor Unfold(const Tensor& given, int64_t dim, const SymInt& size, int64_t step) {
  const Tensor x = AtLeastVector(given);
  dim = WrapDim(dim, x.dim());
  if (step < 1) Fail("the step must be positive, not ", step);
  if (!Expect(size >= 0) || !Expect(size <= x.size(dim))) {
    Fail("a window of ", size, " does not fit size ", x.size(dim));
  }
  if (given.dim() == 0) return narrow(x, 0, 0, size);
  const Shape windows = {(x.size(dim) - size) / step + 1, size};
  const Tensor elements = size.Is(step) ? narrow(x, dim, 0, NumElements(windows))
                                        : index_select(x, dim, Offsets(windows, {step, 1}, 0));
  return movedim(reshape(elements, Splice(x.shape(), dim, dim + 1, windows)), dim + 1, -1);
}

// Offsets that lie within `x`. Where symbols leave that open, it is the kernel that checks.
Tensor OffsetsIn(const Tensor& x, const Shape& sizes, const Shape& strides, const SymInt& start) {
  if (sizes.size() != strides.size()) Fail("it needs one stride for each size");
  ExpectValidShape(sizes);
  SymInt last = start;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (!Expect(strides[dim] >= 0)) Fail("the strides ", strides, " must not be negative");
    last += (sizes[dim] - 1) * strides[dim];
  }
  if (IsKnown(NumElements(sizes) > 0) && (IsKnown(start < 0) || IsKnown(last >= x.numel()))) {
    Fail("offsets from ", start, " to ", last, " do not lie within ", x.numel(), " elements");
  }
  return Offsets(sizes, strides, start);
}

Tensor AsStrided(const Tensor& x, const Shape& sizes, const Shape& strides, const SymInt& start) {
  return reshape(index_select(flatten(x), 0, OffsetsIn(x, sizes, strides, start)), sizes);
}

Tensor AsStridedScatter(const Tensor& x, const Tensor& source, const Shape& sizes,
                        const Shape& strides, const SymInt& start) {
  ExpectEqual(sizes, source.shape(), "the shapes of the part and the source");
  const Tensor offsets = OffsetsIn(x, sizes, strides, start);
  return reshape(index_copy(flatten(x), 0, offsets, flatten(to(source, x.dtype()))), x.shape());
}

Tensor Diff(Tensor x, int64_t n, int64_t dim) {
  if (n < 0) Fail("n must not be negative");
  limits::kPieces.Check(std::min(n, x.size(dim).range().max));
  for (; n > 0 && !x.size(dim).Is(0); --n) {
    const Tensor earlier = slice(x, dim, {}, -1),
                 later = ReshapeTo(slice(x, dim, 1), earlier.shape());
    x = x.dtype() == DType::kBool ? later != earlier : later - earlier;
  }
  return x;
}

ISOTRACE_EARLY const CompositeOp
    kNarrow("narrow(Tensor self, int dim, SymInt start, SymInt length)", Narrow);
ISOTRACE_EARLY const CompositeOp kSelect("select(Tensor self, int dim, SymInt index)", Select);
ISOTRACE_EARLY const CompositeOp
    kSelectScatter("select_scatter(Tensor self, Tensor src, int dim, SymInt index)", SelectScatter);
ISOTRACE_EARLY const CompositeOp kSplitWithSizes(
    "split_with_sizes(Tensor self, SymInt[] split_sizes, int dim) -> Tensor[]", SplitWithSizes);
ISOTRACE_EARLY const CompositeOp
    kSplit("split(Tensor self, SymInt split_size, int dim) -> Tensor[]", Split);
ISOTRACE_EARLY const CompositeOp kChunk("chunk(Tensor self, int chunks, int dim) -> Tensor[]",
                                        Chunk);
ISOTRACE_EARLY const CompositeOp kUnbind("unbind(Tensor self, int dim) -> Tensor[]", Unbind);
ISOTRACE_EARLY const CompositeOp
    kUnfold("unfold(Tensor self, int dimension, SymInt size, int step)", Unfold);
ISOTRACE_EARLY const CompositeOp kAsStrided(
    "as_strided(Tensor self, SymInt[] size, SymInt[] stride, SymInt storage_offset)", AsStrided);
ISOTRACE_EARLY const CompositeOp kAsStridedScatter(
    "as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt "
    "storage_offset)",
    AsStridedScatter);
ISOTRACE_EARLY const CompositeOp kDiff("diff(Tensor self, int n, int dim)", Diff);

}  // namespace

Tensor slice(const Operand& x, int64_t dim, std::optional<SymInt> start, std::optional<SymInt> end,
             int64_t step) {
  return Apply(prim::slice, x, dim, start, end, step);
}

Tensor slice_scatter(const Operand& x, const Operand& source, int64_t dim,
                     std::optional<SymInt> start, std::optional<SymInt> end, int64_t step) {
  return Apply(prim::slice_scatter, x, to(source, x.dtype()), dim, start, end, step);
}

Tensor narrow(const Operand& x, int64_t dim, const SymInt& start, const SymInt& length) {
  return Apply(kNarrow, x, dim, start, length);
}
Tensor select(const Operand& x, int64_t dim, const SymInt& index) {
  return Apply(kSelect, x, dim, index);
}

std::vector<Tensor> split_with_sizes(const Operand& x, const Shape& sizes, int64_t dim) {
  return ToList(ApplyAll(kSplitWithSizes, x, sizes, dim));
}

std::vector<Tensor> chunk(const Operand& x, int64_t chunks, int64_t dim) {
  return ToList(ApplyAll(kChunk, x, chunks, dim));
}

std::vector<Tensor> split(const Operand& x, const SymInt& split_size, int64_t dim) {
  return ToList(ApplyAll(kSplit, x, split_size, dim));
}

std::vector<Tensor> unbind(const Operand& x, int64_t dim) {
  return ToList(ApplyAll(kUnbind, x, dim));
}

Tensor select_scatter(const Operand& x, const Operand& source, int64_t dim, const SymInt& index) {
  return Apply(kSelectScatter, x, source, dim, index);
}
Tensor unfold(const Operand& x, int64_t dim, const SymInt& size, int64_t step) {
  return Apply(kUnfold, x, dim, size, step);
}
Tensor as_strided(const Operand& x, const Shape& size, const Shape& stride,
                  const SymInt& storage_offset) {
  return Apply(kAsStrided, x, size, stride, storage_offset);
}
Tensor as_strided_scatter(const Operand& x, const Operand& source, const Shape& size,
                          const Shape& stride, const SymInt& storage_offset) {
  return Apply(kAsStridedScatter, x, source, size, stride, storage_offset);
}
Tensor diff(const Operand& x, int64_t n, int64_t dim) { return Apply(kDiff, x, n, dim); }

}  // namespace isotrace
