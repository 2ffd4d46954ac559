#include "isotrace/runtime/compile.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"
#include "isotrace/runtime/eager/eager.h"
#include "isotrace/runtime/execute/compiled_graph.h"
#include "isotrace/runtime/execute/spill.h"
#include "isotrace/runtime/lower/precision.h"
#include "isotrace/runtime/optimize/optimize.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

using Compute = CompileOptions::Compute;
using Weights = CompileOptions::Weights;

// More than any machine has, and few enough that starting them cannot exhaust the process.
constexpr int kMaxThreads = 1024;

void CheckOptions(const CompileOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Fail("threads must be in [0, ", kMaxThreads, "], not ", options.threads);
  }
  if (options.cached_plans == 0) Fail("cached_plans must be at least 1");
  if (options.int8_weights && absl::c_linear_search(options.disabled, "pack_weights")) {
    Fail("int8_weights needs pack_weights, which is disabled");
  }
  if (options.compute == Compute::kInt8 &&
      absl::c_linear_search(options.disabled, "pack_weights")) {
    Fail("computing in int8 needs pack_weights, which is disabled");
  }
  const std::vector<std::string> names = OptimizationNames();
  for (const std::string& name : options.disabled) {
    if (absl::c_linear_search(names, name)) continue;
    Fail("no optimisation is named '", name, "'; there are ", absl::StrJoin(names, ", "));
  }
}

// Whether kernels may read the tensor without any trace or transform having to know.
bool IsPlain(const Tensor& tensor) {
  return !tensor.defined() || (tensor.has_data() && !IsLiveHandle(tensor));
}

bool IsConstant(const Node* capture) {
  const Tensor& value = CapturedValue(*capture);
  return capture->type().is_static() && IsPlain(value) && value.type().is_static();
}

size_t CapturedBytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Node* capture : graph.captures()) bytes += ByteCount(capture->type());
  return bytes;
}

// A result that is just a borrowed input or capture would dangle once the caller has moved on.
void StopBorrowing(Tensor& result) {
  if (result.handle() != nullptr || !result.IsBorrowed()) return;
  Tensor copy = Tensor::Uninitialized(result.type());
  std::memcpy(copy.mutable_data(), result.data(), ByteCount(result.type()));
  result = std::move(copy);
}

Program With(const Program& program, Graph graph, internal::WeightTable table) {
  return {std::move(graph), program.argument_structure(), program.result_structure(),
          std::move(table)};
}

void RestorePacked(const Program& program, runtime::WeightCache& weights) {
  for (const Node* capture : program.graph().captures()) {
    if (!capture->type().is_tensor()) continue;
    weights.Name(capture->name(), {static_cast<const std::byte*>(CapturedValue(*capture).data()),
                                   ByteCount(capture->type())});
  }
  runtime::WeightCache::Saved saved;
  for (const auto& [key, bytes] : program.weight_table().packed)
    saved[key] = {{std::make_shared<const Tensor>(bytes), bytes.data()}, ByteCount(bytes.type())};
  weights.Restore(std::move(saved));
}

template <typename Body>
auto CatchWithin(const RunLimits& limits, const Body& body) {
  return Catch([&] {
    const LimitScope scope(limits);
    return body();
  });
}

}  // namespace

struct Executable::State {
  State(Program source, const CompileOptions& options)
      : program(std::move(source)),
        context{.threads = options.threads,
                .providers = runtime::Providers(options),
                .cached_plans = options.cached_plans,
                .fusions = {runtime::IsEnabled(options, "fuse_loops"),
                            runtime::IsEnabled(options, "fuse_epilogues")},
                .pack_weights = runtime::IsEnabled(options, "pack_weights"),
                .reuse_memory = runtime::IsEnabled(options, "reuse_memory"),
                .winograd = runtime::IsEnabled(options, "winograd"),
                .weight_format = options.int8_weights ? "i8" : ""},
        wanted(options.compute) {
    // A program that closes over values of a running trace or transform can only be replayed.
    if (!std::ranges::all_of(program.graph().captures(), IsConstant)) return;
    const Isolation isolation(Isolation::Keep::kNothing);
    // Folding constants runs kernels.
    const runtime::EagerBackend backend(options.threads);
    const BackendScope scope(backend);
    if (!options.spill_folder.empty()) {
      Graph spilled = program.graph().Clone();
      runtime::SpillCaptures(spilled, options.spill_folder);
      program = With(program, std::move(spilled), program.weight_table());
    }
    runtime::Optimized optimized =
        runtime::Optimize(program.graph().Clone(), options, context.providers);
    if (!options.spill_folder.empty())
      runtime::SpillCaptures(optimized.graph, options.spill_folder);
    RestorePacked(program, context.weights);
    context.bf16 = optimized.compute == CompileOptions::Compute::kBFloat16;
    auto graph = std::make_shared<const Graph>(std::move(optimized.graph));
    context.weights.Expect(CapturedBytes(*graph));
    compiled.emplace(std::move(graph), context);
  }

  void Run(const runtime::RunArguments& arguments) const {
    Compute(arguments);
    for (size_t i = 0; i < arguments.outputs.size(); ++i) {
      Tensor& result = arguments.outputs[i];
      if (arguments.buffers != nullptr) {
        result = arguments.buffers->Fill(i, result);
      } else {
        StopBorrowing(result);
      }
    }
  }

  void Compute(runtime::RunArguments arguments) const {
    const absl::Span<const Tensor> inputs = arguments.inputs;
    if (!compiled || AnyModeActive() || !std::ranges::all_of(inputs, IsPlain)) {
      std::ranges::move(program.Call({inputs.begin(), inputs.end()}), arguments.outputs.begin());
      return;
    }
    std::vector<Tensor> revived;
    if (std::ranges::any_of(inputs, &Tensor::handle)) {
      for (const Tensor& input : inputs) revived.push_back(input.handle() ? Revive(input) : input);
      arguments.inputs = revived;
    }
    compiled->Run(arguments);
  }

  std::vector<Tensor> Run(absl::Span<const Tensor> inputs, std::vector<Tensor>* donor,
                          std::vector<StepProfile>* profile) const {
    std::vector<Tensor> outputs(result_count());
    Run({inputs, absl::MakeSpan(outputs), donor, profile});
    return outputs;
  }

  size_t result_count() const { return program.graph().output()->inputs().size(); }

  Program program;
  runtime::Context context;
  CompileOptions::Compute wanted;
  std::optional<runtime::CompiledGraph> compiled;
};

absl::StatusOr<std::vector<Tensor>> Executable::Run(const std::vector<Tensor>& inputs,
                                                    const RunLimits& limits) const {
  return CatchWithin(limits, [&] { return state_->Run(inputs, nullptr, nullptr); });
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(std::vector<Tensor>&& inputs,
                                                    const RunLimits& limits) const {
  return CatchWithin(limits, [&] { return state_->Run(inputs, &inputs, nullptr); });
}

std::vector<Tensor> Executable::RunTree(FlatTree arguments,
                                        absl::FunctionRef<void()> on_donation) const {
  std::vector<Tensor> inputs = internal::Arrange(program().argument_structure(), arguments),
                      outputs(state_->result_count());
  arguments.leaves.clear();
  state_->Run({.inputs = inputs,
               .outputs = absl::MakeSpan(outputs),
               .donor = &inputs,
               .on_donation = on_donation});
  return outputs;
}

void Executable::RunSalvaging(std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  outputs.resize(state_->result_count());
  state_->Run(
      {.inputs = inputs, .outputs = absl::MakeSpan(outputs), .donor = &inputs, .salvages = true});
}

absl::Status Executable::RunInto(absl::Span<const Tensor> inputs, std::vector<Tensor>& outputs,
                                 const RunLimits& limits) const {
  return CatchWithin(limits, [&] {
    if (outputs.size() == state_->result_count()) {
      state_->Run({inputs, absl::MakeSpan(outputs)});
    } else {
      outputs = state_->Run(inputs, nullptr, nullptr);
    }
  });
}

absl::StatusOr<std::vector<Tensor>> Executable::RunIntoBuffers(
    absl::Span<const Tensor> inputs, absl::Span<const OutputBuffer> buffers,
    const RunLimits& limits) const {
  return CatchWithin(limits, [&] {
    std::vector<Tensor> outputs(state_->result_count());
    if (buffers.size() != outputs.size()) {
      Fail("the program has ", outputs.size(), " results, but ", buffers.size(),
           " buffers were given");
    }
    runtime::OutputBuffers memory;
    for (const OutputBuffer& buffer : buffers) memory.Add(buffer.data, buffer.bytes);
    memory.CheckApart(inputs);
    state_->Run({.inputs = inputs, .outputs = absl::MakeSpan(outputs), .buffers = &memory});
    return outputs;
  });
}

absl::StatusOr<std::vector<StepProfile>> Executable::Profile(std::vector<Tensor> inputs) const {
  return Catch([&] {
    std::vector<StepProfile> profile;
    state_->Run(inputs, &inputs, &profile);
    for (StepProfile& step : std::views::reverse(profile)) step.start -= profile[0].start;
    return profile;
  });
}

const Program& Executable::program() const { return state_->program; }

Program Executable::PackedProgram() const {
  internal::WeightTable table = {program().weight_table().names};
  for (const auto& [key, bytes] : state_->context.weights.Save())
    table.packed[key] = Tensor::FromMemory(DType::kUInt8, {bytes.size}, bytes.data);
  return With(program(), program().graph().Clone(), std::move(table));
}

const Graph& Executable::graph() const {
  return state_->compiled ? state_->compiled->graph() : program().graph();
}

std::vector<std::vector<const Node*>> Executable::fused_groups() const {
  std::vector<std::vector<const Node*>> groups;
  if (state_->compiled) state_->compiled->ListFusedGroups(groups);
  return groups;
}

std::string Executable::ToString() const {
  // It prepares kernels, and a provider may trace as it does so.
  const Isolation isolation(Isolation::Keep::kNothing);
  if (!state_->compiled) return program().ToString();
  std::string text = state_->compiled->ToString();
  if (runtime::UsefulCompute(state_->wanted) != state_->wanted) {
    absl::StrAppend(&text, "products run in f32: this processor has nothing faster for ",
                    state_->wanted == Compute::kInt8 ? "int8\n" : "bf16\n");
  }
  return text;
}

Executable::Statistics Executable::statistics() const {
  if (!state_->compiled) return {};
  return {state_->compiled->cached_plans(), state_->context.weights.packed_bytes(),
          state_->compiled->arena_bytes(), state_->compiled->live_bytes()};
}

absl::StatusOr<Executable> Compile(const Program& program, const CompileOptions& options) {
  return Catch([&] {
    CheckOptions(options);
    return Executable(std::make_shared<const Executable::State>(program, options));
  });
}

absl::StatusOr<Program> QuantizeWeights(const Program& program, CompileOptions::Weights weights) {
  if (weights == Weights::kAsStored) return program;
  return program.Edit([&](Graph& graph) {
    if (!std::ranges::all_of(graph.captures(), IsConstant))
      Fail(
          "the program has captured values of a running trace or transform, or fake ones, which "
          "cannot be quantised");
    const Isolation isolation(Isolation::Keep::kNothing);
    const runtime::EagerBackend backend(/*threads=*/0);
    const BackendScope scope(backend);
    runtime::QuantizeWeights(graph, runtime::BitsOf(weights), /*tables=*/true);
  });
}

std::vector<std::string> ProviderNames() {
  const runtime::Providers providers;
  std::vector<std::string> names;
  for (const runtime::Provider* provider : providers.list()) names.emplace_back(provider->name());
  return names;
}

std::vector<std::string> OptimizationNames() {
  return {"dead_code",
          "common_subexpressions",
          "simplify",
          "keep_f32",
          "recognize_integers",
          "recognize_activations",
          "recognize_attention",
          "fold_constants",
          "fold_affine",
          "merge_projections",
          "fuse_loops",
          "fuse_epilogues",
          "pack_weights",
          "reuse_memory",
          "winograd"};
}

}  // namespace isotrace
