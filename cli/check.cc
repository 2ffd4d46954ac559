#include "isotrace/cli/check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace::cli {
namespace {

// Sums in another order differ by less.
constexpr double kRounding = 2e-5;

struct Difference {
  Difference(const Tensor& result, const Tensor& exact) {
    if (!result.type().Is(exact.type())) return;
    const auto wide = [](const Tensor& x) {
      return to(IsComplex(x.dtype()) ? view_as_real(x) : x, DType::kFloat64);
    };
    const Tensor a = wide(result), b = wide(exact);
    // Equal infinities, and NaN on both sides, agree.
    const Tensor error = where(a == b || (a != a && b != b), 0, abs(a - b));
    const Tensor finite = where(isfinite(b), b, 0);
    const auto squares = sum(error * error).item<double>();
    relative = squares == 0 ? 0 : std::sqrt(squares / sum(finite * finite).item<double>());
    if (std::isnan(relative)) relative = kInfinity;
    largest = squares == 0 ? 0 : amax(error).item<double>();
  }

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  double relative = kInfinity;  // Of the norms.
  double largest = kInfinity;
};

// Runs a graph op by op, and each call that may multiply or look up once more under the options.
class F32Run : public Interpreter {
 public:
  F32Run(const Graph& graph, CompileOptions options)
      : Interpreter(graph), options_(std::move(options)), is_constant_(graph.id_limit()) {
    for (const Node* capture : graph.captures()) is_constant_[capture->id()] = true;
  }

  // Of each call by itself, on exact operands.
  std::vector<std::pair<double, const Node*>> errors;

 private:
  Tensors RunCall(const Node& node, const OpCall& call) override {
    Tensors exact = Interpreter::RunCall(node, call);
    const auto is_constant = [&](const Node* x) {
      return !x->type().is_tensor() || IsConstant(*x);
    };
    if (node.has_effect() || node.is_tuple() || !node.type().is_tensor()) return exact;
    is_constant_[node.id()] =
        node.size_inputs().empty() && std::ranges::all_of(node.inputs(), is_constant) &&
        std::ranges::all_of(node.inputs(), [](const Node* x) { return x->type().is_static(); });
    const auto is_matrix = [](const Tensor& x) {
      return x.defined() && x.type().is_tensor() && x.dim() >= 2;
    };
    if (IsConstant(node) || node.op().is_pointwise() || node.op().traits().view ||
        !IsFloating(node.type().dtype()) || std::ranges::count_if(call.inputs, is_matrix) == 0) {
      return exact;
    }
    errors.emplace_back(Difference(RunAlone(node, call), exact[0]).relative, &node);
    return exact;
  }

  bool IsConstant(const Node& node) const {
    return (node.is_call() || node.kind() == Node::Kind::kCapture) && is_constant_[node.id()];
  }

  // Weights stay constants, and those that are quantised already stay so.
  Node* Operand(Graph& graph, const Node& node, const Tensor& value,
                std::vector<Tensor>& inputs) const {
    if (!node.type().is_tensor()) return graph.Literal(value.defined() ? value.type() : Type());
    if (!IsConstant(node)) {
      inputs.push_back(value);
      return graph.AddPlaceholder("x", value.type());
    }
    if (!node.is_call() || !IsStored(node)) return AddConstant(graph, value.Peek());
    return CopyStored(graph, node);
  }

  // Whether it is a capture under views, conversions and `dequantize`.
  static bool IsStored(const Node& node, int depth = 0) {
    constexpr int kMaxDepth = 6;
    if (!node.is_call()) return true;
    const std::string_view op = node.op().name();
    return depth < kMaxDepth &&
           (node.op().traits().view || op == "to" || op == "iso::dequantize" || op == "full" ||
            op == "transpose") &&
           std::ranges::all_of(
               node.inputs(), [&](const Node* x) { return IsStored(*x, depth + 1); });
  }

  static Node* CopyStored(Graph& graph, const Node& node) {
    if (!node.type().is_tensor()) return graph.Literal(node.type());
    if (!node.is_call()) return AddConstant(graph, CapturedValue(node));
    Nodes inputs;
    for (const Node* input : node.inputs()) inputs.push_back(CopyStored(graph, *input));
    return graph.AddCall(node.op(), std::move(inputs), node.attrs());
  }

  Tensor RunAlone(const Node& node, const OpCall& call) const {
    Graph graph;
    std::vector<Tensor> inputs;
    Nodes operands;
    for (size_t i = 0; i < call.inputs.size(); ++i)
      operands.push_back(Operand(graph, *node.input(i), call.inputs[i], inputs));
    graph.SetOutputs({graph.AddCall(call.op, std::move(operands), call.attrs)});
    const Program program = ValueOrThrow(Program::FromGraph(std::move(graph)));
    return ValueOrThrow(ValueOrThrow(Compile(program, options_)).Run(inputs))[0];
  }

  CompileOptions options_;
  std::vector<bool> is_constant_;  // By node id.
};

std::string WorstCalls(const Graph& graph, const CompileOptions& options,
                       const std::vector<Tensor>& inputs) {
  constexpr size_t kMostListed = 10;
  F32Run run(graph, options);
  run.Run(inputs);
  auto& errors = run.errors;
  std::erase_if(errors, [](const auto& entry) { return entry.first < kRounding; });
  if (errors.empty()) return "\nNo call adds more than the rounding of f32.\n";
  std::ranges::stable_sort(errors, std::greater(), &std::pair<double, const Node*>::first);
  std::string text = absl::StrCat("\nThe calls that add most error to their own result, of ",
                                  errors.size(), ":\n");
  for (size_t i = 0; i < std::min(kMostListed, errors.size()); ++i) {
    const auto& [error, call] = errors[i];
    absl::StrAppendFormat(&text, "  %.2e  %s = %s(", error, call->name(), call->op().name());
    std::string_view separator;
    for (const Node* input : call->inputs()) {
      if (input->type().is_tensor())
        absl::StrAppend(&text, std::exchange(separator, ", "), input->name());
    }
    text += ")\n";
  }
  return text;
}

}  // namespace

std::string CheckAgainstF32(const Model& model, const CompileOptions& options,
                            const std::vector<Tensor>& inputs, const std::vector<Tensor>& results) {
  if (model.program.graph().draws())
    return "\nThe model draws random numbers, so two runs cannot be compared.\n";
  const Executable plain = ValueOrThrow(
      Compile(model.program, {.threads = options.threads, .kernels = options.kernels}));
  const std::vector<Tensor> exact = ValueOrThrow(plain.Run(inputs));
  const std::vector<std::string> names = model.OutputNames();
  std::string text = "\nErrors against f32:\n";
  for (size_t i = 0; i < names.size(); ++i) {
    if (!results[i].type().is_tensor()) continue;
    if (!results[i].type().Is(exact[i].type())) {
      absl::StrAppend(&text, "  ", names[i], ": in f32 it is ", exact[i].type(), "\n");
    } else if (IsFloating(RealDType(results[i].dtype()))) {
      const Difference difference(results[i], exact[i]);
      absl::StrAppendFormat(&text, "  %s: %.2e of its norm, and at most %.3g\n", names[i],
                            difference.relative, difference.largest);
    } else {
      absl::StrAppend(&text, "  ", names[i], ": ", sum(results[i] != exact[i]).item<int64_t>(),
                      " of ", results[i].numel(), " elements differ\n");
    }
  }
  return text + WorstCalls(model.program.graph(), options, inputs);
}

}  // namespace isotrace::cli
