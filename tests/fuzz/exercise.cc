#include "isotrace/tests/fuzz/exercise.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/reference_backend.h"

namespace isotrace::fuzz {
namespace {

using List = std::vector<Tensor>;

// A kernel that has begun cannot be stopped, so larger values are planned but not computed.
constexpr double kMostElements = 1 << 14;
constexpr size_t kMemoryBytes = 4 << 20;

RunLimits Limits(size_t memory_bytes) {
  return {.memory_bytes = memory_bytes, .deadline = absl::Now() + absl::Seconds(1)};
}

// Puts every symbol at `size`, or as near as its range allows.
struct SizeExample {
  SymInt operator()(const Symbol& symbol) const {
    return std::clamp(size, symbol.range().min, symbol.range().max);
  }

  int64_t size;
};

// Whether `holds` for the type of each value, at that example.
bool AllTypes(const Graph& graph, int64_t size, absl::FunctionRef<bool(const Type&)> holds) {
  const SizeExample example{size};
  for (const Node& node : graph) {
    for (const Type& type : node.types()) {
      const absl::StatusOr<Type> sized = Catch([&] { return type.Substitute(example); });
      if (!sized.ok() || !holds(*sized)) return false;
    }
    for (const Attr& attr : node.attrs()) {
      if (attr.is_graph() && !AllTypes(*attr.graph(), size, holds)) return false;
    }
  }
  return true;
}

bool IsSmall(const Type& type) {
  double elements = 1;
  for (const SymInt& size : type.shape()) elements *= std::max<double>(size.value(), 1);
  return elements <= kMostElements;
}

// Integers are 0 and 1, which suit most indices.
Tensor ValueOf(const Type& type) {
  if (!type.is_tensor()) return FakeOf(type);
  if (!IsSmall(type)) Fail("too large");
  std::vector<float> values(ByteCount(type) / ByteSize(type.dtype()));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = IsFloating(type.dtype()) ? static_cast<float>(i * 7 % 19) / 4 - 2 : i % 3 == 1;
  }
  return to(Tensor::FromVector(values, type.shape()), type.dtype());
}

// Sizes start at `size`, and then follow the guards that fix them. Throws if those are not met.
List InputsFor(const Graph& graph, int64_t size) {
  const SizeExample example{size};
  List inputs;
  OperandTypes types;
  for (const Node* input : graph.placeholders()) {
    inputs.push_back(ValueOf(input->type().Substitute(
        [&](const Symbol& symbol) { return graph.sizes().Simplify(symbol).Substitute(example); })));
    types.push_back(inputs.back().type());
  }
  Bindings(graph, types).CheckGuards();
  return inputs;
}

// How far a result may be from the reference kernels', as a share of its scale. Nothing if rounding
// could have any effect, as it can after several steps or in 16 bits.
std::optional<double> Tolerance(const Graph& graph, const Graph& optimized, int64_t size) {
  for (const Node& node : graph) {
    // Its result for a row that is not sorted is unspecified.
    if (node.Calls(Op::Named("searchsorted"))) return std::nullopt;
    // Rounding decides among pivots and vectors that tie, and whether a matrix is singular.
    for (const char* name :
         {"cholesky", "eig", "linalg_", "lu", "solve", "svd", "triangular_solve"}) {
      if (node.is_call() && node.op().name().starts_with(absl::StrCat("iso::", name)))
        return std::nullopt;
    }
  }
  const auto is_integral = [](const Type& type) {
    return !IsFloating(type.dtype()) && !IsComplex(type.dtype());
  };
  if (AllTypes(graph, size, is_integral) && AllTypes(optimized, size, is_integral)) return 0;
  const auto is_wide = [](const Type& type) {
    return !IsFloating(RealDType(type.dtype())) || ByteSize(RealDType(type.dtype())) > 2;
  };
  const auto is_computed = [](const Node* node) {
    return node->is_call() && node->type().is_tensor();
  };
  for (const Node* result : graph.output()->inputs()) {
    const Node* call = result->Calls(prim::getitem) ? result->input(0) : result;
    if (std::ranges::any_of(call->inputs(), is_computed) ||
        (call->is_call() && call->op().traits().structural)) {
      return std::nullopt;
    }
  }
  return AllTypes(graph, size, is_wide) ? std::optional(1e-2) : std::nullopt;
}

bool Agree(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance) {
  if (!actual.type().Is(expected.type())) return false;
  if (IsComplex(actual.dtype()) && actual.has_data())
    return Agree(view_as_real(actual), view_as_real(expected), tolerance);
  const int64_t count = tolerance && actual.has_data() ? actual.numel().value() : 0;
  double scale = 1;
  for (int64_t i = 0; i < count; ++i)
    scale = std::max(scale, std::abs(expected.ElementAt(i).ToDouble()));
  for (int64_t i = 0; i < count; ++i) {
    const Scalar a = actual.ElementAt(i), b = expected.ElementAt(i);
    // What is not finite passes: docs/runtime.md lets the order of operations decide that.
    if (IsFloating(a.dtype()) ? std::isfinite(a.ToDouble()) &&
                                    std::abs(a.ToDouble() - b.ToDouble()) > *tolerance * scale
                              : !a.Is(b)) {
      return false;
    }
  }
  return true;
}

bool RunBothWays(const Program& program, const absl::StatusOr<Executable>& executable,
                 const List& inputs, int64_t size) {
  const bool small = AllTypes(program.graph(), size, IsSmall);
  manual_seed(1);
  const absl::StatusOr<List> actual =
      executable.ok() ? executable->Run(inputs, Limits(small ? kMemoryBytes : 0))
                      : executable.status();
  Accepted(actual.status());
  if (!small || absl::IsResourceExhausted(actual.status()) ||
      absl::IsDeadlineExceeded(actual.status()))
    return false;

  manual_seed(1);
  const BackendScope reference(ReferenceBackend());
  const LimitScope scope(Limits(kMemoryBytes));
  const absl::StatusOr<List> expected = Catch([&] { return program.Call(inputs); });
  if (!Accepted(expected.status())) return false;
  const std::optional<double> tolerance =
      Tolerance(program.graph(), executable.ok() ? executable->graph() : program.graph(), size);
  if (!actual.ok()) {
    if (tolerance)
      throw Finding{absl::StrCat("only the compiled program fails: ", actual.status().message())};
    return false;
  }
  for (size_t i = 0; i < expected->size(); ++i) {
    if (!Agree((*actual)[i], (*expected)[i], tolerance)) {
      throw Finding{absl::StrCat("result ", i, " is ", (*actual)[i], ", not ", (*expected)[i])};
    }
  }
  return true;
}

}  // namespace

bool Accepted(const absl::Status& status) {
  if (absl::IsUnknown(status) || absl::IsInternal(status)) throw Finding{status.ToString()};
  return status.ok();
}

bool Exercise(const Program& program) {
  const Graph& graph = program.graph();
  const absl::StatusOr<Executable> executable = [&] {
    const LimitScope scope(Limits(AllTypes(graph, 1, IsSmall) ? kMemoryBytes : 0));
    return Compile(program, {.threads = 1});
  }();
  Accepted(executable.status());

  int runs = 0;
  bool compared = false;
  for (const int64_t size : {4, 0, 17, 1, 2}) {
    const absl::StatusOr<List> inputs = Catch([&] { return InputsFor(graph, size); });
    if (!inputs.ok()) continue;
    compared |= RunBothWays(program, executable, *inputs, size);
    if (++runs == 2 || std::ranges::all_of(graph.placeholders(), &Type::is_static, &Node::type)) {
      break;
    }
  }
  return compared;
}

}  // namespace isotrace::fuzz
