// The composites outside the neural-network families.
#include <string>

#include "isotrace/tests/transforms/cases.h"

namespace isotrace {
namespace {

using X = const Values&;
using D = Draw&;

Example Elementary(D d) {
  const Shape shape = d.Sizes();
  return {
      {d.Real(shape, -0.8, 0.8), d.Real(shape, 1.2, 2)}, [](X x) {
        return Values{
            tan(x[0]),   asin(x[0]),  acos(x[0]) * atan(x[1]), sinh(x[0]) * cosh(x[1]), asinh(x[0]),
            acosh(x[1]), atanh(x[0]), exp2(x[0]) * sinc(x[1])};
      }};
}

Example OfSeveral(D d) {
  const Shape shape = d.Sizes();
  return {{d.Real(shape), d.Real(d.Within(shape), 0.5)}, [](X x) {
            return Values{hypot(x[0], x[1]),
                          logaddexp(x[0], x[1]),
                          xlogy(x[0], x[1]),
                          fmod(x[0], x[1]),
                          fmax(x[0], x[1]),
                          lerp(x[0], 3, x[1]),
                          addcdiv(x[0], x[0], x[1], 2),
                          frac(x[0]) * round(x[1])};
          }};
}

Example Reductions(D d) {
  const Tensor input = d.Real(d.Sizes());
  return {{input}, [dim = d.DimOf(input), dims = d.DimsOf(input)](X x) {
            return Values{prod(sin(x[0]), dims),
                          cumprod(x[0], dim),
                          linalg_vector_norm(x[0], 2, dims),
                          linalg_vector_norm(x[0], 3, dim),
                          min(x[0], dim).first,
                          sort(x[0], dim).first};
          }};
}

Example Products(D d) {
  const Shape s = d.Sizes(3);
  return {{d.Real(s), d.Real({s[2], s[1]})}, [](X x) {
            return Values{einsum("bij,ji->b", x), addmm(sum(x[1], 0), sum(x[0], 0), x[1], 2, 3)};
          }};
}

Example Rearranging(D d) {
  return {{d.Real({3, 4}), d.Real({3})}, [](X x) {
            return Values{roll(x[0], {1}, 1),
                          repeat(x[1], {2, 2}),
                          unfold(x[0], 1, 2, 1),
                          as_strided(x[0], {2, 3}, {1, 1}, 2),
                          diagonal(x[0], -1),
                          diagonal_scatter(x[0], x[1]),
                          select_scatter(x[0], x[1], 1, 2)};
          }};
}

Example CoreIndexing(D d) {
  return {{d.Real({3, 2, 3}), d.Index({4}, 6), d.Real({4, 2}), d.Mask({3})}, [](X x) {
            const Values at = {x[1] - 3, {}, x[1] % 2};
            const Tensor holds =
                Apply(Op::Named("iso::require"), x[1] >= 0, std::string("negative"));
            return Values{index(x[0], at), index_put(x[0], at, x[2]), holds,
                          masked_scatter(select(x[0], 1, 0), x[3], x[0]),
                          scatter_reduce(flatten(x[0]), 0, x[1], flatten(x[2]), "mean", false)};
          }};
}

}  // namespace

std::vector<Case> CoreOpCases() {
  return {{"elementary", Elementary},   {"of_several", OfSeveral},
          {"reductions", Reductions},   {"products", Products},
          {"rearranging", Rearranging}, {"advanced_indexing", CoreIndexing}};
}

}  // namespace isotrace
