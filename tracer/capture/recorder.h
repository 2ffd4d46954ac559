// The mode that turns the calls that reach it into a graph.
#ifndef ISOTRACE_TRACER_CAPTURE_RECORDER_H_
#define ISOTRACE_TRACER_CAPTURE_RECORDER_H_

#include <functional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "isotrace/ir/graph.h"
#include "isotrace/tracer/decompositions.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace::internal {

struct RecorderOptions {
  // Ops also run on the values behind the handles.
  bool computes = false;
  bool isolated = true;
  Isolation::Keep keep = Isolation::Keep::kObservers;
  ShapeEnv::Policy policy = ShapeEnv::Policy::kCheckExamples;
  const Decompositions* decompositions = nullptr;
  // The ops whose entries in that table are running, and which are therefore recorded.
  std::vector<const Op*> opening;
  // Sees each call that the table would open, and may keep it whole. Not for a trace that computes.
  std::function<bool(const Node&)> keeps;
  // With a table, emulated calls are opened too, whatever it and `keeps` say.
  bool emulates = false;
};

// One trace: add the placeholders, then Record once.
class Recorder final : public DispatchMode {
 public:
  explicit Recorder(RecorderOptions options);

  ShapeEnv& sizes() { return graph_.sizes(); }
  // A symbol's value for the modes below: an integer, or a size of the enclosing trace.
  void SetValue(const Symbol& symbol, const SymInt& value) { values_.try_emplace(symbol, value); }
  // Returns what the function gets in place of `value`, which may be undefined.
  Tensor AddPlaceholder(std::string_view name, Type type, const Tensor& value);
  // The same for a capture that is known beforehand. Others are added when an op uses them.
  Tensor AddCapture(std::string_view name, Type type, const Tensor& value);

  // Runs `function` with this mode on the stack, and makes its results the graph's.
  Graph Record(absl::FunctionRef<std::vector<Tensor>()> function);

  bool Keeps(const Op& /*composite*/) const override { return true; }
  bool IsLevel() const override { return true; }
  Tensors Handle(const OpCall& call) override;

 private:
  Tensors Open(const OpCall& call, const OpFunction& decomposition);
  Tensors RecordCall(const OpCall& call);
  Nodes OperandsOf(const OpCall& call);
  void WrapResults(Node& call, Tensors& values);
  Tensors PassDown(const OpCall& call);
  SymInt ValueOf(const Symbol& symbol) const;

  Tensor HandleFor(Node& node, Tensor inner, const Op* op);
  Node* NodeFor(const Tensor& tensor);
  bool Import(const Symbol& symbol);
  void CaptureSymbols(const SymInt& size);
  Graph Finish(const std::vector<Tensor>& results);

  RecorderOptions options_;
  bool passes_down_;
  ShapeEnv* enclosing_ = ShapeEnv::Current();
  Level level_{"trace", Level::Kind::kTrace};
  Graph graph_;
  // Tensor identity to node: by slot for this trace's handles, and by address for captures.
  std::vector<Node*> nodes_;
  absl::flat_hash_map<const Type*, Node*> captured_;
  std::vector<Symbol> imported_;
  absl::flat_hash_map<Symbol, SymInt> values_;
};

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CAPTURE_RECORDER_H_
