// The derivatives of the primitives that are not pointwise. Nearly all are linear or bilinear, so
// forward mode is the op itself, and only the transposes need writing.
#include <functional>
#include <initializer_list>
#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

Tensors Linear(const JvpCall& c) {
  Tensors tangents = c.tangents;
  for (size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i].defined()) tangents[i] = zeros_like(c.input(i));
  }
  return Dispatch(c.call.With(std::move(tangents)));
}

// For an op whose second operand only says which elements of the others to take.
Tensors LinearAtPlaces(const JvpCall& c) {
  Tensors tangents = c.tangents;
  tangents[1] = Tensor();
  if (!AnyDefined(tangents)) return {Tensor()};
  tangents[1] = c.input(1);
  return Linear({c, tangents});
}

Tensors Bilinear(const JvpCall& c) {
  Tensor total;
  for (size_t i = 0; i < 2; ++i) {
    if (!c.tangents[i].defined()) continue;
    Tensors inputs = c.call.inputs;
    inputs[i] = c.tangents[i];
    total = Accumulate(total, Dispatch(c.call.With(std::move(inputs)))[0]);
  }
  return {total};
}

// Another op of the same family, with the call's attributes of the same names. An op that cannot
// infer its result's shape has one more, which is the shape of `like`.
Tensor Sibling(const Op& op, Tensors inputs, const FinishedCall& c, const Tensor& like = {}) {
  Attrs attrs;
  for (const Param& param : op.params()) {
    if (param.is_operand()) continue;
    attrs.push_back(c.call.op.FindAttr(param.name) ? c.attr(param.name) : Attr(like.shape()));
  }
  return Dispatch({op, std::move(inputs), std::move(attrs)})[0];
}

// A tensor like the result of a reduction, shaped to broadcast against its input.
Tensor Unreduce(const FinishedCall& c, const Tensor& reduced) {
  Shape shape = c.input(0).shape();
  if (reduced.dim() == 0) return reduced;
  for (const int64_t dim : ReducedDims(c.attr("dim").dims(), std::ssize(shape))) shape[dim] = 1;
  return ReshapeTo(reduced, shape);
}

// The elements that tie for an extremum share its derivative equally.
Tensor Shares(const FinishedCall& c) {
  const Tensor winners = to(c.input(0) == Unreduce(c, c.result()), c.result().dtype());
  return winners / sum(winners, c.attr("dim").dims(), true);
}

Tensors ExtremumJvp(const JvpCall& c) {
  return {Sibling(prim::sum, {c.tangents[0] * Shares(c)}, c)};
}

Tensor CumsumTranspose(const VjpCall& c, size_t /*operand*/) {
  const int64_t dim = c.attr("dim").integer();
  return flip(cumsum(flip(c.cotangent(), dim), dim), dim);
}

// `x` one step further along `dim`, with zeros first.
Tensor Delayed(const Tensor& x, int64_t dim) {
  dim = WrapDim(dim, x.dim());
  const Tensor first = zeros(internal::Splice(x.shape(), dim, dim + 1, {1}), x.dtype());
  return narrow(cat({first, x}, dim), dim, 0, x.size(dim));
}

Tensors RecurrenceJvp(const JvpCall& c) {
  Tensor terms = c.tangents[1];
  if (c.tangents[0].defined()) {
    terms = Accumulate(terms, c.tangents[0] * Delayed(c.result(), c.attr("dim").integer()));
  }
  return Dispatch(c.call.With({c.input(0), terms}));
}

// The transpose is the same recurrence, run backwards.
Tensors RecurrenceVjp(const VjpCall& c) {
  const int64_t dim = c.attr("dim").integer();
  const Tensors reversed = {Delayed(flip(c.input(0), dim), dim), flip(c.cotangent(), dim)};
  const Tensor terms = flip(Dispatch(c.call.With(reversed))[0], dim);
  return ForNeeded(c, [&](size_t i) { return i == 0 ? terms * Delayed(c.result(), dim) : terms; });
}

Tensor PermuteTranspose(const VjpCall& c, size_t /*operand*/) {
  const Dims order = c.attr("dims").dims();
  Dims inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[WrapDim(order[i], std::ssize(order))] = i;
  return permute(c.cotangent(), inverse);
}

Tensor SliceScatterTranspose(const VjpCall& c, size_t operand) {
  if (operand == 1) return Sibling(prim::slice, {c.cotangent()}, c);
  return Sibling(prim::slice_scatter, {c.cotangent(), zeros_like(c.input(1))}, c);
}

Tensors CatVjp(const VjpCall& c) {
  const int64_t dim = c.attr("dim").integer();
  Shape starts = {0};
  for (const Tensor& part : c.call.inputs) starts.push_back(starts.back() + part.size(dim));
  return ForNeeded(
      c, [&](size_t i) { return narrow(c.cotangent(), dim, starts[i], c.input(i).size(dim)); });
}

Tensor MatmulTranspose(const VjpCall& c, size_t operand) {
  const Tensor &a = c.input(0), &b = c.input(1), &g = c.cotangent();
  if (operand == 0) return matmul(g, transpose(b, -1, -2));
  // One long product, rather than one for each batch and then their sum.
  if (b.dim() == 2) return matmul(transpose(AsRows(a), 0, 1), AsRows(g));
  return matmul(transpose(a, -1, -2), g);
}

// The three convolution ops are the partial derivatives of one trilinear form, in the output, the
// input and the weight. `c` gives the attributes, and `like` the shape.
Tensor ConvolutionOutput(const VjpCall& c, const Tensor& input, const Tensor& weight) {
  return Sibling(prim::convolution, {input, weight}, c);
}
Tensor ConvolutionInput(const VjpCall& c, const Tensor& output, const Tensor& weight,
                        const Tensor& like) {
  return Sibling(prim::convolution_backward_input, {output, weight}, c, like);
}
Tensor ConvolutionWeight(const VjpCall& c, const Tensor& output, const Tensor& input,
                         const Tensor& like) {
  return Sibling(prim::convolution_backward_weight, {output, input}, c, like);
}

// Gives the cotangent of one operand.
using Transpose = std::function<Tensor(const VjpCall&, size_t operand)>;

void Add(RuleTable& table, const Op& op, Tensors (*jvp)(const JvpCall&), Transpose transpose) {
  table[&op].jvp = jvp;
  table[&op].vjp = [transpose = std::move(transpose)](const VjpCall& c) {
    return ForNeeded(c, [&](size_t operand) { return transpose(c, operand); });
  };
}

using C = const VjpCall&;

void AddReductions(RuleTable& table) {
  Add(table, prim::sum, Linear,
      [](C c, size_t) { return ExpandTo(Unreduce(c, c.cotangent()), c.input(0).shape()); });
  for (const Op* op : {&prim::amax, &prim::amin}) {
    Add(table, *op, ExtremumJvp,
        [](C c, size_t) { return Shares(c) * Unreduce(c, c.cotangent()); });
  }
  Add(table, prim::cumsum, Linear, CumsumTranspose);
  const auto sorted_tangent = [](const JvpCall& c) {
    return Tensors{Sibling(prim::gather, {c.tangents[0], c.results[1]}, c), Tensor()};
  };
  Add(table, prim::partial_sort, sorted_tangent, [](C c, size_t) {
    return Sibling(prim::scatter_add, {zeros_like(c.input(0)), c.results[1], c.cotangent()}, c);
  });
  table[&prim::linear_recurrence].jvp = RecurrenceJvp;
  table[&prim::linear_recurrence].vjp = RecurrenceVjp;
  Add(table, prim::matmul, Bilinear, MatmulTranspose);
}

// Only between complex numbers and their parts do the same bytes mean the same.
void AddBitcast(RuleTable& table) {
  const auto push = [](const JvpCall& c) {
    return RealDType(c.input(0).dtype()) == RealDType(c.result().dtype()) ? Linear(c) : Tensors(1);
  };
  Add(table, prim::bitcast, push, [](C c, size_t) {
    const DType dtype = c.input(0).dtype();
    return RealDType(dtype) == RealDType(c.result().dtype())
               ? Apply(prim::bitcast, c.cotangent(), dtype)
               : Tensor();
  });
}

// The transform in the other direction. In half a spectrum, each frequency that is not its own
// mirror image stands for two.
Tensor DftTranspose(const VjpCall& c, size_t /*operand*/) {
  const SymInt& size = c.attr("size").size();
  const bool forward = c.attr("forward").boolean(), real = c.attr("real").boolean();
  const auto back = [&](const Tensor& x) { return Apply(prim::dft, x, size, !forward, real); };
  if (!real) return back(c.cotangent());
  const Tensor copies = unsqueeze(where(arange(size / 2 + 1) * 2 % size == 0, 1, 2), 1);
  return forward ? back(c.cotangent() / copies) : back(c.cotangent()) * copies;
}

void AddMovement(RuleTable& table) {
  Add(table, prim::reshape, Linear,
      [](C c, size_t) { return ReshapeTo(c.cotangent(), c.input(0).shape()); });
  // The tape sums over what was broadcast.
  Add(table, prim::expand, Linear, [](C c, size_t) { return c.cotangent(); });
  Add(table, prim::permute, Linear, PermuteTranspose);
  Add(table, prim::flip, Linear,
      [](C c, size_t) { return flip(c.cotangent(), c.attr("dims").dims()); });
  Add(table, prim::slice, Linear, [](C c, size_t) {
    return Sibling(prim::slice_scatter, {zeros_like(c.input(0)), c.cotangent()}, c);
  });
  Add(table, prim::slice_scatter, Linear, SliceScatterTranspose);
  table[&prim::cat].jvp = Linear;
  table[&prim::cat].vjp = CatVjp;
}

// Whether each element of the source of a call is in the result, and not overwritten by a later
// one.
Tensor Survivors(const FinishedCall& c, const Op& read) {
  const Tensor &index = c.input(1), &source = c.input(2);
  const Tensor order =
      ExpandTo(internal::PositionsAlong(source, c.attr("dim").integer()), source.shape());
  const Tensor last =
      Sibling(c.call.op, {zeros(c.input(0).shape(), DType::kInt64), index, order}, c);
  return Sibling(read, {last, index}, c) == order;
}

// `read` takes the elements that an index picks, `add` adds to them and `write` replaces them.
void AddIndexing(RuleTable& table, const Op& read, const Op& add, const Op& write) {
  Add(table, write, LinearAtPlaces, [&read](C c, size_t operand) {
    if (operand == 0)
      return Sibling(c.call.op, {c.cotangent(), c.input(1), zeros_like(c.input(2))}, c);
    return where(Survivors(c, read), Sibling(read, {c.cotangent(), c.input(1)}, c), 0);
  });
  Add(table, read, LinearAtPlaces, [&add](C c, size_t) {
    return Sibling(add, {zeros_like(c.input(0)), c.input(1), c.cotangent()}, c);
  });
  Add(table, add, LinearAtPlaces, [&read](C c, size_t operand) {
    return operand == 0 ? c.cotangent() : Sibling(read, {c.cotangent(), c.input(1)}, c);
  });
}

// The derivatives of a scatter_combine in each element of `self`, and in each of `src`.
class CombinedPartials {
 public:
  explicit CombinedPartials(const FinishedCall& c) : c_(c) {}

  std::pair<Tensor, Tensor> Compute() const {
    return c_.attr("reduce").string() == "prod" ? OfProduct() : OfExtremum();
  }
  // For each element of `src`, the element of `x` that it goes to.
  Tensor AtSource(const Tensor& x) const { return Sibling(prim::gather, {x, c_.input(1)}, c_); }
  Tensor Sum(const Tensor& x, const Tensor& source) const {
    return Sibling(prim::scatter_add, {x, c_.input(1), source}, c_);
  }

 private:
  Tensor Count(const Tensor& flags) const { return to(flags, c_.result().dtype()); }

  std::pair<Tensor, Tensor> OfExtremum() const {
    const Tensor own = Count(c_.input(0) == c_.result());
    const Tensor given = Count(c_.input(2) == AtSource(c_.result()));
    const Tensor ties = Sum(own, given);
    return {own / ties, given / AtSource(ties)};
  }

  // The product of the other elements, which no division can give where there are zeros. A lone
  // zero among them stays a factor, for the sake of the second derivative.
  std::pair<Tensor, Tensor> OfProduct() const {
    const Tensor &x = c_.input(0), &source = c_.input(2);
    const auto unless_zero = [](const Tensor& a) { return where(a == 0, 1, a); };
    const auto only_zero = [](const Tensor& a) { return where(a == 0, a, 0); };
    const Tensor product =
        Sibling(prim::scatter_combine, {unless_zero(x), c_.input(1), unless_zero(source)}, c_);
    const Tensor count = Sum(Count(x == 0), Count(source == 0));
    const Tensor zero = Sum(only_zero(x), only_zero(source));
    const auto others = [&](const Tensor& a, const auto& at) {
      const Tensor rest = at(count) - Count(a == 0);
      return at(product) / unless_zero(a) * where(rest == 1, at(zero) - only_zero(a), rest == 0);
    };
    return {others(x, std::identity()),
            others(source, [&](const Tensor& a) { return AtSource(a); })};
  }

  const FinishedCall& c_;
};

void AddScatterCombine(RuleTable& table) {
  table[&prim::scatter_combine].jvp = [](const JvpCall& c) {
    const CombinedPartials partials(c);
    const auto [own, given] = partials.Compute();
    const Tensors tangents = FillZeros(c.tangents, c.call.inputs);
    return Tensors{partials.Sum(tangents[0] * own, tangents[2] * given)};
  };
  table[&prim::scatter_combine].vjp = [](C c) {
    const CombinedPartials partials(c);
    const auto [own, given] = partials.Compute();
    return ForNeeded(c, [&](size_t i) {
      return i == 0 ? c.cotangent() * own : partials.AtSource(c.cotangent()) * given;
    });
  };
}

void AddConvolutions(RuleTable& table) {
  Add(table, prim::convolution, Bilinear, [](C c, size_t operand) {
    return operand == 0 ? ConvolutionInput(c, c.cotangent(), c.input(1), c.input(0))
                        : ConvolutionWeight(c, c.cotangent(), c.input(0), c.input(1));
  });
  Add(table, prim::convolution_backward_input, Bilinear, [](C c, size_t operand) {
    return operand == 0 ? ConvolutionOutput(c, c.cotangent(), c.input(1))
                        : ConvolutionWeight(c, c.input(0), c.cotangent(), c.input(1));
  });
  Add(table, prim::convolution_backward_weight, Bilinear, [](C c, size_t operand) {
    return operand == 0 ? ConvolutionOutput(c, c.input(1), c.cotangent())
                        : ConvolutionInput(c, c.input(0), c.cotangent(), c.input(1));
  });
}

// `op` at the places of the maxima of the call's last operand.
Tensor AtMaxima(const Op& op, const FinishedCall& c, const Tensor& x) {
  return Sibling(op, {x, c.call.inputs.back()}, c);
}

void AddPooling(RuleTable& table) {
  Add(table, prim::avg_pool, Linear,
      [](C c, size_t) { return Sibling(prim::avg_pool_backward, {c.cotangent()}, c, c.input(0)); });
  Add(table, prim::avg_pool_backward, Linear,
      [](C c, size_t) { return Sibling(prim::avg_pool, {c.cotangent()}, c); });

  const auto in_first = [](const Op& op) {
    return [&op](C c, size_t i) { return i == 0 ? AtMaxima(op, c, c.cotangent()) : Tensor(); };
  };
  const auto select_tangent = [](const JvpCall& c) {
    return Tensors{AtMaxima(prim::max_pool_select, c, c.tangents[0])};
  };
  Add(table, prim::max_pool, select_tangent, in_first(prim::max_pool_backward));
  Add(table, prim::max_pool_select, LinearAtPlaces, in_first(prim::max_pool_backward));
  Add(table, prim::max_pool_backward, LinearAtPlaces, in_first(prim::max_pool_select));
}

}  // namespace

void AddShapedDerivatives(RuleTable& table) {
  AddReductions(table);
  AddMovement(table);
  AddBitcast(table);
  Add(table, prim::dft, Linear, DftTranspose);
  AddIndexing(table, prim::index_select, prim::index_add, prim::index_copy);
  AddIndexing(table, prim::gather, prim::scatter_add, prim::scatter);
  AddScatterCombine(table);
  AddConvolutions(table);
  AddPooling(table);
  for (const Op* op :
       {&prim::argmax, &prim::argmin, &prim::argtopk, &prim::nonzero_static, &prim::full,
        &prim::arange, &prim::next_key, &prim::uniform, &prim::sym_size, &prim::item}) {
    table[op].zero_derivative = true;
  }
}

}  // namespace isotrace::transforms
