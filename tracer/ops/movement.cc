#include "isotrace/tracer/ops/movement.h"

#include <numeric>

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

// `shape` with its dimensions in [first, last) replaced by `sizes`.
Shape Splice(Shape shape, int64_t first, int64_t last, const Shape& sizes) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last), sizes.begin(),
               sizes.end());
  return shape;
}

// The column less the row, for each element of the last two dimensions.
Tensor Diagonals(const Tensor& x) {
  if (x.dim() < 2) Fail("it needs at least 2 dimensions");
  return arange(x.size(-1)) - unsqueeze(arange(x.size(-2)), 1);
}

ISOTRACE_EARLY const CompositeOp kView("view(Tensor self, SymInt[] size)",
                                       [](const Tensor& x, const Shape& shape) {
                                         return reshape(x, shape);
                                       });

ISOTRACE_EARLY const CompositeOp kFlatten(
    "flatten(Tensor self, int start_dim, int end_dim)",
    [](const Tensor& x, int64_t start, int64_t end) {
      const Shape shape = x.dim() == 0 ? Shape{1} : x.shape();
      const int64_t first = WrapDim(start, std::ssize(shape)),
                    last = WrapDim(end, std::ssize(shape)) + 1;
      if (first >= last) Fail("start_dim comes after end_dim");
      return reshape(x, Splice(shape, first, last,
                               {NumElements({shape.begin() + first, shape.begin() + last})}));
    });

ISOTRACE_EARLY const CompositeOp kUnflatten(
    "unflatten(Tensor self, int dim, SymInt[] sizes)",
    [](const Tensor& x, int64_t dim, const Shape& sizes) {
      dim = WrapDim(dim, x.dim());
      // Resolves a -1 against this dimension alone, which works for an empty batch too.
      const Type flat(x.dtype(), {x.size(dim)});
      OperandTypes operands;
      operands.push_back(flat);
      return reshape(
          x, Splice(x.shape(), dim, dim + 1, prim::reshape.Infer(operands, {sizes})[0].shape()));
    });

ISOTRACE_EARLY const CompositeOp kSqueeze("squeeze(Tensor self, int dim)", [](const Tensor& x,
                                                                              int64_t dim) {
  dim = WrapDim(dim, std::max<int64_t>(x.dim(), 1));
  return x.dim() > 0 && x.size(dim) == 1 ? reshape(x, Splice(x.shape(), dim, dim + 1, {})) : x;
});

ISOTRACE_EARLY const CompositeOp kUnsqueeze("unsqueeze(Tensor self, int dim)",
                                            [](const Tensor& x, int64_t dim) {
                                              dim = WrapDim(dim, x.dim() + 1);
                                              return reshape(x, Splice(x.shape(), dim, dim, {1}));
                                            });

ISOTRACE_EARLY const CompositeOp kTranspose("transpose(Tensor self, int dim0, int dim1)",
                                            [](const Tensor& x, int64_t dim0, int64_t dim1) {
                                              Dims order(x.dim());
                                              std::iota(order.begin(), order.end(), 0);
                                              std::swap(order[WrapDim(dim0, x.dim())],
                                                        order[WrapDim(dim1, x.dim())]);
                                              return permute(x, order);
                                            });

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

// The slice's own size would be a clamped expression, so a reshape states the simple one.
Tensor Part(const Tensor& x, int64_t dim, const SymInt& given, const SymInt& length,
            const Shape& sizes) {
  dim = WrapDim(dim, x.dim());
  const SymInt start = WrapPosition(given, x.size(dim));
  if (!Expect(start >= 0) || !Expect(length >= 0) || !Expect(start + length <= x.size(dim))) {
    Fail(length, " elements from position ", given, " do not lie within size ", x.size(dim));
  }
  const Tensor part = slice(x, dim, start, start + length);
  const Shape shape = Splice(x.shape(), dim, dim + 1, sizes);
  return SameShape(part.shape(), shape) ? part : reshape(part, shape);
}

ISOTRACE_EARLY const CompositeOp
    kNarrow("narrow(Tensor self, int dim, SymInt start, SymInt length)",
            [](const Tensor& x, int64_t dim, const SymInt& start, const SymInt& length) {
              return Part(x, dim, start, length, {length});
            });

ISOTRACE_EARLY const CompositeOp kSelect("select(Tensor self, int dim, SymInt index)",
                                         [](const Tensor& x, int64_t dim, const SymInt& index) {
                                           return Part(x, dim, index, 1, {});
                                         });

ISOTRACE_EARLY const CompositeOp
    kSplitWithSizes("split_with_sizes(Tensor self, SymInt[] split_sizes, int dim) -> Tensor[]",
                    [](const Tensor& x, const Shape& sizes, int64_t dim) {
                      ExpectEqual(std::accumulate(sizes.begin(), sizes.end(), SymInt()),
                                  x.size(dim), "the sum of the parts and the size");
                      Tensors parts;
                      SymInt start;
                      for (const SymInt& size : sizes) {
                        parts.push_back(narrow(x, dim, start, size));
                        start += size;
                      }
                      return parts;
                    });

ISOTRACE_EARLY const CompositeOp kChunk("chunk(Tensor self, int chunks, int dim) -> Tensor[]",
                                        [](const Tensor& x, int64_t chunks, int64_t dim) {
                                          if (chunks < 1 || !Expect(x.size(dim) % chunks == 0)) {
                                            Fail("size ", x.size(dim), " does not divide into ",
                                                 chunks, " equal parts; use split_with_sizes");
                                          }
                                          return split_with_sizes(
                                              x, Shape(chunks, x.size(dim) / chunks), dim);
                                        });

ISOTRACE_EARLY const CompositeOp kStack("stack(Tensor[] tensors, int dim)",
                                        [](std::vector<Tensor> tensors, int64_t dim) {
                                          for (Tensor& tensor : tensors)
                                            tensor = unsqueeze(tensor, dim);
                                          return cat(tensors, dim);
                                        });

ISOTRACE_EARLY const CompositeOp kConstantPad(
    "constant_pad_nd(Tensor self, SymInt[] pad, Scalar value)",
    [](Tensor x, const Shape& pad, const Scalar& value) {
      if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * x.dim())
        Fail("pad needs two amounts for each padded dimension");
      for (int64_t i = 0; i < std::ssize(pad); ++i) {
        const int64_t dim = x.dim() - 1 - i / 2;
        const bool before = i % 2 == 0;
        if (pad[i].Is(0)) continue;
        if (pad[i] < 0) {
          x = narrow(x, dim, before ? -pad[i] : 0, x.size(dim) + pad[i]);
        } else {
          const Tensor border = full(Splice(x.shape(), dim, dim + 1, {pad[i]}), value, x.dtype());
          x = before ? cat({border, x}, dim) : cat({x, border}, dim);
        }
      }
      return x;
    });

// `false` is a zero that keeps any dtype.
ISOTRACE_EARLY const CompositeOp kTril("tril(Tensor self, int diagonal)",
                                       [](const Tensor& x, int64_t diagonal) {
                                         return where(Diagonals(x) <= diagonal, x, false);
                                       });

ISOTRACE_EARLY const CompositeOp kTriu("triu(Tensor self, int diagonal)",
                                       [](const Tensor& x, int64_t diagonal) {
                                         return where(Diagonals(x) >= diagonal, x, false);
                                       });

std::vector<Tensor> ToList(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

Tensor reshape(const Operand& x, const Shape& shape) { return Apply(prim::reshape, x, shape); }
Tensor view(const Operand& x, const Shape& shape) { return Apply(kView, x, shape); }
Tensor flatten(const Operand& x, int64_t start_dim, int64_t end_dim) {
  return Apply(kFlatten, x, start_dim, end_dim);
}
Tensor unflatten(const Operand& x, int64_t dim, const Shape& sizes) {
  return Apply(kUnflatten, x, dim, sizes);
}
Tensor squeeze(const Operand& x, int64_t dim) { return Apply(kSqueeze, x, dim); }
Tensor unsqueeze(const Operand& x, int64_t dim) { return Apply(kUnsqueeze, x, dim); }
Tensor permute(const Operand& x, const DimList& dims) { return Apply(prim::permute, x, dims); }
Tensor transpose(const Operand& x, int64_t dim0, int64_t dim1) {
  return Apply(kTranspose, x, dim0, dim1);
}
Tensor flip(const Operand& x, const DimList& dims) { return Apply(prim::flip, x, dims); }
Tensor expand(const Operand& x, const Shape& shape) { return Apply(prim::expand, x, shape); }

Tensor slice(const Operand& x, int64_t dim, std::optional<SymInt> start, std::optional<SymInt> end,
             int64_t step) {
  return Apply(prim::slice, x, dim, start, end, step);
}

Tensor slice_scatter(const Operand& x, const Operand& source, int64_t dim,
                     std::optional<SymInt> start, std::optional<SymInt> end, int64_t step) {
  return Apply(prim::slice_scatter, x, source, dim, start, end, step);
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

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim, std::source_location site) {
  return Apply(prim::cat, tensors, dim, site);
}
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim, std::source_location site) {
  return Apply(kStack, tensors, dim, site);
}
Tensor constant_pad_nd(const Operand& x, const Shape& pad, const Scalar& value) {
  return Apply(kConstantPad, x, pad, value);
}
Tensor tril(const Operand& x, int64_t diagonal) { return Apply(kTril, x, diagonal); }
Tensor triu(const Operand& x, int64_t diagonal) { return Apply(kTriu, x, diagonal); }

}  // namespace isotrace
