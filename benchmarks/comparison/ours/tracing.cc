// Our side of the tracing suite. A timed call traces the function and destroys the program.
#include <functional>
#include <map>
#include <string>

#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/load_bert.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::comparison {
namespace {

using Function = std::function<Tensor(const Tensor&, const Tensor&)>;

Function Chain(int ops) {
  return [ops](Tensor x, const Tensor& y) {
    for (int i = 0; i < ops / 4; ++i) x = tanh(sin(x + y) * 0.5);
    return x;
  };
}

Prepared Tracing(const Task& task, const Function& function, const Tensor& a, const Tensor& b) {
  const std::map<std::string, TraceMode> modes = {
      {"real", TraceMode::kReal}, {"fake", TraceMode::kFake}, {"symbolic", TraceMode::kSymbolic}};
  const TraceOptions options = {.mode = modes.at(task.settings.at("mode"))};
  const auto trace = [=] { return ValueOrThrow(Trace(options, function, a, b)); };
  const Program program = trace();
  return {program.Invoke(a, b), trace, {{"nodes", std::to_string(program.graph().size())}}};
}

}  // namespace

Prepared Prepare(const Task& task) {
  const auto& tensors = task.tensors;
  if (task.model == "chain") {
    return Tracing(task, Chain(std::stoi(task.settings.at("ops"))), tensors.at("x"),
                   tensors.at("y"));
  }
  const examples::Bert bert = ValueOrThrow(examples::LoadBert(task.settings.at("folder")));
  return Tracing(task, bert, tensors.at("ids"), tensors.at("mask"));
}

}  // namespace isotrace::comparison
