// Our side of the inference suite. A timed call is Executable::Run, which allocates its result.
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "isotrace/benchmarks/comparison/ours/mlp.h"
#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/load_bert.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::comparison {
namespace {

Tensor Pointwise(const Tensor& x) {
  Tensor y = tanh(0.5 * x + 1) * sigmoid(x);
  y *= rsqrt(mean(y * y, -1, /*keepdim=*/true) + 1e-6);
  return softmax(y + x, -1);
}

Executable CompileOrThrow(const absl::StatusOr<Program>& program) {
  return ValueOrThrow(Compile(ValueOrThrow(program)));
}

// oneDNN falls back on its slow reference code without a word, so look at what ran.
std::string CheckedKernels(const Executable& executable, const std::vector<Tensor>& inputs) {
  std::set<std::string> kernels;
  for (const StepProfile& step : ValueOrThrow(executable.Profile(inputs))) {
    if (step.kernel.starts_with("onednn:") && absl::StrContains(step.kernel, "ref")) {
      Fail(step.calls, " runs on a reference implementation: ", step.kernel);
    }
    kernels.insert(step.kernel);
  }
  return absl::StrJoin(kernels, " ");
}

Prepared Running(const Executable& executable, const std::vector<Tensor>& inputs) {
  const auto run = [=] { return ValueOrThrow(executable.Run(inputs)); };
  return {run().at(0), run, {{"kernels", CheckedKernels(executable, inputs)}}};
}

}  // namespace

Prepared Prepare(const Task& task) {
  if (task.model == "minilm") {
    // One trace and one compile serve all the encoder's rows.
    static const Executable encoder = CompileOrThrow(
        ValueOrThrow(examples::LoadBert(task.settings.at("folder"))).TraceForAllSizes());
    return Running(encoder, {task.tensors.at("ids"), task.tensors.at("mask")});
  }
  const Tensor& x = task.tensors.at("x");
  return Running(
      CompileOrThrow(task.model == "mlp" ? Trace(Mlp::For(task), x) : Trace(Pointwise, x)), {x});
}

}  // namespace isotrace::comparison
