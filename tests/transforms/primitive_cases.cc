#include <algorithm>
#include <array>
#include <numeric>

#include "isotrace/ir/primitives.h"
#include "isotrace/tests/transforms/cases.h"

namespace isotrace {
namespace {

using X = const Values&;
constexpr DType kF64 = DType::kFloat64;

Example Calling(const Op& op, Values inputs, const Attrs& attrs = {}) {
  return {std::move(inputs), [&op, attrs](X x) {
            const Tensors results = Dispatch({op, {x.begin(), x.end()}, attrs});
            return Values(results.begin(), results.end());
          }};
}

// A case that is named after `op`, and that `make` builds for it.
Case Of(const Op& op, const std::function<Example(const Op&, Draw&)>& make) {
  return {op.name().substr(op.name().rfind(':') + 1), [&op, make](Draw& d) { return make(op, d); }};
}

Example Unary(const Op& op, Draw& d) { return Calling(op, {d.Real(d.Sizes())}); }
Example Positive(const Op& op, Draw& d) { return Calling(op, {d.Real(d.Sizes(), 0.5)}); }

// The first operand of `pow` and the divisors stay clear of 0.
Example Binary(const Op& op, Draw& d) {
  const Shape shape = d.Sizes();
  Values inputs = {d.Real(d.Within(shape), op == prim::pow ? 0.5 : -2),
                   d.Real(d.Within(shape), 0.5)};
  if (d.Int(0, 2) > 0) return Calling(op, inputs);
  const Tensor number = Tensor::Number(d.Coin() ? 1.3 : 2);
  const bool first = d.Coin();
  return {{inputs[first ? 1 : 0]}, [=, &op](X x) {
            return Values{first ? Apply(op, number, x[0]) : Apply(op, x[0], number)};
          }};
}

Example Reduction(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes());
  return Calling(op, {x}, {d.DimsOf(x), d.Coin()});
}

Example Position(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes(1));
  return Calling(op, {x}, {d.DimOf(x), d.Coin()});
}

Example Slicing(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes(1));
  const Attrs attrs = {d.DimOf(x), d.Int(-3, 1), d.Coin() ? Attr() : d.Int(-1, 5), d.Int(1, 2)};
  const Example read = Calling(prim::slice, {x}, attrs);
  return op == prim::slice ? read : Calling(op, {x, d.Real(read.Run()[0].shape())}, attrs);
}

Example Indexing(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes(1));
  const int64_t dim = d.DimOf(x);
  const bool whole_rows =
      op == prim::index_select || op == prim::index_add || op == prim::index_copy;
  Shape picked = x.shape();
  if (!whole_rows) picked[0] = d.Int(1, picked[0].value());
  const SymInt count = picked[WrapDim(dim, x.dim())] = d.Int(1, 5);
  Values inputs = {x, d.Index(whole_rows ? Shape{count} : picked, x.size(dim))};
  if (op != prim::index_select && op != prim::gather) inputs.push_back(d.Real(picked));
  if (op != prim::scatter_combine) return Calling(op, inputs, {dim});
  return Calling(op, inputs, {dim, std::array{"prod", "amax", "amin"}[d.Int(0, 2)]});
}

Example Top(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes(1));
  const int64_t dim = d.DimOf(x);
  return Calling(op, {x}, {dim, d.Int(0, x.size(dim).value()), d.Coin()});
}

Example Recurrence(const Op& op, Draw& d) {
  const Tensor factors = d.Real(d.Sizes(1));
  return Calling(op, {factors, d.Real(factors.shape())}, {d.DimOf(factors)});
}

Example Bitwise(const Op& op, Draw& d) {
  const Shape shape = d.Sizes();
  return {{d.Real(shape), d.Index(d.Within(shape), 8), d.Index(d.Within(shape), 8)},
          [&op](X x) { return Values{x[0] * Apply(op, x[1], x[2])}; }};
}

Dims Several(Draw& d, int64_t count, int64_t low, int64_t high) {
  Dims values(count);
  for (int64_t& value : values) value = d.Int(low, high);
  return values;
}

Tensor Images(Draw& d, int64_t channels, int64_t rank) {
  Shape shape = {d.Int(1, 2), channels};
  for (const int64_t size : Several(d, rank, 3, 5)) shape.push_back(size);
  return d.Real(shape);
}

Example Convolution(const Op& op, Draw& d) {
  const int64_t rank = d.Int(1, 3), groups = d.Int(1, 2), channels = d.Int(1, 2);
  Shape kernel = {groups * d.Int(1, 2), channels};
  for (const int64_t size : Several(d, rank, 1, 2)) kernel.push_back(size);
  const Tensor x = Images(d, groups * channels, rank), w = d.Real(kernel, -0.5, 0.5);
  Attrs attrs = {Several(d, rank, 1, 2), Several(d, rank, 0, 1), Several(d, rank, 1, 2), groups};
  const Example forward = Calling(prim::convolution, {x, w}, attrs);
  if (op == prim::convolution) return forward;
  const Tensor g = d.Real(forward.Run()[0].shape(), -0.2, 0.2);
  const bool of_input = op == prim::convolution_backward_input;
  attrs.emplace_back(of_input ? x.shape() : kernel);
  return Calling(op, {g, of_input ? w : x}, attrs);
}

Example Pooling(const Op& op, Draw& d) {
  const int64_t rank = d.Int(1, 3);
  const Tensor x = Images(d, 2, rank);
  Attrs attrs = {Several(d, rank, 2, 3), Several(d, rank, 1, 2), Several(d, rank, 0, 1)};
  const Tensor g = d.Real(Calling(prim::avg_pool, {x}, attrs).Run()[0].shape());
  if (op == prim::max_pool_backward) return Calling(op, {g, x}, attrs);
  if (op == prim::max_pool_select) return Calling(op, {d.Real(x.shape()), x}, attrs);
  if (op != prim::avg_pool_backward) return Calling(op, {x}, attrs);
  attrs.emplace_back(x.shape());
  return Calling(op, {g}, attrs);
}

Example Where(const Op& op, Draw& d) {
  const Shape shape = d.Sizes();
  return Calling(op, {d.Mask(d.Within(shape)), d.Real(d.Within(shape)), d.Real(d.Within(shape))});
}

Example Matmul(const Op& op, Draw& d) {
  const Shape batch = d.Sizes(0, 2), sizes = d.Sizes(3);
  Shape left = d.Within(batch), right = d.Within(batch);
  left.insert(left.end(), {sizes[0], sizes[1]});
  right.insert(right.end(), {sizes[1], sizes[2]});
  return Calling(op, {d.Real(left), d.Real(right)});
}

Example Permute(const Op& op, Draw& d) {
  const Tensor x = d.Real(d.Sizes(0, 4));
  Dims order(x.dim());
  std::iota(order.begin(), order.end(), d.Coin() ? 0 : -x.dim());
  for (int64_t i = 1; i < x.dim(); ++i) std::swap(order[i], order[d.Int(0, i)]);
  return Calling(op, {x}, {order});
}

Example Cat(const Op& op, Draw& d) {
  Values parts = {d.Real(d.Sizes(1))};
  const int64_t dim = d.DimOf(parts[0]);
  for (int64_t more = d.Int(0, 2); more > 0; --more) {
    Shape shape = parts[0].shape();
    shape[WrapDim(dim, parts[0].dim())] = d.Int(0, 3);
    parts.push_back(d.Real(shape));
  }
  return Calling(op, parts, {dim});
}

// Ops with no floating operand, in a product that has one.
Example Sources(Draw& d) {
  return {{d.Real({3}), d.Index({}, 100)}, [](X x) {
            const Tensor key = Apply(prim::fold_in, Apply(prim::next_key), x[1]);
            const Tensor noise = Apply(prim::uniform, key, Shape{3}, kF64);
            const Tensor size = Apply(prim::sym_size, x[0], 0);
            return Values{x[0] * noise * (arange(3) + full({3}, 0.5, kF64)) * size};
          }};
}

}  // namespace

std::vector<Case> PrimitiveCases() {
  std::vector<Case> cases;
  const auto add = [&](Example (*make)(const Op&, Draw&), std::initializer_list<const Op*> ops) {
    for (const Op* op : ops) cases.push_back(Of(*op, make));
  };
  add(Unary, {&prim::neg, &prim::abs, &prim::sign, &prim::signbit, &prim::floor, &prim::ceil,
              &prim::exp, &prim::expm1, &prim::sin, &prim::cos, &prim::tanh, &prim::sigmoid,
              &prim::erf, &prim::logical_not});
  add(Positive, {&prim::log, &prim::log1p, &prim::log2, &prim::log10, &prim::sqrt, &prim::rsqrt});
  add(Binary,
      {&prim::add, &prim::sub, &prim::mul, &prim::div, &prim::floor_divide, &prim::remainder,
       &prim::pow, &prim::atan2, &prim::maximum, &prim::minimum, &prim::eq, &prim::ne, &prim::lt,
       &prim::le, &prim::gt, &prim::ge, &prim::logical_and, &prim::logical_or});
  add(Where, {&prim::where});
  add(Reduction, {&prim::sum, &prim::amax, &prim::amin});
  add(Position, {&prim::argmax, &prim::argmin});
  add(Matmul, {&prim::matmul});
  add(Permute, {&prim::permute});
  add(Cat, {&prim::cat});
  add(Slicing, {&prim::slice, &prim::slice_scatter});
  add(Indexing, {&prim::index_select, &prim::index_add, &prim::index_copy, &prim::gather,
                 &prim::scatter_add, &prim::scatter, &prim::scatter_combine});
  add(Top, {&prim::argtopk, &prim::partial_sort});
  add(Recurrence, {&prim::linear_recurrence});
  add(Bitwise, {&prim::bitwise_and, &prim::bitwise_or, &prim::bitwise_xor});
  add(Convolution,
      {&prim::convolution, &prim::convolution_backward_input, &prim::convolution_backward_weight});
  add(Pooling, {&prim::avg_pool, &prim::avg_pool_backward, &prim::max_pool,
                &prim::max_pool_backward, &prim::max_pool_select});
  add([](const Op& op, Draw& d) { return Calling(op, {d.Real(d.Sizes())}, {kF64}); }, {&prim::to});
  add([](const Op& op, Draw& d) { return Calling(op, {d.Real({d.Int(1, 3), 6})}, {Dims{2, -1}}); },
      {&prim::reshape});
  add(
      [](const Op& op, Draw& d) {
        const Tensor x = d.Real(d.Sizes(1));
        return Calling(op, {x}, {op == prim::flip ? Attr(d.DimsOf(x)) : Attr(d.DimOf(x))});
      },
      {&prim::cumsum, &prim::flip});
  add(
      [](const Op& op, Draw& d) {
        const Shape shape = d.Sizes();
        return Calling(op, {d.Real(d.Within(shape))}, {shape});
      },
      {&prim::expand});
  cases.push_back({"sources", Sources});
  // Finite differences see through `detach`, so it is given what is flat anyway.
  cases.push_back({"detach", [](Draw& d) {
                     return Example{{d.Real(d.Sizes())},
                                    [](X x) { return Values{x[0] * floor(detach(x[0]))}; }};
                   }});
  cases.push_back({"nonzero_static", [](Draw& d) {
                     return Example{{d.Real(d.Sizes())},
                                    [](X x) { return Values{nonzero_static(floor(x[0]), 3)}; }};
                   }});
  // A size from data may depend on no example, so the mask is a constant.
  cases.push_back({"item", [](Draw& d) {
                     return Example{{d.Real({d.Int(1, 3), 4})}, [](X x) {
                                      return Values{sin(masked_select(x[0], arange(4) != 1))};
                                    }};
                   }});
  return cases;
}

}  // namespace isotrace
