#include "isotrace/runtime/compile.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/passes.h"
#include "isotrace/runtime/compiled_graph.h"
#include "isotrace/runtime/passes.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

// More than any machine has, and few enough that starting them cannot exhaust the process.
constexpr int kMaxThreads = 1024;

void CheckOptions(const CompileOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Fail("threads must be in [0, ", kMaxThreads, "], not ", options.threads);
  }
  if (options.cached_plans == 0) Fail("cached_plans must be at least 1");
  const std::vector<std::string> names = OptimizationNames();
  for (const std::string& name : options.disabled) {
    if (absl::c_linear_search(names, name)) continue;
    Fail("no optimisation is named '", name, "'; there are ", absl::StrJoin(names, ", "));
  }
}

bool IsEnabled(const CompileOptions& options, std::string_view name) {
  return !absl::c_linear_search(options.disabled, name);
}

Graph Optimize(Graph graph, const CompileOptions& options) {
  PassPipeline passes;
  const auto add = [&](const std::string& name, Pass pass) {
    if (IsEnabled(options, name)) passes.Add(name, std::move(pass));
  };
  add("open_composites", runtime::OpenComposites);
  // Simplifying counts users, so it wants these two before it as well as after.
  add("dead_code", EliminateDeadCode);
  add("common_subexpressions", EliminateCommonSubexpressions);
  add("simplify", runtime::Simplify);
  add("common_subexpressions", EliminateCommonSubexpressions);
  add("fold_constants",
      [&](Graph& some) { return &some == &graph && runtime::FoldConstants(some); });
  add("dead_code", EliminateDeadCode);
  ThrowIfError(passes.OnChange(options.on_pass).Run(graph).status());
  return graph;
}

// Whether kernels may read the tensor without any trace or transform having to know.
bool IsPlain(const Tensor& tensor) {
  return !tensor.defined() || (tensor.has_data() && !IsLiveHandle(tensor));
}

bool IsConstant(const Node* capture) {
  return capture->type().is_static() && IsPlain(CapturedValue(*capture));
}

}  // namespace

struct Executable::State {
  State(Program source, const CompileOptions& options)
      : program(std::move(source)),
        context{.threads = options.threads,
                .cached_plans = options.cached_plans,
                .fusions = {IsEnabled(options, "fuse_loops"), IsEnabled(options, "fuse_epilogues")},
                .pack_weights = IsEnabled(options, "pack_weights"),
                .reuse_memory = IsEnabled(options, "reuse_memory")} {
    // A program that closes over values of a running trace or transform can only be replayed.
    if (!std::ranges::all_of(program.graph().captures(), IsConstant)) return;
    const Isolation isolation(Isolation::Keep::kNothing);
    compiled.emplace(std::make_shared<const Graph>(Optimize(program.graph().Clone(), options)),
                     context);
  }

  std::vector<Tensor> Run(std::vector<Tensor>& inputs, std::vector<StepProfile>* profile) const {
    if (!compiled || AnyModeActive() || !std::ranges::all_of(inputs, IsPlain)) {
      return program.Call(inputs);
    }
    for (Tensor& input : inputs) {
      if (input.handle() != nullptr) input = Tensor(Revive(input));
    }
    return compiled->Run(absl::MakeSpan(inputs), profile);
  }

  Program program;
  runtime::Context context;
  std::optional<runtime::CompiledGraph> compiled;
};

absl::StatusOr<std::vector<Tensor>> Executable::Run(const std::vector<Tensor>& inputs) const {
  return Run(std::vector<Tensor>(inputs));
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(std::vector<Tensor>&& inputs) const {
  return Catch([&] { return state_->Run(inputs, nullptr); });
}

absl::StatusOr<std::vector<StepProfile>> Executable::Profile(std::vector<Tensor> inputs) const {
  return Catch([&] {
    std::vector<StepProfile> profile;
    state_->Run(inputs, &profile);
    return profile;
  });
}

const Program& Executable::program() const { return state_->program; }

std::string Executable::ToString() const {
  return state_->compiled ? state_->compiled->ToString() : program().ToString();
}

Executable::Statistics Executable::statistics() const {
  return {state_->compiled ? state_->compiled->cached_plans() : 0,
          state_->context.weights.packed_bytes()};
}

absl::StatusOr<Executable> Compile(const Program& program, const CompileOptions& options) {
  return Catch([&] {
    CheckOptions(options);
    return Executable(std::make_shared<const Executable::State>(program, options));
  });
}

std::vector<std::string> OptimizationNames() {
  return {"dead_code",  "common_subexpressions", "simplify",     "fold_constants",
          "fuse_loops", "fuse_epilogues",        "pack_weights", "reuse_memory"};
}

}  // namespace isotrace
