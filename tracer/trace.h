// Captures a function as a Program: make_fx. docs/tracing.md is the guide.
#ifndef ISOTRACE_TRACER_TRACE_H_
#define ISOTRACE_TRACER_TRACE_H_

#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/program.h"
#include "isotrace/tracer/trace_options.h"
#include "isotrace/tracer/tree.h"

namespace isotrace {
namespace internal {

using FlatFunction = absl::FunctionRef<FlatTree(std::vector<Tensor>)>;

// Trace without the templates. `arguments` is a list with an element for each parameter.
Program TraceFlat(const TraceOptions& options, const FlatTree& arguments, FlatFunction function);

// The placeholders' names, for a list of arguments.
std::vector<std::string> PlaceholderNames(const TreeSpec& arguments,
                                          const std::vector<std::string>& names);

template <typename T>
FlatTree FlattenResult(const T& result) {
  return isotrace::Flatten(result);
}
template <typename T>
FlatTree FlattenResult(const absl::StatusOr<T>& result) {
  ThrowIfError(result.status());
  return isotrace::Flatten(*result);
}

// Calls `function` on the tuple `examples` with its leaves replaced, and flattens the result.
template <typename F, typename Tuple>
FlatTree CallOnLeaves(F& function, const Tuple& examples, const TreeSpec& spec,
                      std::vector<Tensor> leaves) {
  Tuple arguments = Unflatten(spec, std::move(leaves), examples);
  if constexpr (std::is_void_v<decltype(std::apply(function, arguments))>) {
    std::apply(function, arguments);
    return {};
  } else {
    return FlattenResult(std::apply(function, arguments));
  }
}

}  // namespace internal

// Runs `function` on stand-ins for `arguments`, and returns what it did. Arguments and result are
// trees (tree.h), and the function may also return a StatusOr or nothing. What it throws becomes
// the status. No enclosing trace, tape or batching level sees anything of it.
template <typename F, typename... Arguments>
absl::StatusOr<Program> Trace(const TraceOptions& options, F&& function,
                              const Arguments&... arguments) {
  return Catch([&] {
    const std::tuple<std::decay_t<const Arguments>...> examples(arguments...);
    const FlatTree flat = Flatten(examples);
    return internal::TraceFlat(options, flat, [&](std::vector<Tensor> leaves) {
      return internal::CallOnLeaves(function, examples, flat.spec, std::move(leaves));
    });
  });
}

template <typename F, typename... Arguments>
  requires(!std::same_as<std::remove_cvref_t<F>, TraceOptions>)
absl::StatusOr<Program> Trace(F&& function, const Arguments&... arguments) {
  return Trace(TraceOptions(), std::forward<F>(function), arguments...);
}

// Traces the very call that a mode intercepted, whatever its arguments. The program takes
// ArgumentsOf(call): the tensor operands, and then each symbolic size among the other arguments.
// With `.decompositions` it shows what the op turns into.
absl::StatusOr<Program> TraceCall(const OpCall& call, const TraceOptions& options = {});
std::vector<Tensor> ArgumentsOf(const OpCall& call);

// `program` with the table's ops opened, in subgraphs too. Its inputs, symbols, guards, structure
// and origins stay. It needs no data, and no mode sees it.
absl::StatusOr<Program> Decompose(const Program& program, const Decompositions& decompositions);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TRACE_H_
