// Runs a model that has state, such as a decoder with its cache. docs/generation.md is the guide.
#ifndef ISOTRACE_RUNTIME_RUNNER_H_
#define ISOTRACE_RUNTIME_RUNNER_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "isotrace/runtime/compile.h"

namespace isotrace {

// Holds the buffers that a model changes, and passes them from each call to the next. Many runners
// may share an executable, each on a thread of its own. A copy goes on from the same state by
// itself, and costs memory only from the next call on.
class Runner {
 public:
  // `buffers` are those of ModelState, which also says how the program takes and returns them.
  static absl::StatusOr<Runner> Create(Executable executable,
                                       const std::map<std::string, Tensor>& buffers);

  // Takes and gives all but the buffers. One that the model changes in part, as it does a cache, is
  // updated in place.
  //
  // A failure leaves the state as it was. Only the places in a cache that the call was to write may
  // hold its values already.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs,
                                          const RunLimits& limits = {});

  // The same, with nested arguments. It gives the model's own result or, if the model changes
  // inputs too, the pair of that and a map of those.
  template <typename Result = Tensor, typename... Arguments>
  absl::StatusOr<Result> Invoke(const Arguments&... arguments) {
    return Catch([&] {
      return Unflatten<Result>(result_structure(), RunTree(Flatten(std::tie(arguments...))));
    });
  }

  // Back to the buffers that it was made with.
  void Reset();
  // The next call copies a cache that is still held.
  std::map<std::string, Tensor> buffers() const;

 private:
  struct Model;

  explicit Runner(std::shared_ptr<const Model> model);
  const TreeSpec& result_structure() const;
  // Both throw.
  std::vector<Tensor> RunTree(const FlatTree& arguments);
  std::vector<Tensor> Step(const std::vector<Tensor>& given);

  std::shared_ptr<const Model> model_;
  std::vector<Tensor> state_;  // In the order of their names.
};

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_RUNNER_H_
