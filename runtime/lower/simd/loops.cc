// Writes the loop program for a group of pointwise calls and reductions.
#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/arithmetic.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using Value = kernels::LoopProgram::Value;

// A longer row is reduced in pieces where possible, which keeps tiles small and threads busy.
constexpr int64_t kLongRow = 2048;
// Below this many elements, gathering them one by one is cheaper than a transposing copy.
constexpr int64_t kWorthTransposing = 512;

std::string InstructionOf(const Node& call) {
  std::string name = call.op().name();
  for (const Attr& attr : call.attrs()) {
    if (std::holds_alternative<std::string>(attr.value()))
      absl::StrAppend(&name, ":", attr.string());
  }
  return name;
}

// What the call converts its operands to.
DType ComputeTypeOf(const Node& call) {
  if (!call.op().is_pointwise()) return call.type().dtype();
  return ComputeType({call.op(), call.input_types(), call.attrs()});
}

bool HasInstruction(const Node& call) {
  if (!call.type().is_tensor()) return false;
  if (call.Calls(prim::to)) return true;
  const kernels::Instruction* instruction = kernels::FindInstruction(InstructionOf(call));
  if (instruction == nullptr) return false;
  const DType dtype = ComputeTypeOf(call);
  // A composite's definition has rules of its own for promotion and rounding.
  const auto is_plain = [&](const Node* input) {
    return input->type().is_tensor() && input->type().dtype() == dtype &&
           dtype == kernels::RegisterTypeOf(dtype);
  };
  return instruction->routines[kernels::RegisterTypeOf(dtype)] != nullptr &&
         (!call.op().is_composite() || std::ranges::all_of(call.inputs(), is_plain));
}

class LoopWriter {
 public:
  LoopWriter(Lowering& lowering, const Group& group)
      : lowering_(lowering), group_(group), program_(lowering.SizesOf(*group.loop)) {
    members_.insert(group.nodes.begin(), group.nodes.end());
    ChooseOrder();
  }

  Arrays Write() && {
    for (const Node* node : group_.nodes) {
      if (IsContracted(*node)) continue;
      const Value value = Compute(*node);
      values_[node] = value;
    }
    Arrays outputs;
    for (const Node* result : group_.results) outputs.push_back(AddOutput(*result));
    lowering_.plan().Emit(
        kernels::PrepareLoop(program_, lowering_.threads()), inputs_, outputs,
        static_cast<double>(layout_.numel()) * static_cast<double>(group_.nodes.size()));
    return outputs;
  }

 private:
  // Whether the call is a reduction that is gathered up over the whole loop.
  bool IsTotal(const Node& node) const {
    if (!node.op().traits().reduction) return false;
    const auto inside = [&](const Node* user) { return members_.contains(user); };
    return !IsRowReduction(node) ||
           (program_.sizes().back() > kLongRow && std::ranges::none_of(node.users(), inside));
  }

  // Whether the array has an element of its own for each point of the loop.
  bool Fills(const Array& array) const {
    return array.sizes() == program_.sizes() && !array.layout.Repeats();
  }

  // Results follow the layout of an operand, so that channels-last images stay so.
  void ChooseOrder() {
    layout_ = Layout::Dense(program_.sizes());
    const auto reduces_rows = [&](const Node* node) {
      return IsRowReduction(*node) && !IsTotal(*node);
    };
    if (std::ranges::any_of(group_.nodes, reduces_rows)) return;
    for (const Node* result : group_.results) {
      const std::optional<Layout> wanted = lowering_.WantedLayout(*result);
      if (!wanted || wanted->sizes != program_.sizes() || IsTotal(*result)) continue;
      layout_ = *wanted;
      return;
    }
    for (const Node* node : group_.nodes) {
      for (const Node* input : node->inputs()) {
        if (members_.contains(input) || !input->type().is_tensor()) continue;
        const Array array = lowering_.ArrayOf(*input);
        if (!Fills(array)) continue;
        layout_ = Layout::Dense(program_.sizes(), array.layout.Order());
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

  Value ValueOf(const Node& operand) {
    if (const auto found = values_.find(&operand); found != values_.end()) return found->second;
    Array array = lowering_.ArrayOf(operand);
    if (Fills(array) && CrossesRows(array) && layout_.numel() >= kWorthTransposing) {
      array = lowering_.plan().InLayout(array, layout_);
    }
    inputs_.push_back(array);
    return values_[&operand] =
               program_.Load(array.dtype, array.layout.BroadcastTo(program_.sizes()).strides);
  }

  Value Operand(const Node& call, size_t index, DType compute) {
    const Node& operand = *call.input(index);
    const DType dtype =
        index == 0 && call.op().traits().pointwise == Promotion::kSelect
            ? DType::kBool
            : reference::OperandType(call.op(), index, operand.type().rank(), compute);
    if (operand.type().is_number()) return program_.Constant(lowering_.NumberOf(operand), dtype);
    return program_.Convert(ValueOf(operand), dtype);
  }

  // The exponents that ATen also treats apart.
  std::optional<Value> ConstantPower(Value base, double exponent) {
    if (exponent == 0.5) return program_.Apply("sqrt", {base});
    if (exponent == -0.5) return program_.Apply("rsqrt", {base});
    if (exponent == -1) return program_.Apply("div", {program_.Constant(1, base.dtype), base});
    if (exponent == 1) return base;
    if (exponent != 2 && exponent != 3 && exponent != -2) return std::nullopt;
    const Value square = program_.Apply("mul", {base, base});
    if (exponent == -2) return ConstantPower(square, -1);
    return exponent == 2 ? square : program_.Apply("mul", {square, base});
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
    return user.Calls(prim::add) && user.type().dtype() == DType::kFloat32 &&
           members_.contains(&user) && (user.input(1) == &node || !is_candidate(*user.input(1)));
  }

  Value Compute(const Node& call) {
    const DType compute = ComputeTypeOf(call);
    if (call.Calls(prim::to) || IsTotal(call)) return Operand(call, 0, compute);
    if (IsRowReduction(call))
      return program_.ReduceRows(InstructionOf(call), Operand(call, 0, compute));
    for (size_t i = 0; call.Calls(prim::add) && i < 2; ++i) {
      const Node& product = *call.input(i);
      if (!IsContracted(product)) continue;
      return program_.Apply("mul+add", {Operand(product, 0, compute), Operand(product, 1, compute),
                                        Operand(call, 1 - i, compute)});
    }
    if (call.Calls(prim::pow) && IsFloating(compute) && call.input(1)->type().is_number()) {
      const Value base =
          program_.Convert(Operand(call, 0, compute), kernels::RegisterTypeOf(compute));
      const std::optional<Value> power =
          ConstantPower(base, lowering_.NumberOf(*call.input(1)).ToDouble());
      if (power) return program_.Convert(*power, compute);
    }
    if (const kernels::Activation clamp = ActivationOf(call); clamp.low == 0) {
      return program_.Apply("relu", {Operand(call, 0, compute)});
    }
    absl::InlinedVector<Value, 3> arguments;
    for (size_t i = 0; i < call.inputs().size(); ++i)
      arguments.push_back(Operand(call, i, compute));
    return program_.Apply(InstructionOf(call), arguments, compute, call.type().dtype());
  }

  Array AddOutput(const Node& result) {
    const Extents sizes = lowering_.SizesOf(result);
    const bool is_total = IsTotal(result);
    const Layout layout = !is_total && sizes == program_.sizes() ? layout_ : Layout::Dense(sizes);
    // In the loop's rank, with 1 for each dimension that is reduced.
    Layout kept = layout;
    if (is_total) {
      kept.sizes = program_.sizes();
      for (const int64_t dim : ReducedDims(result.attr("dim").dims(), std::ssize(kept.sizes))) {
        kept.sizes[dim] = 1;
      }
      kept = Layout::Dense(kept.sizes);
    }
    const Extents strides = kept.BroadcastTo(program_.sizes()).strides;
    if (is_total) {
      program_.StoreTotal(InstructionOf(result), values_.at(&result), strides);
    } else {
      program_.Store(values_.at(&result), strides);
    }
    return lowering_.plan().AddTemporary(result.type().dtype(), layout);
  }

  Lowering& lowering_;
  const Group& group_;
  kernels::LoopProgram program_;
  Layout layout_;  // Of the results that have the loop's shape.
  Arrays inputs_;
  absl::flat_hash_set<const Node*> members_;
  absl::flat_hash_map<const Node*, Value> values_;
};

Arrays LowerLoop(Lowering& lowering, const Group& group) {
  return LoopWriter(lowering, group).Write();
}

ISOTRACE_EARLY const SimdRule kLoop({.takes = HasInstruction,
                                     .lower = LowerLoop,
                                     .placement = Placement::kLoop});

}  // namespace
}  // namespace isotrace::runtime
