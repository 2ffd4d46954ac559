// Writes the fused kernel's program for a group of pointwise calls and reductions.
#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/loop/fused.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using kernels::Opcode;

// A longer row is summed in pieces where possible, which keeps tiles small and threads busy.
constexpr int64_t kLongRow = 2048;
// Below this many elements, gathering them one by one is cheaper than a transposing copy.
constexpr int64_t kWorthTransposing = 512;

class FusedLowering {
 public:
  FusedLowering(Lowering& lowering, const Group& group)
      : lowering_(lowering), group_(group), program_{.sizes = lowering.SizesOf(*group.loop)} {
    members_.insert(group.nodes.begin(), group.nodes.end());
    ChooseOrder();
  }

  void Run() {
    for (const Node* node : group_.nodes) {
      if (IsContracted(*node)) continue;
      const int value = Compute(*node);
      values_[node] = value;
    }
    Arrays outputs;
    for (const Node* result : group_.results) {
      outputs.push_back(AddOutput(*result));
      lowering_.Define(*result, outputs.back());
    }
    lowering_.plan().Emit(
        kernels::PrepareFused(program_), inputs_, outputs,
        static_cast<double>(layout_.numel()) * static_cast<double>(group_.nodes.size()));
  }

 private:
  // Whether the call is a sum that is gathered up over the whole loop.
  bool IsTotal(const Node& node) const {
    if (!IsFusableSum(node)) return false;
    const auto inside = [&](const Node* user) { return members_.contains(user); };
    return !RowOpcode(node) ||
           (program_.sizes.back() > kLongRow && std::ranges::none_of(node.users(), inside));
  }

  // Whether the array has an element of its own for each point of the loop.
  bool Fills(const Array& array) const {
    return array.sizes() == program_.sizes && !array.layout.Repeats();
  }

  // Results follow the layout of an operand, so that channels-last images stay so.
  void ChooseOrder() {
    layout_ = Layout::Dense(program_.sizes);
    const auto reduces_rows = [&](const Node* node) { return RowOpcode(*node) && !IsTotal(*node); };
    if (std::ranges::any_of(group_.nodes, reduces_rows)) return;
    for (const Node* result : group_.results) {
      const std::optional<Layout> wanted = lowering_.WantedLayout(*result);
      if (!wanted || wanted->sizes != program_.sizes || IsTotal(*result)) continue;
      layout_ = *wanted;
      return;
    }
    for (const Node* node : group_.nodes) {
      for (const Node* input : node->inputs()) {
        if (members_.contains(input) || !input->type().is_tensor()) continue;
        const Array array = lowering_.ArrayOf(*input);
        if (!Fills(array)) continue;
        layout_ = Layout::Dense(program_.sizes, array.layout.Order());
        return;
      }
    }
  }

  bool CrossesRows(const Array& array) const {
    for (size_t dim = 0; dim < layout_.rank(); ++dim) {
      if (layout_.strides[dim] == 1 && layout_.sizes[dim] > 1) return array.layout.strides[dim] > 1;
    }
    return false;
  }

  int Operand(const Node& call, size_t index) {
    const Node& operand = *call.input(index);
    if (operand.type().is_number()) {
      const double number = lowering_.NumberOf(operand).ToDouble();
      const bool is_truth = call.op().is_pointwise() && ComputeType({call.op(), call.input_types(),
                                                                     call.attrs()}) == DType::kBool;
      return program_.Constant(static_cast<float>(is_truth ? number != 0 : number));
    }
    const auto [found, is_new] = values_.try_emplace(&operand, 0);
    if (!is_new) return found->second;
    Array array = lowering_.ArrayOf(operand);
    if (Fills(array) && CrossesRows(array) && layout_.numel() >= kWorthTransposing) {
      array = lowering_.plan().InLayout(array, layout_);
    }
    program_.inputs.push_back({array.dtype, array.layout.BroadcastTo(program_.sizes).strides});
    inputs_.push_back(std::move(array));
    return found->second = program_.Emit(Opcode::kInput, static_cast<int>(inputs_.size()) - 1);
  }

  // The exponents that ATen also treats apart.
  std::optional<int> ConstantPower(int base, double exponent) {
    if (exponent == 0.5) return program_.Emit(Opcode::kSqrt, base);
    if (exponent == -0.5) return program_.Emit(Opcode::kRsqrt, base);
    if (exponent == -1) return program_.Emit(Opcode::kDiv, program_.Constant(1), base);
    if (exponent == 1) return program_.Emit(Opcode::kCopy, base);
    if (exponent != 2 && exponent != 3 && exponent != -2) return std::nullopt;
    const int square = program_.Emit(Opcode::kMul, base, base);
    if (exponent == -2) return ConstantPower(square, -1);
    return exponent == 2 ? square : program_.Emit(Opcode::kMul, square, base);
  }

  // Whether `node` is a product that its only user adds in the same instruction.
  bool IsContracted(const Node& node) const {
    const auto is_candidate = [&](const Node& product) {
      return product.Calls(prim::mul) && product.type().dtype() == DType::kFloat32 &&
             product.users().size() == 1 && members_.contains(&product);
    };
    if (!is_candidate(node)) return false;
    const Node& user = *node.users()[0];
    // Of two products, the second.
    return user.Calls(prim::add) && members_.contains(&user) &&
           (user.input(1) == &node || !is_candidate(*user.input(1)));
  }

  int Compute(const Node& call) {
    for (size_t i = 0; call.Calls(prim::add) && i < 2; ++i) {
      if (!IsContracted(*call.input(i))) continue;
      const int a = Operand(*call.input(i), 0);
      const int b = Operand(*call.input(i), 1);
      return program_.Emit(Opcode::kMulAdd, a, b, Operand(call, 1 - i));
    }
    if (IsTotal(call)) return Operand(call, 0);
    const Opcode opcode = RowOpcode(call) ? *RowOpcode(call) : *PointwiseOpcode(call);
    if (opcode == Opcode::kPow && call.input(1)->type().is_number()) {
      const double exponent = lowering_.NumberOf(*call.input(1)).ToDouble();
      if (const std::optional<int> power = ConstantPower(Operand(call, 0), exponent)) return *power;
    }
    std::array<int, 3> args = {};
    for (int i = 0; i < kernels::Arity(opcode); ++i) args[i] = Operand(call, i);
    return program_.Emit(opcode, args[0], args[1], args[2]);
  }

  Array AddOutput(const Node& result) {
    const Extents sizes = lowering_.SizesOf(result);
    const bool is_total = IsTotal(result);
    const Layout layout = !is_total && sizes == program_.sizes ? layout_ : Layout::Dense(sizes);
    // In the loop's rank, with 1 for each dimension that is reduced.
    Layout kept = layout;
    if (is_total) {
      kept.sizes = program_.sizes;
      for (const int64_t dim : ReducedDims(result.attrs()[0].dims(), std::ssize(kept.sizes))) {
        kept.sizes[dim] = 1;
      }
      kept = Layout::Dense(kept.sizes);
    }
    const DType dtype = result.type().dtype();
    program_.outputs.push_back(
        {values_.at(&result), dtype, kept.BroadcastTo(program_.sizes).strides, is_total});
    return lowering_.plan().AddTemporary(dtype, layout);
  }

  Lowering& lowering_;
  const Group& group_;
  kernels::FusedProgram program_;
  Layout layout_;  // Of the results that have the loop's shape.
  Arrays inputs_;
  absl::flat_hash_set<const Node*> members_;
  absl::flat_hash_map<const Node*, int> values_;
};

}  // namespace

void LowerFused(Lowering& lowering, const Group& group) {
  // Without the pass that drops dead code, nothing may need the group.
  if (!group.results.empty()) FusedLowering(lowering, group).Run();
}

}  // namespace isotrace::runtime
