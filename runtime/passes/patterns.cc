#include "isotrace/runtime/passes/patterns.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {
namespace {

using kernels::Activation;

// Rows of packed integers that share their scales.
constexpr int64_t kGroup = 32;

bool IsF32OrBool(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

}  // namespace

bool IsF32(const Type& type) { return type.is_tensor() && type.dtype() == DType::kFloat32; }

std::optional<double> NumberOf(const Node& node) {
  const Type& type = node.type();
  if (!type.is_number() || !type.number().is_constant()) return std::nullopt;
  return type.number().ToDouble();
}

bool IsView(const Node& node) {
  // The `detach` of a number converts it.
  return node.is_call() && node.op().traits().view &&
         (node.input(0)->type().is_tensor() || !node.op().is_pointwise());
}

Dims OrderOf(const Node& permute) {
  Dims order = permute.attr("dims").dims();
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

bool SuitsIntegerFilter(const Type& filter) {
  const int64_t outputs = filter.size(0).value(), channels = filter.size(1).value();
  return SuitsQuantizing(outputs, channels) && !filter.numel().Is(0) &&
         (channels % kGroup == 0 || filter.numel().Is(outputs * channels));
}

bool IsIntegerWeights(const Node& node) {
  const auto is_constant = [](const Node* x) { return x->type().is_none() || IsConstantView(*x); };
  if (!CallsComposite(node, "iso::dequantize") || node.type().rank() < 2 ||
      !std::ranges::all_of(node.inputs(), is_constant)) {
    return false;
  }
  const Type &type = node.type(), &scale = node.input(1)->type();
  const int64_t rows = type.size(0).value(), columns = type.size(1).value();
  const int64_t groups = scale.rank() == 0 ? 1 : scale.size(0).value();
  const bool has_bytes = node.attr("bits").integer() == 8;
  if (type.rank() > 2) {
    return has_bytes && SuitsIntegerFilter(type) && scale.numel().Is(groups) &&
           (groups == 1 || groups == rows);
  }
  return SuitsQuantizing(rows, columns) &&
         (has_bytes || WrapDim(node.attr("dim").integer(), 2) == 0) &&
         (groups == 1 || rows / groups % kGroup == 0) &&
         (scale.numel().Is(groups) || scale.size(1).Is(columns));
}

bool IsWidenedConstant(const Node& node) {
  if (IsIntegerWeights(node)) return true;
  return node.Calls(prim::to) && IsF32(node.type()) && IsConstantView(*node.input(0)) &&
         IsHalf(node.input(0)->type().dtype());
}

bool IsWidenedWeights(const Node& node) {
  // PlanIntegerProducts has given any other user a copy.
  if (IsIntegerWeights(node)) return true;
  return IsWidenedConstant(node) && node.type().rank() == 2 &&
         std::ranges::all_of(node.users(), [&](const Node* user) {
           // MergeProjections puts a cat between them.
           const Node* weights = user->Calls(prim::cat) && user->users().size() == 1 ? user : &node;
           const Node* product = weights == user ? user->users()[0] : user;
           return product->Calls(prim::matmul) && product->input(0) != weights;
         });
}

bool IsJoinedWeights(const Node& node) {
  return node.Calls(prim::cat) && node.type().rank() == 2 && node.attr("dim").integer() == 1 &&
         std::ranges::all_of(node.inputs(), [](const Node* part) {
           return (IsConstantView(*part) || IsWidenedWeights(*part)) &&
                  part->type().dtype() == DType::kFloat32;
         });
}

bool IsPlainCat(const Node& node) {
  return node.Calls(prim::cat) && std::ranges::all_of(node.inputs(), [&](const Node* part) {
           return part->type().dtype() == node.type().dtype();
         });
}

bool IsInsideCat(const Node& node) {
  if ((!IsPlainCat(node) && !node.Calls(prim::flip)) || node.users().size() != 1) return false;
  const Node* user = node.users()[0];
  if (user->Calls(prim::flip) && user->users().size() == 1) user = user->users()[0];
  return user->Calls(prim::cat) && user->type().dtype() == node.type().dtype();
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
  return {node.attr("approximate").string() == "tanh" ? kGeluTanh : kGelu};
}

bool IsF32Pointwise(const Node& node) {
  if (ActivationOf(node).kind != Activation::Kind::kNone) return true;
  if (!node.is_call() || !node.op().is_pointwise() || !node.type().is_tensor()) return false;
  for (const Node* input : node.inputs()) {
    if (input->type().is_tensor() && !IsF32OrBool(input->type().dtype())) return false;
  }
  return IsF32OrBool(ComputeType({node.op(), node.input_types(), node.attrs()}));
}

bool IsReduction(const Node& node) {
  return node.is_call() && (node.op().traits().reduction || CallsComposite(node, "prod"));
}

Dims ReducedDimsOf(const Node& reduction) {
  return ReducedDims(reduction.attr("dim").dims(), reduction.input(0)->type().rank());
}

bool IsGather(const Node& node) {
  return node.Calls(prim::gather) || node.Calls(prim::index_select);
}

bool IsScatter(const Node& node) {
  return node.Calls(prim::scatter) || node.Calls(prim::scatter_add) ||
         node.Calls(prim::scatter_combine) || node.Calls(prim::index_add) ||
         node.Calls(prim::index_copy);
}

bool IsReadInPlace(const Node& call, size_t operand) {
  if (!IsGather(call) && !IsScatter(call))
    return !call.Calls(prim::flip) && !call.Calls(prim::uniform);
  return operand == 2 ||
         (operand == 1 && call.input(1)->type().rank() == call.input(0)->type().rank());
}

bool IsProduct(const Node& node) {
  return (node.Calls(prim::matmul) || node.Calls(prim::convolution)) && IsF32(node.type());
}

bool ChangesOnlyBatch(const Node& node) {
  if (!node.Calls(prim::expand) && !node.Calls(prim::reshape)) return false;
  const Type &from = node.input(0)->type(), &to = node.type();
  return std::min(from.rank(), to.rank()) >= 2 && from.size(-2).Is(to.size(-2)) &&
         from.size(-1).Is(to.size(-1));
}

int64_t ChannelDim(const Node& product) {
  return product.Calls(prim::matmul) ? -1 : 1 - product.type().rank();
}

bool IsF32Attention(const Node& node) {
  return IsF32(node.type()) &&
         (CallsComposite(node, "scaled_dot_product_attention") ||
          CallsComposite(node, kFoundAttention) || CallsComposite(node, kFoundDistanceAttention));
}

}  // namespace isotrace::runtime
