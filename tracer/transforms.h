// Function transforms: derivatives and batching. docs/transforms.md is the guide.
//
// Arguments and results are trees (tree.h). The transforms compose with each other and with tracing
// in any order, and like ops they throw isotrace::Error.
#ifndef ISOTRACE_TRACER_TRANSFORMS_H_
#define ISOTRACE_TRACER_TRANSFORMS_H_

#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/flat.h"
#include "isotrace/tracer/transforms/options.h"
#include "isotrace/tracer/transforms/rules.h"

namespace isotrace {

// The function that gives the pair of f's result and its gradient. The result's first tensor is the
// scalar to differentiate, and any others are auxiliary. The gradient is in the first argument, or
// in those that `kArguments` number, and has their structure; several make a tuple.
//
//   auto [loss, gradients] = ValueAndGrad(Loss)(params, batch);
template <size_t... kArguments, typename F>
auto ValueAndGrad(F f, CallSite site = CallSite::current()) {
  return [f = std::move(f), site](const auto&... arguments) {
    const auto flat = transforms::Choose<kArguments...>(f, arguments...);
    static_assert(!internal::MapLike<typename decltype(flat)::Result>,
                  "the loss comes first, so return it in a pair, a tuple or a struct, not a map");
    auto [value, gradient] = transforms::ValueAndGrad(flat, flat.input().leaves, site);
    return std::pair(flat.AsResult(std::move(value)),
                     transforms::Unpack(flat.AsInput(std::move(gradient))));
  };
}

// The gradient alone, of a function that returns one scalar: `Grad(f)(x)`, `Grad<1>(f)(x, y)`.
template <size_t... kArguments, typename F>
auto Grad(F f, CallSite site = CallSite::current()) {
  return [both = ValueAndGrad<kArguments...>(std::move(f), site)](const auto&... arguments) {
    auto [value, gradient] = both(arguments...);
    static_assert(std::is_same_v<decltype(value), Tensor>,
                  "Grad needs a function that returns a Tensor; ValueAndGrad allows more results");
    return std::move(gradient);
  };
}

// The pair of f(x) and its pullback, which maps a cotangent like the result to one like `x` and may
// be called many times. An undefined cotangent is zero. A std::tuple stands for several arguments.
template <typename F, typename Tree>
auto Vjp(const F& f, const Tree& x, CallSite site = CallSite::current()) {
  const transforms::Flattened flat(std::cref(f), x);
  auto [value, pull] = transforms::Vjp(flat, flat.input().leaves, site);
  using Result = decltype(flat)::Result;
  return std::pair(flat.AsResult(std::move(value)),
                   [pull = std::move(pull), spec = flat.input().spec, x](const Result& cotangent) {
                     return Unflatten(spec, pull(Flatten(cotangent)), x);
                   });
}

// The pair of f(x) and its derivative along `tangent`, in forward mode. An undefined tangent is
// zero. A std::tuple stands for several arguments.
template <typename F, typename Tree>
auto Jvp(const F& f, const Tree& x, const Tree& tangent, CallSite site = CallSite::current()) {
  const transforms::Flattened flat(std::cref(f), x);
  auto [value, derivative] = transforms::Jvp(flat, flat.input(), Flatten(tangent), site);
  FlatTree tangents = {std::move(derivative), value.spec};
  return std::pair(flat.AsResult(std::move(value)), flat.AsResult(std::move(tangents)));
}

// The function that applies `f`, written for one example, to a batch of them with batched ops.
//
//   Tensor y = Vmap(f, {.in = {kShared, 0}})(weights, examples);
template <typename F>
auto Vmap(F f, VmapOptions options = {}, CallSite site = CallSite::current()) {
  return [f = std::move(f), options = std::move(options), site](const auto&... arguments) {
    const transforms::Flattened flat(std::cref(f), std::make_tuple(arguments...));
    return flat.AsResult(transforms::Vmap(flat, flat.input(), options, site));
  };
}

// The function that gives the derivative of each element of f's result in each element of one
// argument, shaped [result..., argument...]. One of the two may be a tree, whose structure it has.
template <size_t kArgument = 0, typename F>
auto Jacobian(F f, Direction direction = Direction::kReverse, CallSite site = CallSite::current()) {
  return [f = std::move(f), direction, site](const auto&... arguments) {
    const auto flat = transforms::Choose<kArgument>(f, arguments...);
    auto [value, blocks] = transforms::Jacobian(flat, flat.input().leaves, direction, site);
    if constexpr (std::is_same_v<typename decltype(flat)::Result, Tensor>) {
      return transforms::Unpack(flat.AsInput(std::move(blocks)));
    } else {
      static_assert(std::is_same_v<typename decltype(flat)::Input, std::tuple<Tensor>>,
                    "Jacobian needs the argument or the result to be a Tensor");
      return flat.AsResult({std::move(blocks), std::move(value.spec)});
    }
  };
}

// Second derivatives in one Tensor argument, shaped [result..., argument..., argument...].
template <size_t kArgument = 0, typename F>
auto Hessian(F f, CallSite site = CallSite::current()) {
  return Jacobian<kArgument>(Jacobian<kArgument>(std::move(f), Direction::kReverse, site),
                             Direction::kForward, site);
}

// The same values, as constants to every derivative.
template <typename Tree>
Tree StopGradient(const Tree& tree, CallSite site = CallSite::current()) {
  return TreeMap([&](const Tensor& x) { return detach({x, site}); }, tree);
}

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TRANSFORMS_H_
