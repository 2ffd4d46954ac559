// Data parallelism. docs/distributed.md is the guide.
#ifndef ISOTRACE_DISTRIBUTED_DATA_PARALLEL_H_
#define ISOTRACE_DISTRIBUTED_DATA_PARALLEL_H_

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "isotrace/distributed/collectives.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {

struct DataParallelOptions {
  ProcessGroup group = ProcessGroup::World();
  // Results travel in buckets of about this size, each as soon as it is full.
  size_t bucket_bytes = size_t{1} << 20;
};

namespace internal {

FlatTree DataParallelFlat(const DataParallelOptions& options, const FlatTree& arguments,
                          FlatFunction function);

}  // namespace internal

// The function that runs `f` on each rank's own arguments, and gives the mean over the ranks of
// each floating result. Each rank draws other random numbers in it, from the same seed.
//
//   auto [loss, gradients] = DataParallel(ValueAndGrad(Loss))(model, my_batch);
//
// It traces `f` on shapes alone, so call it under Jit to do that once.
template <typename F>
auto DataParallel(F f, DataParallelOptions options = {}) {
  return [f = std::move(f),
          options = std::move(options)]<typename... Arguments>(const Arguments&... given) {
    using Result = std::decay_t<std::invoke_result_t<const F&, const Arguments&...>>;
    const std::tuple<Arguments...> arguments(given...);
    const FlatTree flat = Flatten(arguments);
    FlatTree result = internal::DataParallelFlat(options, flat, [&](std::vector<Tensor> leaves) {
      return internal::CallOnLeaves(f, arguments, flat.spec, std::move(leaves));
    });
    return Unflatten<Result>(result.spec, std::move(result.leaves));
  };
}

}  // namespace isotrace

#endif  // ISOTRACE_DISTRIBUTED_DATA_PARALLEL_H_
