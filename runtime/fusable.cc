#include "isotrace/runtime/fusable.h"

#include <algorithm>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"

namespace isotrace::runtime {
namespace {

using kernels::Activation;
using kernels::Opcode;

bool IsF32(const Type& type) { return type.is_tensor() && type.dtype() == DType::kFloat32; }
bool FitsRegister(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

bool CallsComposite(const Node& node, std::string_view name) {
  return node.is_call() && node.op().is_composite() && node.op().name() == name;
}

std::optional<Opcode> PrimitiveOpcode(const Op& op) {
  using enum Opcode;
  static const absl::NoDestructor<absl::flat_hash_map<const Op*, Opcode>> table({
      {&prim::neg, kNeg},         {&prim::abs, kAbs},         {&prim::sign, kSign},
      {&prim::floor, kFloor},     {&prim::ceil, kCeil},       {&prim::sqrt, kSqrt},
      {&prim::rsqrt, kRsqrt},     {&prim::exp, kExp},         {&prim::expm1, kExpm1},
      {&prim::log, kLog},         {&prim::log1p, kLog1p},     {&prim::sin, kSin},
      {&prim::cos, kCos},         {&prim::tanh, kTanh},       {&prim::sigmoid, kSigmoid},
      {&prim::erf, kErf},         {&prim::add, kAdd},         {&prim::sub, kSub},
      {&prim::mul, kMul},         {&prim::div, kDiv},         {&prim::pow, kPow},
      {&prim::maximum, kMaximum}, {&prim::minimum, kMinimum}, {&prim::eq, kEq},
      {&prim::ne, kNe},           {&prim::lt, kLt},           {&prim::le, kLe},
      {&prim::gt, kGt},           {&prim::ge, kGe},           {&prim::logical_not, kIsZero},
      {&prim::logical_and, kAnd}, {&prim::logical_or, kOr},   {&prim::where, kWhere},
      {&prim::to, kCopy},
  });
  const auto found = table->find(&op);
  return found == table->end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

bool IsView(const Node& node) {
  return node.Calls(prim::reshape) || node.Calls(prim::permute) || node.Calls(prim::expand) ||
         node.Calls(prim::slice) || node.Calls(prim::detach);
}

Activation ActivationOf(const Node& node) {
  if (!IsF32(node.type()) || node.inputs().empty() || !IsF32(node.input(0)->type())) {
    return Activation::kNone;
  }
  if (node.Calls(prim::maximum)) {
    const Type& floor = node.input(1)->type();
    const bool is_zero =
        floor.is_number() && floor.number().is_constant() && floor.number().ToDouble() == 0;
    return is_zero ? Activation::kRelu : Activation::kNone;
  }
  if (CallsComposite(node, "relu")) return Activation::kRelu;
  if (CallsComposite(node, "silu")) return Activation::kSilu;
  if (!CallsComposite(node, "gelu")) return Activation::kNone;
  return node.attrs()[0].string() == "tanh" ? Activation::kGeluTanh : Activation::kGelu;
}

std::optional<Opcode> PointwiseOpcode(const Node& node) {
  switch (ActivationOf(node)) {
    case Activation::kRelu:
      return Opcode::kRelu;
    case Activation::kGelu:
      return Opcode::kGelu;
    case Activation::kGeluTanh:
      return Opcode::kGeluTanh;
    case Activation::kSilu:
      return Opcode::kSilu;
    case Activation::kNone:
      break;
  }
  if (!node.is_call() || !node.op().is_pointwise() || !node.type().is_tensor()) return std::nullopt;
  for (const Node* input : node.inputs()) {
    if (input->type().is_tensor() && !FitsRegister(input->type().dtype())) return std::nullopt;
  }
  const DType compute = ComputeType({node.op(), node.input_types(), node.attrs()});
  if (!FitsRegister(compute)) return std::nullopt;
  if (compute == DType::kBool && node.Calls(prim::add)) return Opcode::kOr;
  if (compute == DType::kBool && node.Calls(prim::to)) return Opcode::kIsNonzero;
  return PrimitiveOpcode(node.op());
}

std::optional<Opcode> RowOpcode(const Node& node) {
  const bool is_sum = node.Calls(prim::sum);
  if (!is_sum && !node.Calls(prim::amax) && !node.Calls(prim::amin)) return std::nullopt;
  const Type& input = node.input(0)->type();
  if (!IsF32(input) || !node.attrs()[1].boolean() ||
      ReducedDims(node.attrs()[0].dims(), input.rank()) != Dims{input.rank() - 1}) {
    return std::nullopt;
  }
  if (is_sum) return Opcode::kRowSum;
  return node.Calls(prim::amax) ? Opcode::kRowMax : Opcode::kRowMin;
}

bool IsFusableSum(const Node& node) {
  return node.Calls(prim::sum) && IsF32(node.input(0)->type());
}

bool IsProduct(const Node& node) {
  return (node.Calls(prim::matmul) || node.Calls(prim::convolution)) && IsF32(node.type());
}

bool IsFastAttention(const Node& node) {
  return CallsComposite(node, "scaled_dot_product_attention") && IsF32(node.type());
}

bool HasKernel(const Op& composite, const Type& first_operand) {
  return IsF32(first_operand) && std::ranges::count(kCompositesWithKernels, composite.name()) > 0;
}

}  // namespace isotrace::runtime
