#include "isotrace/tracer/control/subgraph.h"

#include <algorithm>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/capture/trace_inputs.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::internal {
namespace {

// Derives each key that a body draws from one that is given, which makes the body a pure function.
// A derivative can then run it again and meet the same numbers.
class DeriveKeys final : public DispatchMode {
 public:
  DeriveKeys(Tensor key, int64_t step) : key_(std::move(key)), step_(step) {}

  bool Keeps(const Op& composite) const override { return !composite.draws(); }
  Tensors Handle(const OpCall& call) override {
    if (call.op != prim::next_key) return Dispatch(call);
    return {Apply(prim::fold_in, key_, Tensor::Number(drawn_ += step_))};
  }

 private:
  Tensor key_;
  int64_t step_;
  int64_t drawn_ = 0;
};

// Static sizes stay static, and sizes of the enclosing trace become the subgraph's own symbols.
Graph TraceOnTypes(Isolation::Keep keep, const std::vector<std::string>& names,
                   absl::Span<const Tensor> examples,
                   absl::FunctionRef<std::vector<Tensor>(std::vector<Tensor>)> function) {
  Recorder recorder({.keep = keep, .policy = ShapeEnv::Policy::kDefer});
  std::vector<Tensor> inputs =
      AddInputs(recorder, {.mode = TraceMode::kFake}, names, {examples.begin(), examples.end()});
  return recorder.Record([&] { return function(std::move(inputs)); });
}

}  // namespace

Body TraceBody(const std::vector<Tensor>& arguments, FlatFunction function) {
  Body body;
  body.graph = TraceOnTypes(Isolation::Keep::kObservers,
                            std::vector<std::string>(arguments.size(), "operand"), arguments,
                            [&](std::vector<Tensor> inputs) {
                              FlatTree result = function(std::move(inputs));
                              body.results = std::move(result.spec);
                              return std::move(result.leaves);
                            });
  for (const std::any& value : body.graph.LiftCaptures())
    body.closed_over.push_back(std::any_cast<Tensor>(value));
  return body;
}

SharedOperands::SharedOperands(const std::vector<const Body*>& bodies,
                               const std::source_location& source) {
  for (const Body* body : bodies) {
    if (body->graph.draws() && !key_.defined()) key_ = Apply(prim::next_key, source);
    for (const Tensor& value : body->closed_over) {
      if (PositionOf(value) == closed_over_.size()) closed_over_.push_back(value);
    }
  }
}

size_t SharedOperands::PositionOf(const Tensor& closed_over) const {
  const auto same = [&](const Tensor& other) {
    return other.type().is_number() ? other.type().Is(closed_over.type()) : other.Is(closed_over);
  };
  return std::ranges::find_if(closed_over_, same) - closed_over_.begin();
}

Tensors SharedOperands::With(const std::vector<Tensor>& arguments) const {
  Tensors operands(keys(), key_);
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  operands.insert(operands.end(), closed_over_.begin(), closed_over_.end());
  return operands;
}

Attr SharedOperands::Close(const Body& body, const std::vector<Tensor>& arguments,
                           KeyUse use) const {
  std::vector<std::string> names(keys(), "key");
  names.resize(keys() + arguments.size(), "operand");
  for (const Tensor& value : closed_over_)
    names.emplace_back(value.type().is_number() ? "size" : "capture");

  const auto replay = [&](const std::vector<Tensor>& operands) {
    const absl::Span<const Tensor> after_key = absl::MakeConstSpan(operands).subspan(keys());
    std::vector<Tensor> inputs(after_key.begin(), after_key.begin() + arguments.size());
    for (const Tensor& value : body.closed_over)
      inputs.push_back(after_key[arguments.size() + PositionOf(value)]);
    if (keys() == 0) return Interpreter(body.graph).Run(inputs);
    // A loop's condition and body share a key, so they count in opposite directions from it.
    DeriveKeys mode(operands[0], use == KeyUse::kCarry ? 1 : -1);
    const ModeScope scope(mode);
    std::vector<Tensor> results = Interpreter(body.graph).Run(inputs);
    if (use == KeyUse::kCarry)
      results.insert(results.begin(), Apply(prim::fold_in, operands[0], Tensor::Number(0)));
    return results;
  };
  return std::make_shared<const Graph>(
      TraceOnTypes(Isolation::Keep::kNothing, names, With(arguments), replay));
}

}  // namespace isotrace::internal
