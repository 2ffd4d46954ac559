#include "isotrace/runtime/lower/simd/loop_writer.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/arithmetic.h"
#include "isotrace/kernels/reference/random.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;
using Value = kernels::LoopProgram::Value;

// Below this many elements, gathering them one by one is cheaper than a transposing copy.
constexpr int64_t kWorthTransposing = 512;

std::string InstructionOf(const Node& call) {
  std::string name = call.op().name();
  for (const Attr& attr : call.attrs()) {
    if (std::holds_alternative<std::string>(attr.value()))
      absl::StrAppend(&name, ":", attr.string());
  }
  for (const Param& param : call.op().params()) {
    if (param.kind == Param::Kind::kInt && !call.attr(param.name).is_none())
      absl::StrAppend(&name, ":", call.attr(param.name).integer());
  }
  return name;
}

// What the call converts its operands to.
DType ComputeTypeOf(const Node& call) {
  if (!call.op().is_pointwise()) return call.type().dtype();
  return ComputeType({call.op(), call.input_types(), call.attrs()});
}

// How a scatter combines, or nothing if it overwrites.
std::string_view CombinerOf(const Node& scatter) {
  if (scatter.Calls(prim::scatter_combine)) return scatter.attr("reduce").string();
  return scatter.Calls(prim::scatter_add) || scatter.Calls(prim::index_add) ? "sum" : "";
}

bool WorksOnBytes(const Node* call) {
  const auto is_byte = [](DType dtype) { return dtype == DType::kBool || dtype == DType::kUInt8; };
  const auto fits = [&](const Node* x) {
    return x->type().is_number() || is_byte(x->type().dtype());
  };
  if (!fits(call) || !std::ranges::all_of(call->inputs(), fits)) return false;
  if (call->Calls(prim::flip) || call->Calls(prim::to)) return call->input(0)->type().is_tensor();
  return call->op().is_pointwise() && is_byte(ComputeTypeOf(*call)) &&
         kernels::FindInstruction(InstructionOf(*call))->routines[DType::kUInt8] != nullptr;
}

// Whether the array's dense dimension is another than that of `order`.
bool Crosses(const Layout& array, const Layout& order) {
  if (array.Repeats() || array.numel() < kWorthTransposing) return false;
  bool is_dense_elsewhere = false, is_strided_here = false;
  int64_t span = 1;
  for (size_t dim = 0; dim < order.rank(); ++dim) {
    if (array.sizes[dim] == 1) continue;
    is_dense_elsewhere |= array.strides[dim] == 1;
    is_strided_here |= order.strides[dim] == 1 && array.strides[dim] > 1;
    span += (array.sizes[dim] - 1) * array.strides[dim];
  }
  // A copy of overlapping windows would be larger than what they lie over.
  return is_dense_elsewhere && is_strided_here && span >= array.numel();
}

class LoopWriter {
 public:
  LoopWriter(Lowering& lowering, const Layout& layout, std::optional<size_t> tile_dim,
             absl::Span<const Node* const> calls, absl::Span<const Node* const> results)
      : lowering_(lowering),
        layout_(layout),
        tile_dim_(tile_dim),
        calls_(calls),
        results_(results),
        program_(layout, std::ranges::all_of(calls, WorksOnBytes)) {}

  void Write() && {
    for (const Node* call : calls_) {
      if (IsContracted(*call) || IsScatter(*call)) continue;
      const Value value = Compute(*call);
      values_[call] = value;
    }
    Arrays outputs;
    for (const Node* result : results_)
      outputs.push_back(IsScatter(*result) ? AddScatter(*result) : AddOutput(*result));
    lowering_.plan().Emit(
        kernels::PrepareLoop(program_, lowering_.threads()), inputs_, outputs,
        static_cast<double>(layout_.numel()) * static_cast<double>(calls_.size()));
  }

 private:
  bool IsInLoop(const Node* node) const { return std::ranges::count(calls_, node) > 0; }
  Extents InLoop(const Layout& layout) const { return layout.BroadcastTo(layout_.sizes).strides; }

  Value Load(const Array& array, const Layout& layout) {
    inputs_.push_back(array);
    return program_.Load(array.dtype, InLoop(layout));
  }

  // Its array, or a copy in the loop's order if that is no larger than the loop.
  Array InOrder(const Node& node) {
    const Array array = lowering_.ArrayOf(node);
    if (array.layout.rank() != layout_.rank() || array.layout.numel() > layout_.numel() ||
        !Crosses(array.layout, layout_)) {
      return array;
    }
    return lowering_.plan().InLayout(array, Layout::Dense(array.sizes(), layout_.Order()));
  }

  Value ValueOf(const Node& operand) {
    if (const auto found = values_.find(&operand); found != values_.end()) return found->second;
    const Array array = InOrder(operand);
    return values_[&operand] = Load(array, array.layout);
  }

  Value Operand(const Node& call, size_t index, DType compute) {
    const Node& operand = *call.input(index);
    const DType dtype =
        index == 0 && call.op().traits().pointwise == Promotion::kSelect
            ? DType::kBool
            : reference::OperandType(call.op(), index, operand.type().rank(), compute);
    if (operand.type().is_number()) return program_.Constant(lowering_.NumberOf(operand), dtype);
    if (values_.contains(&operand) || operand.users().size() > 1)
      return program_.Convert(ValueOf(operand), dtype);
    inputs_.push_back(InOrder(operand));
    return program_.LoadAs(dtype, inputs_.back().dtype, InLoop(inputs_.back().layout));
  }

  // The exponents that ATen also treats apart, and other small whole ones.
  std::optional<Value> ConstantPower(Value base, double exponent) {
    if (exponent == 0.5) return program_.Apply("sqrt", {base});
    if (exponent == -0.5) return program_.Apply("rsqrt", {base});
    if (exponent == -1) return program_.Apply("div", {program_.Constant(1, base.dtype), base});
    if (exponent == 1) return base;
    if (exponent == -2) return ConstantPower(program_.Apply("mul", {base, base}), -1);
    if (exponent < 2 || exponent > 6 || exponent != std::floor(exponent)) return std::nullopt;
    const Value half = ConstantPower(base, std::floor(exponent / 2)).value_or(base);
    const Value square = program_.Apply("mul", {half, half});
    return std::fmod(exponent, 2) == 0 ? square : program_.Apply("mul", {square, base});
  }

  // Whether its only user computes `node` in the same step: a product that is added, half of a
  // clamp, or a selection that is reshaped.
  bool IsContracted(const Node& node) const {
    const auto is_inner = [&](const Node& call) {
      return call.is_call() && call.users().size() == 1 && IsInLoop(&call) &&
             IsInLoop(call.users()[0]) && std::ranges::count(results_, &call) == 0;
    };
    const auto is_candidate = [&](const Node& product) {
      return product.Calls(prim::mul) && product.type().dtype() == DType::kFloat32 &&
             is_inner(product);
    };
    if (node.Calls(prim::index_select))
      return is_inner(node) && node.users()[0]->Calls(prim::reshape);
    if (node.Calls(prim::maximum) && node.type().dtype() == DType::kFloat32 && is_inner(node)) {
      const Node& user = *node.users()[0];
      return user.Calls(prim::minimum) && user.input(0) == &node &&
             user.type().dtype() == DType::kFloat32;
    }
    if (!is_candidate(node)) return false;
    const Node& user = *node.users()[0];
    // Of two products, the second.
    return user.Calls(prim::add) && user.type().dtype() == DType::kFloat32 &&
           (user.input(1) == &node || !is_candidate(*user.input(1)));
  }

  // Where the indices of a gather or a scatter lead, for elements of that shape.
  struct Access {
    Extents strides;
    kernels::IndexedDim along;
    Value index;
  };

  Access AccessOf(const Node& call, const Layout& table, const Extents& sizes) {
    const int64_t dim = WrapDim(call.attr("dim").integer(), std::ssize(table.sizes));
    // The elements have so many dimensions in place of the table's one.
    const int64_t split = std::ssize(sizes) - std::ssize(table.sizes) + 1;
    Layout others{sizes, table.strides};
    others.strides.insert(others.strides.erase(others.strides.begin() + dim), split, 0);
    Access access{InLoop(others), {dim, table.sizes[dim], table.strides[dim]}};
    if (IsReadInPlace(call, 1) && split == 1) {
      access.index = ValueOf(*call.input(1));
      return access;
    }
    const Array indices = lowering_.ArrayOf(*call.input(1));
    Extents shape(sizes.begin() + dim, sizes.begin() + dim + split);
    shape.resize(sizes.size() - dim, 1);
    Layout spread = Layout::Dense(shape);
    for (int64_t& stride : spread.strides) stride *= indices.layout.strides[0];
    access.index = Load(indices, spread);
    return access;
  }

  // `shaped` is the call, or its reshape.
  Value Gather(const Node& call, const Node& shaped) {
    const Extents sizes = lowering_.SizesOf(shaped);
    const Array table = std::ssize(sizes) == call.type().rank() ? InOrder(*call.input(0))
                                                                : lowering_.ArrayOf(*call.input(0));
    const auto [strides, along, index] = AccessOf(call, table.layout, sizes);
    // The step is given as much of the table as it touches, which is what the profile counts.
    inputs_.push_back(table.With(Layout::Dense({std::min(table.layout.numel(), layout_.numel())})));
    return program_.Gather(table.dtype, strides, along, index);
  }

  Value Flip(const Node& call) {
    Array array = InOrder(*call.input(0));
    for (const int64_t dim : WrapDims(call.attr("dims").dims(), call.type().rank())) {
      array.offset += (array.sizes()[dim] - 1) * array.layout.strides[dim];
      array.layout.strides[dim] *= -1;
    }
    return Load(array, array.layout);
  }

  Value Uniform(const Node& call) {
    const Array keys = lowering_.ArrayOf(*call.input(0));
    const Extents sizes = lowering_.SizesOf(call);
    Layout spread{sizes, keys.layout.strides};
    spread.strides.resize(sizes.size(), 0);
    const Value key = program_.Convert(Load(keys, spread), DType::kInt64);
    const Value position = program_.Position(
        InLoop(Layout::Dense({sizes.begin() + keys.sizes().size(), sizes.end()})));
    const int count = reference::UniformBits(call.type().dtype());
    const Value bits = program_.Apply("random:bits", {program_.Apply("random:key", {key}), position,
                                                      program_.Constant(count, DType::kInt64)});
    const DType real = kernels::RegisterTypeOf(call.type().dtype());
    return program_.Apply(
        "mul", {program_.Convert(bits, real), program_.Constant(std::ldexp(1.0, -count), real)},
        real, call.type().dtype());
  }

  Value Compute(const Node& call) {
    if (call.Calls(prim::reshape)) return Gather(*call.input(0), call);
    if (IsGather(call)) return Gather(call, call);
    if (call.Calls(prim::flip)) return Flip(call);
    if (call.Calls(prim::uniform)) return Uniform(call);
    const DType compute = ComputeTypeOf(call);
    if (call.Calls(prim::arange)) {
      return program_.Convert(program_.Position(InLoop(Layout::Dense(lowering_.SizesOf(call)))),
                              compute);
    }
    if (IsReduction(call) && tile_dim_)
      return program_.Reduce(InstructionOf(call), Operand(call, 0, compute), *tile_dim_);
    if (call.Calls(prim::to) || IsReduction(call)) return Operand(call, 0, compute);
    for (size_t i = 0; (call.Calls(prim::add) || call.Calls(prim::minimum)) && i < 2; ++i) {
      const Node& inner = *call.input(i);
      if (!IsContracted(inner)) continue;
      return program_.Apply(
          absl::StrCat(inner.op().name(), "+", call.op().name()),
          {Operand(inner, 0, compute), Operand(inner, 1, compute), Operand(call, 1 - i, compute)});
    }
    if (call.Calls(prim::pow) && IsFloating(compute) && call.input(1)->type().is_number()) {
      const Value base =
          program_.Convert(Operand(call, 0, compute), kernels::RegisterTypeOf(compute));
      const std::optional<Value> power =
          ConstantPower(base, lowering_.NumberOf(*call.input(1)).ToDouble());
      if (power) return program_.Convert(*power, compute);
    }
    if (call.Calls(prim::pow) && IsFloating(compute) && NumberOf(*call.input(0)) == 2)
      return program_.Apply("exp2", {Operand(call, 1, compute)});
    if (const kernels::Activation clamp = ActivationOf(call); clamp.low == 0) {
      return program_.Apply("relu", {Operand(call, 0, compute)});
    }
    absl::InlinedVector<Value, 3> arguments;
    for (size_t i = 0; i < call.inputs().size(); ++i)
      arguments.push_back(Operand(call, i, compute));
    return program_.Apply(InstructionOf(call), arguments, compute, call.type().dtype());
  }

  Array AddOutput(const Node& result) {
    // In the loop's rank, with 1 for each dimension that is reduced.
    Extents kept = IsReduction(result) ? layout_.sizes : lowering_.SizesOf(result);
    const Dims reduced = IsReduction(result) ? ReducedDimsOf(result) : Dims();
    for (const int64_t dim : reduced) kept[dim] = 1;
    Layout layout = Layout::Dense(kept, layout_.Order());
    if (IsReduction(result) && !tile_dim_) {
      program_.StoreTotal(InstructionOf(result), values_.at(&result), InLoop(layout));
    } else {
      program_.Store(values_.at(&result), InLoop(layout));
    }
    for (size_t i = reduced.size(); i-- > 0 && !result.attr("keepdim").boolean();) {
      layout.sizes.erase(layout.sizes.begin() + reduced[i]);
      layout.strides.erase(layout.strides.begin() + reduced[i]);
    }
    const Array array = lowering_.plan().AddTemporary(result.type().dtype(), layout);
    lowering_.Define(result, array);
    return array;
  }

  Array AddScatter(const Node& call) {
    const Value source = ValueOf(*call.input(2));
    // In the original's order it may be updated in place.
    const Layout original = lowering_.ArrayOf(*call.input(0)).layout;
    const Array table =
        lowering_.FreshCopy(*call.input(0), (original.Repeats() ? layout_ : original).Order());
    const auto [strides, along, index] = AccessOf(call, table.layout, layout_.sizes);
    program_.Scatter(CombinerOf(call), source, strides, along, index);
    lowering_.Define(call, table);
    return table.With(layout_);
  }

  Lowering& lowering_;
  const Layout& layout_;
  std::optional<size_t> tile_dim_;
  absl::Span<const Node* const> calls_;
  absl::Span<const Node* const> results_;
  kernels::LoopProgram program_;
  Arrays inputs_;
  absl::flat_hash_map<const Node*, Value> values_;
};

}  // namespace

bool HasLoopSteps(const Node& call) {
  if (!call.type().is_tensor()) return false;
  if (call.Calls(prim::to) || call.Calls(prim::flip) || call.Calls(prim::arange) ||
      call.Calls(prim::uniform) || IsGather(call)) {
    return true;
  }
  const DType result = call.type().dtype();
  if (IsScatter(call)) return CombinerOf(call).empty() || result == kernels::RegisterTypeOf(result);
  // A running product of f32 overflows too soon.
  if (CallsComposite(call, "prod") && ByteSize(result) < 8) return false;
  const kernels::Instruction* instruction = kernels::FindInstruction(InstructionOf(call));
  if (instruction == nullptr) return false;
  const DType dtype = ComputeTypeOf(call);
  // A composite's definition has rules of its own for promotion and rounding.
  const auto is_plain = [&](const Node* input) {
    if (input->type().is_number()) return IsInteger(dtype) && IsInteger(input->type().dtype());
    return input->type().dtype() == dtype && (!IsHalf(dtype) || instruction->exact) &&
           dtype != DType::kBool;
  };
  return instruction->routines[kernels::RegisterTypeOf(dtype)] != nullptr &&
         (!call.op().is_composite() || std::ranges::all_of(call.inputs(), is_plain));
}

void EmitLoop(Lowering& lowering, const Layout& layout, std::optional<size_t> tile_dim,
              absl::Span<const Node* const> calls, absl::Span<const Node* const> results) {
  LoopWriter(lowering, layout, tile_dim, calls, results).Write();
}

}  // namespace isotrace::runtime
