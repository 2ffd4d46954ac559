// Pattern replacement, with the pattern and its replacement written as C++ functions.
#ifndef ISOTRACE_TRACER_REWRITE_H_
#define ISOTRACE_TRACER_REWRITE_H_

#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/ir/matcher.h"
#include "isotrace/ir/passes.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {

// A Pass that replaces each occurrence of a pattern:
//
//   const Rewrite fuse([](Tensor x) { return x * sigmoid(x); }, [](Tensor x) { return silu(x); },
//                      Tensor::Fake(DType::kFloat32, {4}));
//   absl::StatusOr<Program> fused = program.Edit(fuse);
//
// The examples serve only to trace the pattern: MatchAt says what then counts as an occurrence. The
// replacement is traced anew on the types of each, and must give results of the same types.
class Rewrite {
 public:
  // Throws if the pattern cannot be traced or searched for.
  template <typename Pattern, typename Replacement, typename... Examples>
  Rewrite(const Pattern& pattern, Replacement replacement, const Examples&... examples)
      : pattern_(TracePattern(Flatten(std::tie(examples...)), Adapt(pattern, examples...))),
        replacement_(Adapt(std::move(replacement), examples...)) {}

  // The same rewrite, for only the occurrences that `filter` accepts.
  Rewrite Where(std::function<bool(const Match&)> filter) const;

  // Replaces occurrences that do not overlap, first to last, and returns how many.
  int ReplaceAll(Graph& graph) const;
  bool operator()(Graph& graph) const { return ReplaceAll(graph) > 0; }

 private:
  using Function = std::function<FlatTree(std::vector<Tensor>)>;

  template <typename F, typename... Examples>
  static Function Adapt(F function, const Examples&... examples) {
    return [function = std::move(function),
            tuple = std::tuple(examples...)](std::vector<Tensor> leaves) {
      return internal::CallOnLeaves(function, tuple, Flatten(tuple).spec, std::move(leaves));
    };
  }

  static Program TracePattern(const FlatTree& examples, const Function& pattern);
  void Replace(Graph& graph, const Match& match, Node* position) const;

  Program pattern_;
  Function replacement_;
  std::function<bool(const Match&)> filter_;
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_REWRITE_H_
