// Runs the nodes of a graph as op functions, under the trace that records them.
#ifndef ISOTRACE_FORMATS_ONNX_GRAPH_READER_H_
#define ISOTRACE_FORMATS_ONNX_GRAPH_READER_H_

#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/formats/import/problems.h"
#include "isotrace/formats/onnx/call.h"
#include "isotrace/tracer/capture/recorder.h"

namespace isotrace::onnx {

// What a graph shares with its subgraphs and the functions that it calls.
struct Context {
  Context(const ModelProto& model, TensorReader& tensors, internal::Recorder& recorder);

  // Adds to the problems each operator, in any graph or function in use, that we lack.
  void ListUnknownOperators(const GraphProto& graph, const std::vector<Opset>& opsets,
                            int depth = 0);
  // Null for a node that calls none.
  const FunctionProto* FunctionOf(const NodeProto& node) const;

  TensorReader& tensors;
  internal::Recorder& recorder;
  formats::Problems problems;
  Known known;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
      functions;
  std::map<const FunctionProto*, bool> listed;
  // A subgraph may be read many times, but each of its initializers is one capture.
  absl::flat_hash_map<const TensorProto*, Value> weights;
  // Their names, by their data.
  absl::flat_hash_map<const Type*, std::string_view> weight_names;
  int64_t nodes_read = 0, depth = 0;
  // Of bodies that a run may never reach.
  int64_t branch_depth = 0;
};

// Ends the reading of a node whose subgraph has added a problem.
struct UnreadSubgraph {};

// A node that cannot be read goes into the problems, and what depends on it is skipped, so that one
// pass finds as much as it can.
class GraphReader {
 public:
  // `attributes` are those of the call, if this is the body of a function.
  GraphReader(Context& context, const std::vector<Opset>& opsets,
              const std::vector<BoundAttribute>& attributes, GraphReader* enclosing = nullptr)
      : context_(context), opsets_(opsets), attributes_(attributes), enclosing_(enclosing) {}

  Context& context() const { return context_; }

  // `inputs` are for those of the graph's that are no initializers. Missing ones are absent.
  std::vector<Value> Run(const GraphProto& graph, std::vector<Value> inputs);
  std::vector<Value> RunSubgraph(const GraphProto& graph, std::vector<Value> inputs);

 private:
  Value Get(std::string_view name);
  Value Weight(const TensorProto& proto);
  void RunNode(const NodeProto& node);
  std::vector<Value> Evaluate(const NodeProto& node);
  std::vector<BoundAttribute> Bind(const NodeProto& node);

  Context& context_;
  const std::vector<Opset>& opsets_;
  const std::vector<BoundAttribute>& attributes_;
  GraphReader* enclosing_;
  absl::flat_hash_map<std::string_view, Value> values_;
  absl::flat_hash_map<std::string_view, const TensorProto*> initializers_;
};

// Those of a graph's inputs that a caller gives.
std::vector<const ValueInfo*> TrueInputs(const GraphProto& graph);

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_GRAPH_READER_H_
