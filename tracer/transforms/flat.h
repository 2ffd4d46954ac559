// The transforms on flat lists of tensors, and the adapter through which transforms.h calls them.
#ifndef ISOTRACE_TRACER_TRANSFORMS_FLAT_H_
#define ISOTRACE_TRACER_TRANSFORMS_FLAT_H_

#include <cstddef>
#include <functional>
#include <source_location>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/tracer/transforms/options.h"
#include "isotrace/tracer/tree.h"

namespace isotrace::transforms {

using Leaves = std::vector<Tensor>;
using TreeFunction = absl::FunctionRef<FlatTree(Leaves)>;
using Pullback = std::function<Leaves(const FlatTree&)>;
// Where the user asked for the transform: the source line of the ops that it adds by itself.
using Site = std::source_location;

// Each gives the function's result first. A leaf that is a size stays as it is in a derivative.
std::pair<FlatTree, Leaves> ValueAndGrad(TreeFunction f, const Leaves& inputs, Site site);
std::pair<FlatTree, Pullback> Vjp(TreeFunction f, const Leaves& inputs, Site site);
std::pair<FlatTree, Leaves> Jvp(TreeFunction f, const FlatTree& inputs, const FlatTree& tangents,
                                Site site);
// A block for each pair of a result and an input.
std::pair<FlatTree, Leaves> Jacobian(TreeFunction f, const Leaves& inputs, Direction direction,
                                     Site site);
FlatTree Vmap(TreeFunction f, const FlatTree& arguments, const VmapOptions& options, Site site);

template <typename F, typename Tree>
auto CallOn(const F& f, const Tree& tree) {
  return f(tree);
}
template <typename F, typename... Trees>
auto CallOn(const F& f, const std::tuple<Trees...>& trees) {
  return std::apply(f, trees);
}

// `f` as a function of the leaves of `tree`.
template <typename F, typename Tree>
class Flattened {
 public:
  using Input = Tree;
  using Result = decltype(CallOn(std::declval<F>(), std::declval<Tree>()));

  Flattened(F f, Tree tree) : f_(std::move(f)), tree_(std::move(tree)), input_(Flatten(tree_)) {}

  FlatTree operator()(Leaves leaves) const {
    return Flatten(CallOn(f_, AsInput(std::move(leaves))));
  }

  const FlatTree& input() const { return input_; }
  Tree AsInput(Leaves leaves) const { return Unflatten(input_.spec, std::move(leaves), tree_); }
  Result AsResult(FlatTree flat) const {
    return Unflatten<Result>(flat.spec, std::move(flat.leaves));
  }

 private:
  F f_;
  Tree tree_;
  FlatTree input_;
};

// `f` as a function of the chosen arguments, by default the first. The others need not be trees.
template <size_t... kChosen, typename F, typename... Arguments>
auto Choose(const F& f, const Arguments&... arguments) {
  if constexpr (sizeof...(kChosen) == 0) {
    return Choose<0>(f, arguments...);
  } else {
    static_assert(((kChosen < sizeof...(Arguments)) && ...), "the call has no such argument");
    const std::tuple<const Arguments*...> all(&arguments...);
    const auto partial = [&f, all](const auto&... chosen) {
      std::tuple<const Arguments*...> mixed = all;
      ((std::get<kChosen>(mixed) = &chosen), ...);
      return std::apply([&f](const Arguments*... each) { return f(*each...); }, mixed);
    };
    return Flattened(partial, std::make_tuple(*std::get<kChosen>(all)...));
  }
}

// A tuple of one element becomes that element.
template <typename... Trees>
auto Unpack(std::tuple<Trees...> trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return std::get<0>(std::move(trees));
  } else {
    return trees;
  }
}

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_FLAT_H_
