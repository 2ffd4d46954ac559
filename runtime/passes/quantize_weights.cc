// Finds the constants that are only multiplied by or looked up, and stores them as integers.
#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/passes.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/passes/rounding.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::runtime {
namespace {

bool IsLargeMatrix(const Node& capture) {
  const Type& type = capture.type();
  return type.is_tensor() && type.rank() == 2 &&
         (type.dtype() == DType::kFloat32 || IsHalf(type.dtype())) &&
         SuitsQuantizing(type.size(0).value(), type.size(1).value());
}

// What a graph of primitives does with a matrix.
struct Uses {
  // `value` shows the matrix, as it lies or `transposed`.
  void Follow(const Node& value, bool transposed, int depth) {
    constexpr int kMaxViews = 6;
    for (const Node* user : value.users()) {
      const bool is_first = user->is_call() && user->input(0) == &value;
      const auto across = [&] {
        return (WrapDim(user->attr("dim").integer(), 2) == 0) != transposed;
      };
      if (user->Calls(prim::matmul) && !is_first) {
        is_multiplied = true;
        Group(transposed ? 1 : 0);
      } else if (depth < kMaxViews && ChangesOnlyBatch(*user)) {
        Follow(*user, transposed, depth + 1);
      } else if (value.type().rank() > 2) {
        suits = false;
      } else if (user->Calls(prim::index_select)) {
        is_looked_up = true;
        Group(across() ? 1 : 0);
      } else if (depth < kMaxViews && KeepsMatrix(*user)) {
        if (user->Calls(prim::slice)) Group(across() ? 1 : 0);
        Follow(*user, transposed != (user->Calls(prim::permute) && OrderOf(*user)[0] == 1),
               depth + 1);
      } else {
        suits = false;
      }
    }
  }

  static bool KeepsMatrix(const Node& call) {
    if (call.Calls(prim::to))
      return call.type().dtype() == DType::kFloat32 || IsHalf(call.type().dtype());
    return call.size_inputs().empty() &&
           (call.Calls(prim::permute) || call.Calls(prim::slice) || call.Calls(prim::detach));
  }

  void Group(int64_t dim) {
    suits &= along.value_or(dim) == dim;
    along = dim;
  }

  std::optional<int64_t> along;  // The dimension that products sum over, and lookups take whole.
  bool is_multiplied = false;
  bool is_looked_up = false;
  bool suits = true;
};

// By their data, which is the same in the opened graph.
absl::flat_hash_map<const void*, Uses> UsesOfMatrices(const Graph& graph) {
  Graph opened = graph.Clone();
  OpenComposites(opened, [](const Node& call) { return !call.op().is_composite(); });
  EliminateDeadCode(opened);
  absl::flat_hash_map<const void*, Uses> uses;
  for (const Node* capture : opened.captures()) {
    if (IsLargeMatrix(*capture)) uses[CapturedValue(*capture).data()].Follow(*capture, false, 0);
  }
  return uses;
}

// Each scale interrupts a product of integers, and with 8 bits longer groups cost little accuracy.
int64_t GroupFor(int64_t depth, int64_t most) {
  for (int64_t group = most; group > 0; group -= 32) {
    if (depth % group == 0) return group;
  }
  return depth;
}

bool Quantize(Graph& graph, Node& capture, const Uses& uses, int bits) {
  // Few rows are few bytes, and each of them counts in every result.
  constexpr int64_t kLargeTable = 4096;
  const bool transposes = uses.along == 0;
  const Tensor& stored = CapturedValue(capture);
  const Tensor matrix = transposes ? transpose(stored, 0, 1) : stored;
  const int64_t depth = matrix.size(1).value();
  const bool is_delicate =
      uses.is_looked_up && (uses.is_multiplied || matrix.size(0).value() < kLargeTable);
  const int64_t group = GroupFor(depth, bits == 4 || is_delicate ? 32 : 128);
  if (is_delicate || depth % 32 != 0) bits = 8;
  const std::optional<RoundedRows> rounded = RoundRows(matrix, group, bits);
  if (!rounded) return false;
  Node* values = AddConstant(graph, rounded->values, absl::StrCat(capture.name(), "_values"));
  Node* scale = AddConstant(graph, rounded->scale, absl::StrCat(capture.name(), "_scale"));
  Node* weights = graph.AddCall(Op::Named("iso::dequantize"),
                                {values, scale, graph.Literal(Type())}, {1, bits});
  if (IsHalf(stored.dtype())) weights = graph.AddCall(prim::to, {weights}, {stored.dtype()});
  if (transposes) weights = graph.AddCall(prim::permute, {weights}, {Dims{1, 0}});
  graph.ReplaceAllUses(&capture, weights);
  graph.Erase(&capture);
  return true;
}

}  // namespace

bool QuantizeWeights(Graph& graph, int bits, bool tables) {
  const auto is_candidate = [](const Node* capture) { return IsLargeMatrix(*capture); };
  if (std::ranges::none_of(graph.captures(), is_candidate)) return false;
  const absl::flat_hash_map<const void*, Uses> all = UsesOfMatrices(graph);
  bool changed = false;
  for (Node& call : graph) {
    // Each is replaced just before its first use.
    for (size_t i = 0; call.is_call() && i < call.inputs().size(); ++i) {
      Node& capture = *call.input(i);
      if (capture.kind() != Node::Kind::kCapture || !IsLargeMatrix(capture)) continue;
      const auto found = all.find(CapturedValue(capture).data());
      if (found == all.end()) continue;
      const Uses& uses = found->second;
      if (!uses.suits || !(uses.is_multiplied || (tables && uses.is_looked_up))) continue;
      const Graph::InsertBefore here(graph, &call);
      changed |= Quantize(graph, capture, uses, bits);
    }
  }
  return changed;
}

}  // namespace isotrace::runtime
