// Jit: traces and compiles a function on demand.
#ifndef ISOTRACE_RUNTIME_JIT_H_
#define ISOTRACE_RUNTIME_JIT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/runtime/compile_options.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {

struct JitOptions {
  // The most executables that are kept. The least recently used goes first.
  size_t capacity = 16;
  // Makes every size symbolic from the first call. Otherwise a size is static until it changes.
  bool dynamic = false;
  // As in TraceOptions. They appear in the reasons for tracing.
  std::vector<std::string> names;
  CompileOptions compile;
};

struct JitStatistics {
  int64_t traces = 0;
  size_t cached = 0;
  // Why the latest traces happened, oldest first: "the guard s0 >= 4 fails, with s0 = 2 (size 0 of
  // x)".
  std::vector<std::string> reasons;
};

namespace internal {

// What a Jitted shares among its copies and the types of its arguments.
class JitCache {
 public:
  explicit JitCache(JitOptions options);
  ~JitCache();

  // Whether a call should just run the function: a mode is to see its ops, or it has no data.
  static bool MustInline(const std::vector<Tensor>& leaves);

  // `release` drops the caller's other references to the arguments, after which `function` is not
  // called. `type` is that of the arguments' tuple.
  FlatTree Call(const std::type_info& type, FlatTree arguments, FlatFunction function,
                absl::FunctionRef<void()> release);

  JitStatistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace internal

// A function with the signature of `F`, which throws as ops do. Copies share one cache, and any
// number of threads may call it at once.
template <typename F>
class Jitted {
 public:
  Jitted(F function, JitOptions options)
      : function_(std::move(function)),
        cache_(std::make_shared<internal::JitCache>(std::move(options))) {}

  // A tensor that is moved in, and that nobody else holds, may be overwritten by a result.
  template <typename... Arguments>
  auto operator()(Arguments&&... arguments) const {
    using Tuple = std::tuple<std::decay_t<Arguments>...>;
    using Result = std::decay_t<decltype(std::apply(function_, std::declval<Tuple&>()))>;
    std::optional<Tuple> held(std::in_place, std::forward<Arguments>(arguments)...);
    FlatTree flat = Flatten(*held);
    if (internal::JitCache::MustInline(flat.leaves)) return Result(std::apply(function_, *held));
    const auto on_leaves = [&](std::vector<Tensor> leaves) {
      return internal::CallOnLeaves(function_, *held, Flatten(*held).spec, std::move(leaves));
    };
    FlatTree result =
        cache_->Call(typeid(Tuple), std::move(flat), on_leaves, [&] { held.reset(); });
    return Unflatten<Result>(result.spec, std::move(result.leaves));
  }

  JitStatistics statistics() const { return cache_->statistics(); }

 private:
  mutable F function_;
  std::shared_ptr<internal::JitCache> cache_;
};

// Arguments and result are trees (tree.h). An executable serves each call with the same structure,
// C++ numbers, dtypes and ranks whose sizes pass its guards.
//
// `function` must depend on its arguments alone: a plain tensor that it closes over is a constant
// of the executable. Under any mode, such as a trace or Grad, it is simply called, so what it
// closes over there is always the current value.
template <typename F>
Jitted<std::decay_t<F>> Jit(F&& function, JitOptions options = {}) {
  return {std::forward<F>(function), std::move(options)};
}

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_JIT_H_
