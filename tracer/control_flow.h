// Branches and loops that stay in the graph. Each traces its bodies once, in isolation and on
// shapes alone, and dispatches one op that holds them. What a body closes over becomes an operand,
// and what it requires of sizes is checked only when it runs. Like ops, they throw.
#ifndef ISOTRACE_TRACER_CONTROL_FLOW_H_
#define ISOTRACE_TRACER_CONTROL_FLOW_H_

#include <source_location>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "isotrace/tracer/trace.h"

namespace isotrace {

// A tensor of one bool, or a condition on sizes, which then makes no guard.
class Predicate {
 public:
  Predicate(Tensor value, std::source_location source = std::source_location::current())
      : value_(std::move(value), source) {}
  Predicate(bool value, std::source_location source = std::source_location::current())
      : value_(value, source) {}
  Predicate(const SymBool& condition,
            std::source_location source = std::source_location::current());

  const Operand& value() const { return value_; }

 private:
  Operand value_;
};

struct ScanOptions {
  // Goes from the last row to the first. Each output row keeps its input row's position.
  bool reverse = false;
};

namespace internal {

// The functions below without their templates. `state` is a list of the carry, and for a scan then
// of the scanned tree. A scan's body returns, as the scan does, a list of the carry and the
// outputs.
FlatTree CondFlat(const Predicate& predicate, FlatFunction on_true, FlatFunction on_false,
                  const FlatTree& operands);
FlatTree WhileFlat(FlatFunction condition, FlatFunction body, const FlatTree& state,
                   const std::source_location& source);
FlatTree ScanFlat(FlatFunction body, const FlatTree& state, const ScanOptions& options,
                  const std::source_location& source);

FlatTree CheckpointFlat(FlatFunction function, const FlatTree& arguments,
                        const std::source_location& source);

// Arguments as a tuple and flat, with the adapter that lets a flat function call a typed one.
template <typename... Arguments>
struct BodyArguments {
  explicit BodyArguments(const Arguments&... arguments)
      : examples(arguments...), flat(isotrace::Flatten(examples)) {}

  template <typename F>
  auto Bind(F& function) const {
    return [&](std::vector<Tensor> leaves) {
      return CallOnLeaves(function, examples, flat.spec, std::move(leaves));
    };
  }

  std::tuple<Arguments...> examples;
  FlatTree flat;
};

}  // namespace internal

// on_true(operands...) or on_false(operands...). The two must return trees of tensors of equal
// structure and types.
template <typename True, typename False, typename... Operands>
auto Cond(const Predicate& predicate, True&& on_true, False&& on_false,
          const Operands&... operands) {
  const internal::BodyArguments<Operands...> arguments(operands...);
  FlatTree result = internal::CondFlat(predicate, arguments.Bind(on_true), arguments.Bind(on_false),
                                       arguments.flat);
  return Unflatten<std::decay_t<std::invoke_result_t<True&, Operands&...>>>(
      result.spec, std::move(result.leaves));
}

// `while (condition(carry)) carry = body(carry);` for a tree of tensors whose types stay the same.
template <typename Condition, typename Body, typename Carry>
Carry While(Condition&& condition, Body&& body, const Carry& carry,
            std::source_location source = std::source_location::current()) {
  const internal::BodyArguments<Carry> state(carry);
  FlatTree result =
      internal::WhileFlat(state.Bind(condition), state.Bind(body), state.flat, source);
  return Unflatten(result.spec, std::move(result.leaves), carry);
}

// For each row x along dimension 0 of the tree `xs`: `[carry, y] = body(carry, x)`. Returns the
// pair of the last carry and the stacked ys.
template <typename Body, typename Carry, typename Xs>
auto Scan(Body&& body, const Carry& carry, const Xs& xs, const ScanOptions& options = {},
          std::source_location source = std::source_location::current()) {
  using Ys = std::tuple_element_t<1, std::invoke_result_t<Body&, Carry&, Xs&>>;
  const internal::BodyArguments<Carry, Xs> state(carry, xs);
  FlatTree result = internal::ScanFlat(state.Bind(body), state.flat, options, source);
  return Unflatten<std::pair<Carry, Ys>>(result.spec, std::move(result.leaves));
}

// The function that gives what `f` does, and for which reverse mode keeps only the arguments: it
// runs `f` again, with the same random numbers, when it needs the values in between.
template <typename F>
auto Checkpoint(F f, std::source_location source = std::source_location::current()) {
  return [f = std::move(f), source]<typename... Arguments>(const Arguments&... given) {
    const internal::BodyArguments<Arguments...> arguments(given...);
    FlatTree result = internal::CheckpointFlat(arguments.Bind(f), arguments.flat, source);
    return Unflatten<std::decay_t<std::invoke_result_t<const F&, Arguments&...>>>(
        result.spec, std::move(result.leaves));
  };
}

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_CONTROL_FLOW_H_
