// Our side of the inference suite. Like the rivals' calls, a timed one reuses its result's memory.
#include <chrono>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "isotrace/benchmarks/comparison/ours/options.h"
#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/load_bert.h"
#include "isotrace/formats/onnx.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::comparison {
namespace {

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

std::map<std::string, std::string> FactsOf(const Executable& executable,
                                           const std::vector<Tensor>& inputs) {
  size_t weights = 0;
  for (const Tensor& weight : executable.program().captures()) {
    weights += weight.numel().value() * ByteSize(weight.dtype());
  }
  const Executable::Statistics statistics = executable.statistics();
  return {{"kernels", CheckedKernels(executable, inputs)},
          {"weight_bytes", absl::StrCat(weights)},
          {"arena_bytes", absl::StrCat(statistics.arena_bytes)},
          {"live_bytes", absl::StrCat(statistics.live_bytes)}};
}

Prepared Running(const Executable& executable, const std::vector<Tensor>& inputs) {
  const Tensor result = ValueOrThrow(executable.Run(inputs)).at(0);
  return {result,
          [=, outputs = std::vector<Tensor>()]() mutable {
            ThrowIfError(executable.RunInto(inputs, outputs));
          },
          FactsOf(executable, inputs)};
}

std::function<void()> WithVaryingLengths(const Executable& executable,
                                         const std::vector<Tensor>& inputs, const Tensor& lengths) {
  return [=, lengths = lengths.ToVector<int64_t>(), calls = size_t{0}]() mutable {
    const int64_t length = lengths[calls++ % lengths.size()];
    std::vector<Tensor> prefixes;
    prefixes.reserve(inputs.size());
    for (const Tensor& input : inputs)
      prefixes.push_back(input.WithType({input.dtype(), {1, length}}));
    ValueOrThrow(executable.Run(prefixes));
  };
}

// The last `count` results become the last inputs, whose memory they take over.
std::function<void()> WithState(const Executable& executable, std::vector<Tensor> inputs,
                                size_t count) {
  return [=]() mutable {
    std::vector<Tensor> next(inputs.begin(), inputs.end() - count);
    const std::vector<Tensor> results = ValueOrThrow(executable.Run(std::move(inputs)));
    next.insert(next.end(), results.end() - count, results.end());
    inputs = std::move(next);
  };
}

}  // namespace

Prepared Prepare(const Task& task) {
  if (task.model == "encoder") {
    // One trace and one compile serve all its rows.
    static const Executable encoder = CompileOrThrow(
        ValueOrThrow(examples::LoadBert(task.settings.at("folder"))).TraceForAllSizes());
    return Running(encoder, {task.tensors.at("ids"), task.tensors.at("mask")});
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string& path = task.settings.at("archive");
  ModelState state;
  const Program program = ValueOrThrow(path.ends_with(".pt2")    ? LoadPt2(path, &state)
                                       : path.ends_with(".onnx") ? LoadOnnx(path)
                                                                 : Load(path));
  const CompileOptions options = CompileOptionsOf(task);
  if (const auto save = task.settings.find("save"); save != task.settings.end())
    ThrowIfError(Save(save->second, ValueOrThrow(QuantizeWeights(program, options.weights))));
  const Executable executable = ValueOrThrow(Compile(program, options));
  std::vector<Tensor> inputs;
  for (const Node* input : program.graph().placeholders()) {
    inputs.push_back(
        (state.buffers.contains(input->name()) ? state.buffers : task.tensors).at(input->name()));
  }
  ValueOrThrow(executable.Run(inputs));
  const std::chrono::duration<double> started = std::chrono::steady_clock::now() - start;
  Prepared prepared = Running(executable, inputs);
  // NumPy has no bf16.
  if (prepared.result.dtype() == DType::kBFloat16)
    prepared.result = to(prepared.result, DType::kFloat32);
  prepared.facts["start_seconds"] = absl::StrCat(started.count());
  if (const auto lengths = task.tensors.find("lengths"); lengths != task.tensors.end()) {
    prepared.call = WithVaryingLengths(executable, inputs, lengths->second);
  }
  if (!state.buffers.empty()) prepared.call = WithState(executable, inputs, state.buffers.size());
  return prepared;
}

}  // namespace isotrace::comparison
