#include "isotrace/runtime/passes/patterns.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {
namespace {

using kernels::Activation;
using kernels::Opcode;

bool IsF32(const Type& type) { return type.is_tensor() && type.dtype() == DType::kFloat32; }
bool FitsRegister(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

}  // namespace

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
      {&prim::to, kCopy},         {&prim::signbit, kSignBit},
  });
  const auto found = table->find(&op);
  return found == table->end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> NumberOf(const Node& node) {
  const Type& type = node.type();
  if (!type.is_number() || !type.number().is_constant()) return std::nullopt;
  return type.number().ToDouble();
}

bool IsView(const Node& node) {
  return node.Calls(prim::reshape) || node.Calls(prim::permute) || node.Calls(prim::expand) ||
         node.Calls(prim::slice) || (node.Calls(prim::detach) && node.input(0)->type().is_tensor());
}

Dims OrderOf(const Node& permute) {
  Dims order = permute.attrs()[0].dims();
  for (int64_t& dim : order) dim = WrapDim(dim, permute.type().rank());
  return order;
}

const Node& BehindFixedViews(const Node& node) {
  // Simplify merges views, so a longer chain is not worth walking from each of its users.
  constexpr int kMaxViews = 8;
  const Node* source = &node;
  for (int i = 0; i < kMaxViews && IsView(*source) && source->size_inputs().empty(); ++i) {
    source = source->input(0);
  }
  return *source;
}

bool IsConstantView(const Node& node) {
  const Node& source = BehindFixedViews(node);
  return source.kind() == Node::Kind::kCapture && source.type().is_tensor();
}

bool IsWidenedConstant(const Node& node) {
  return node.Calls(prim::to) && IsF32(node.type()) && IsConstantView(*node.input(0)) &&
         IsHalf(node.input(0)->type().dtype());
}

bool IsWidenedWeights(const Node& node) {
  return IsWidenedConstant(node) && node.type().rank() == 2 &&
         std::ranges::all_of(node.users(), [&](const Node* user) {
           // MergeProjections puts a cat between them.
           const Node* weights = user->Calls(prim::cat) && user->users().size() == 1 ? user : &node;
           const Node* product = weights == user ? user->users()[0] : user;
           return product->Calls(prim::matmul) && product->input(0) != weights;
         });
}

bool IsJoinedWeights(const Node& node) {
  return node.Calls(prim::cat) && node.type().rank() == 2 && node.attrs()[0].integer() == 1 &&
         std::ranges::all_of(node.inputs(), [](const Node* part) {
           return (IsConstantView(*part) || IsWidenedWeights(*part)) &&
                  part->type().dtype() == DType::kFloat32;
         });
}

bool CallsComposite(const Node& node, std::string_view name) {
  return node.is_call() && node.op().is_composite() && node.op().name() == name;
}

Activation ActivationOf(const Node& node) {
  using enum Activation::Kind;
  if (!IsF32(node.type()) || node.inputs().empty() || !IsF32(node.input(0)->type())) return {};
  if (node.Calls(prim::maximum) || node.Calls(prim::minimum)) {
    const auto bound = static_cast<float>(NumberOf(*node.input(1)).value_or(NAN));
    if (std::isnan(bound)) return {};
    return node.Calls(prim::maximum) ? Activation{kClamp, bound}
                                     : Activation{.kind = kClamp, .high = bound};
  }
  if (!node.op().is_composite()) return {};
  if (CallsComposite(node, "relu")) return Activation::Relu();
  if (CallsComposite(node, "silu")) return {kSilu};
  if (CallsComposite(node, "hardswish")) return {kHardSwish};
  if (!CallsComposite(node, "gelu")) return {};
  return {node.attrs()[0].string() == "tanh" ? kGeluTanh : kGelu};
}

std::optional<Opcode> PointwiseOpcode(const Node& node) {
  const Activation activation = ActivationOf(node);
  switch (activation.kind) {
    case Activation::Kind::kGelu:
      return Opcode::kGelu;
    case Activation::Kind::kGeluTanh:
      return Opcode::kGeluTanh;
    case Activation::Kind::kSilu:
      return Opcode::kSilu;
    case Activation::Kind::kHardSwish:
      return Opcode::kHardSwish;
    case Activation::Kind::kClamp:
      if (activation.low == 0) return Opcode::kRelu;
      break;
    case Activation::Kind::kNone:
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

int64_t ChannelDim(const Node& product) {
  return product.Calls(prim::matmul) ? -1 : 1 - product.type().rank();
}

bool IsFastAttention(const Node& node) {
  return IsF32(node.type()) && (CallsComposite(node, "scaled_dot_product_attention") ||
                                CallsComposite(node, kFoundAttention));
}

bool HasKernel(const Op& composite, const Type& first_operand) {
  return IsF32(first_operand) && std::ranges::count(kCompositesWithKernels, composite.name()) > 0;
}

}  // namespace isotrace::runtime
