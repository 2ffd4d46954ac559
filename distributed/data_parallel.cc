#include "isotrace/distributed/data_parallel.h"

#include <map>

#include "isotrace/distributed/ops.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::internal {
namespace {

using distributed::kAllReduceStart;
using distributed::kAllReduceWait;

void DrawByRank(Graph& graph, const ProcessGroup& group) {
  Node* rank = nullptr;
  for (Node& node : graph) {
    if (!node.Calls(prim::next_key)) continue;
    const Graph::InsertBefore after(graph, node.next());
    if (rank == nullptr) rank = graph.AddCall(distributed::kGroupRank, {}, {group.name});
    graph.ReplaceAllUses(&node, graph.AddCall(prim::fold_in, {&node, rank}));
  }
}

class Averager {
 public:
  Averager(Graph& graph, const DataParallelOptions& options)
      : graph_(graph), options_(options), attrs_{"mean", options.group.name} {}

  void Run() {
    Nodes results = graph_.output()->inputs();
    std::map<Node*, Node*> means;
    for (Node* result : results) {
      if (result->type().is_tensor() && IsFloating(result->type().dtype())) means[result] = nullptr;
    }
    // In the order in which the graph makes them, which for gradients is from the last layer back.
    std::vector<Node*> made;
    for (Node& node : graph_) {
      if (means.contains(&node)) made.push_back(&node);
    }
    for (Node* result : made) Add(result);
    for (auto& [dtype, bucket] : open_) Start(bucket, graph_.output());

    const Graph::InsertBefore last(graph_, graph_.output());
    for (const Bucket& bucket : started_) {
      const Nodes averaged = graph_.AddResults(
          graph_.AddCall(kAllReduceWait, {bucket.operands.begin(), bucket.operands.end()}, attrs_));
      for (size_t i = 0; i < averaged.size(); ++i)
        means[bucket.results[i]] = Converted(averaged[i], bucket.results[i]->type().dtype());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (means.contains(results[i])) graph_.SetInput(graph_.output(), i, means[results[i]]);
    }
  }

 private:
  struct Bucket {
    std::vector<Node*> results, operands;
    size_t bytes = 0;
  };

  static DType WideOf(const Node& x) {
    return x.type().dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  }
  Node* Converted(Node* x, DType dtype) {
    return x->type().dtype() == dtype ? x : graph_.AddCall(prim::to, {x}, {dtype});
  }

  void Add(Node* result) {
    Bucket& bucket = open_[WideOf(*result)];
    bucket.results.push_back(result);
    bucket.bytes += ByteSize(WideOf(*result)) * ElementsOf(*result);
    if (bucket.bytes >= options_.bucket_bytes && result->is_call()) Start(bucket, result->next());
  }

  static size_t ElementsOf(const Node& x) {
    return x.type().is_static() ? x.type().numel().value() : 0;
  }

  void Start(Bucket& bucket, Node* before) {
    if (bucket.results.empty()) return;
    const Graph::InsertBefore here(graph_, before);
    for (Node* result : bucket.results)
      bucket.operands.push_back(Converted(result, WideOf(*result)));
    graph_.AddCall(kAllReduceStart, {bucket.operands.begin(), bucket.operands.end()}, attrs_);
    started_.push_back(std::exchange(bucket, {}));
  }

  Graph& graph_;
  const DataParallelOptions& options_;
  Attrs attrs_;
  std::map<DType, Bucket> open_;
  std::vector<Bucket> started_;
};

}  // namespace

FlatTree DataParallelFlat(const DataParallelOptions& options, const FlatTree& arguments,
                          FlatFunction function) {
  if (options.group.size == 1) return function(arguments.leaves);
  // So that each key shows.
  const Decompositions drawing = Decompositions::Where([](const Op& op) { return op.draws(); });
  const Program local =
      TraceFlat({.mode = TraceMode::kFake, .decompositions = drawing}, arguments, function);
  const Program parallel = ValueOrThrow(local.Edit([&](Graph& graph) {
    DrawByRank(graph, options.group);
    Averager(graph, options).Run();
  }));
  return {parallel.Call(arguments.leaves), local.result_structure()};
}

}  // namespace isotrace::internal
