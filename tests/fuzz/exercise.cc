#include "isotrace/tests/fuzz/exercise.h"

#include <algorithm>
#include <vector>

#include "isotrace/ir/bindings.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/ops.h"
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

// Whether `holds` for the type of each value, with every symbol at `size` if its range allows.
bool AllTypes(const Graph& graph, int64_t size, absl::FunctionRef<bool(const Type&)> holds) {
  const auto example = [&](const Symbol& symbol) -> SymInt {
    return std::clamp(size, symbol.range().min, symbol.range().max);
  };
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
  const auto example = [&](const Symbol& symbol) -> SymInt {
    return std::clamp(size, symbol.range().min, symbol.range().max);
  };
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

void Compare(const List& actual, const List& expected, bool exactly) {
  for (size_t i = 0; i < expected.size(); ++i) {
    bool same = actual[i].type().Is(expected[i].type());
    const int64_t count = same && exactly && actual[i].has_data() ? actual[i].numel().value() : 0;
    for (int64_t j = 0; same && j < count; ++j) {
      same = actual[i].ElementAt(j).Is(expected[i].ElementAt(j));
    }
    if (!same) throw Finding{absl::StrCat("result ", i, " is ", actual[i], ", not ", expected[i])};
  }
}

}  // namespace

bool Accepted(const absl::Status& status) {
  if (absl::IsUnknown(status) || absl::IsInternal(status)) throw Finding{status.ToString()};
  return status.ok();
}

void Exercise(const Program& program) {
  const Graph& graph = program.graph();
  const absl::StatusOr<Executable> executable = [&] {
    const LimitScope scope(Limits(AllTypes(graph, 1, IsSmall) ? kMemoryBytes : 0));
    return Compile(program, {.threads = 1});
  }();
  if (!Accepted(executable.status())) return;

  int runs = 0;
  for (const int64_t size : {4, 0, 17, 1, 2}) {
    const absl::StatusOr<List> inputs = Catch([&] { return InputsFor(graph, size); });
    if (!inputs.ok()) continue;
    const bool small = AllTypes(graph, size, IsSmall);
    manual_seed(1);
    const absl::StatusOr<List> actual = executable->Run(*inputs, Limits(small ? kMemoryBytes : 0));
    if (Accepted(actual.status()) && small) {
      manual_seed(1);
      const BackendScope reference(ReferenceBackend());
      const LimitScope scope(Limits(kMemoryBytes));
      const absl::StatusOr<List> expected = Catch([&] { return program.Call(*inputs); });
      const auto is_exact = [](const Type& type) { return !IsFloating(type.dtype()); };
      if (Accepted(expected.status())) {
        Compare(*actual, *expected,
                AllTypes(executable->graph(), size, is_exact) && AllTypes(graph, size, is_exact));
      }
    }
    if (++runs == 2 || std::ranges::all_of(graph.placeholders(), &Type::is_static, &Node::type)) {
      break;
    }
  }
}

}  // namespace isotrace::fuzz
