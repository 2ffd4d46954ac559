#include "isotrace/tracer/ops/indexing.h"

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

ISOTRACE_EARLY const CompositeOp kEmbedding("embedding(Tensor weight, Tensor indices)",
                                            [](const Tensor& weight, const Tensor& indices) {
                                              if (weight.dim() != 2)
                                                Fail("the weight must have 2 dimensions");
                                              Shape shape = indices.shape();
                                              shape.push_back(weight.size(1));
                                              return reshape(
                                                  index_select(weight, 0, flatten(indices)), shape);
                                            });

// Scattering, unlike comparing, refuses a class out of range.
ISOTRACE_EARLY const CompositeOp kOneHot("one_hot(Tensor self, SymInt num_classes)",
                                         [](const Tensor& indices, const SymInt& classes) {
                                           Shape shape = indices.shape();
                                           shape.push_back(classes);
                                           const Tensor index = unsqueeze(indices, -1);
                                           return scatter_add(zeros(shape, DType::kInt64), -1,
                                                              index,
                                                              ones(index.shape(), DType::kInt64));
                                         });

ISOTRACE_EARLY const CompositeOp kNonzero("nonzero(Tensor self)",
                                          [](const Tensor& x) {
                                            return nonzero_static(
                                                x,
                                                item(count_nonzero(x), {0, x.numel().range().max}));
                                          },
                                          {.always_opens = true});

ISOTRACE_EARLY const CompositeOp
    kMaskedSelect("masked_select(Tensor self, Tensor mask)",
                  [](const Tensor& x, const Tensor& mask) {
                    if (mask.dtype() != DType::kBool) Fail("the mask must be bool");
                    const Shape shape = BroadcastShapes(x.shape(), mask.shape());
                    const auto flat = [&](const Tensor& t) {
                      return flatten(SameShape(t.shape(), shape) ? t : expand(t, shape));
                    };
                    const Tensor positions = flatten(nonzero(flat(mask)));
                    return index_select(flat(x), 0, positions);
                  },
                  {.always_opens = true});

Attr Bound(int64_t value) {
  return value <= -Range::kInfinity || value >= Range::kInfinity ? Attr() : Attr(value);
}

}  // namespace

Tensor index_select(const Operand& x, int64_t dim, const Operand& index) {
  return Apply(prim::index_select, x, dim, index);
}
Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return Apply(prim::index_add, x, dim, index, source);
}
Tensor gather(const Operand& x, int64_t dim, const Operand& index) {
  return Apply(prim::gather, x, dim, index);
}
Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return Apply(prim::scatter_add, x, dim, index, source);
}
Tensor embedding(const Operand& weight, const Operand& indices) {
  return Apply(kEmbedding, weight, indices);
}
Tensor one_hot(const Operand& indices, const SymInt& num_classes) {
  return Apply(kOneHot, indices, num_classes);
}

SymInt item(const Operand& x, Range range) {
  return Apply(prim::item, x, Bound(range.min), Bound(range.max)).type().number().integer();
}

Tensor nonzero(const Operand& x) { return Apply(kNonzero, x); }
Tensor nonzero_static(const Operand& x, const SymInt& size) {
  return Apply(prim::nonzero_static, x, size);
}
Tensor masked_select(const Operand& x, const Operand& mask) {
  return Apply(kMaskedSelect, x, mask);
}

}  // namespace isotrace
