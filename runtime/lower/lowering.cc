#include "isotrace/runtime/lower/lowering.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

class ReferenceKernel final : public kernels::Kernel {
 public:
  // `operands` are the inputs and then the one output.
  ReferenceKernel(const Node& call, Attrs attrs, const Arrays& operands)
      : op_(call.op()), kernel_(reference::FindKernel(op_)), attrs_(std::move(attrs)) {
    if (kernel_ == nullptr)
      FailWith(absl::StatusCode::kUnimplemented, op_.name(), " has no kernel");
    if (op_.is_pointwise()) compute_ = ComputeType({op_, call.input_types(), attrs_});
    for (const Array& operand : operands) buffers_.push_back({operand.dtype, operand.sizes()});
  }

  void Run(void* const* operands, std::byte* /*scratch*/) const override {
    absl::InlinedVector<Buffer, 4> buffers = buffers_;
    for (Buffer& buffer : buffers) buffer.data = *operands++;
    const absl::Span<const Buffer> all = buffers;
    kernel_({op_, all.first(all.size() - 1), attrs_, all.last(1), compute_});
  }

  std::string name() const override { return "reference:" + op_.name(); }

 private:
  const Op& op_;
  reference::Kernel kernel_;
  Attrs attrs_;
  DType compute_ = DType::kFloat32;
  absl::InlinedVector<Buffer, 4> buffers_;
};

// `full` is one element with strides of 0, so it costs nothing until a kernel needs it dense.
Array LowerFull(Lowering& lowering, const Node& call) {
  const DType dtype = call.type().dtype();
  int64_t bits = 0;
  const Buffer element{dtype, {}, &bits};
  reference::FindKernel(prim::full)({prim::full, {}, lowering.AttrsOf(call), {&element, 1}, dtype});
  const Array scalar = lowering.plan().AddScalar(dtype, bits);
  return scalar.With(scalar.layout.BroadcastTo(lowering.SizesOf(call)));
}

Array LowerSingle(Lowering& lowering, const Node& call) {
  if (call.Calls(prim::full)) return LowerFull(lowering, call);
  if (IsFastAttention(call)) return LowerAttention(lowering, call);
  if (std::optional<Array> moved = LowerMovement(lowering, call)) return *std::move(moved);
  if (std::optional<Array> integers = LowerIntegers(lowering, call)) return *std::move(integers);
  if (std::optional<Array> windowed = LowerWindowed(lowering, call)) return *std::move(windowed);
  return lowering.Reference(call);
}

// A call of a group in which some value is empty. Fast kernels do not take those.
void LowerBesideEmpty(Lowering& lowering, const Node& call) {
  const Extents sizes = lowering.SizesOf(call);
  const bool is_empty = kernels::Product(sizes) == 0;
  if (!call.op().is_composite()) {
    lowering.Define(call, lowering.Reference(call));
  } else if (!is_empty && PointwiseOpcode(call)) {
    LowerFused(lowering, {.nodes = {&call}, .results = {&call}, .loop = &call});
  } else if (!is_empty && lowering.ArrayOf(*call.input(2)).layout.numel() != 0) {
    lowering.Define(call, LowerAttention(lowering, call));
  } else {
    // Nothing at all, or attention over no values.
    const Array zero = lowering.plan().AddScalar(call.type().dtype(), 0);
    lowering.Define(call, zero.With(zero.layout.BroadcastTo(sizes)));
  }
}

}  // namespace

Extents Lowering::SizesOf(const Node& node) const {
  const Type type = node.type().Substitute(bindings_);
  ByteCount(type);
  Extents sizes;
  for (const SymInt& size : type.shape()) sizes.push_back(size.value());
  return sizes;
}

Array Lowering::ArrayOf(const Node& node) {
  if (!node.type().is_number()) {
    if (const auto found = arrays_.find(&node); found != arrays_.end()) return found->second;
    if (!IsDeferred(node))
      FailWith(absl::StatusCode::kInternal, node.name(), " is not in this stage");
    Define(node, LowerSingle(*this, node));
    return arrays_.at(&node);
  }
  const Scalar number = NumberOf(node);
  static_assert(std::endian::native == std::endian::little, "a bool is the first byte");
  return plan_.AddScalar(number.dtype(), IsFloating(number.dtype())
                                             ? std::bit_cast<int64_t>(number.ToDouble())
                                             : number.integer().value());
}

const void* Lowering::ConstantWeights(const Node& node) {
  const Array array = ArrayOf(node);
  const absl::Span<const std::byte> constant = plan_.ConstantBehind(array);
  // A view that changes with the sizes would be packed again for each of them.
  if (weights_ == nullptr || constant.empty() || IsView(BehindFixedViews(node))) return nullptr;
  weights_->AddSource(constant);
  return constant.data() + array.offset * ByteSize(array.dtype);
}

Array Lowering::Reference(const Node& call) {
  Arrays operands;
  for (const Node* input : call.inputs()) operands.push_back(plan_.RowMajor(ArrayOf(*input)));
  operands.push_back(plan_.AddTemporary(call.type().dtype(), Layout::Dense(SizesOf(call))));
  const absl::Span<const Array> all = operands;
  plan_.Emit(std::make_unique<ReferenceKernel>(call, AttrsOf(call), operands),
             all.first(all.size() - 1), all.last(1));
  return operands.back();
}

// A result is empty only if an operand is, or if the group's first call makes it from nothing.
bool Lowering::HasEmptyValue(const Group& group) {
  const auto is_empty = [&](const Node* input) {
    const auto found = arrays_.find(input);
    return found != arrays_.end() && found->second.layout.numel() == 0;
  };
  return kernels::Product(SizesOf(*group.nodes[0])) == 0 ||
         std::ranges::any_of(group.nodes, [&](const Node* node) {
           return std::ranges::any_of(node->inputs(), is_empty);
         });
}

void Lowering::Lower(const Group& group) {
  plan_.set_nodes(group.nodes);
  const Node& first = *group.nodes[0];
  if ((IsJoinedWeights(first) || IsWidenedWeights(first) || IsBorder(first)) &&
      !HasEmptyValue(group)) {
    deferred_.insert(&first);
  } else if (group.kind == Group::Kind::kView) {
    Define(first, LowerView(*this, first));
  } else if (HasEmptyValue(group)) {
    for (const Node* const& node : group.nodes) {
      plan_.set_nodes({&node, 1});
      LowerBesideEmpty(*this, *node);
    }
  } else if (group.kind == Group::Kind::kFused) {
    LowerFused(*this, group);
  } else if (group.kind == Group::Kind::kProduct) {
    Define(*group.nodes.back(),
           first.Calls(prim::matmul) ? LowerMatmul(*this, group) : LowerConvolution(*this, group));
  } else {
    Define(first, LowerSingle(*this, first));
  }
}

// Follows the views of `node` to the first place where they have to be dense, and back.
std::optional<Layout> Lowering::WantedLayout(const Node& node) const {
  constexpr size_t kMaxViews = 4;
  const auto is_output = [](const Node* user) { return user->kind() == Node::Kind::kOutput; };
  const auto reshapes = [](const Node* user) { return user->Calls(prim::reshape); };
  absl::InlinedVector<const Node*, kMaxViews + 1> chain = {&node};
  while (std::ranges::none_of(chain.back()->users(), is_output)) {
    const Nodes& users = chain.back()->users();
    if (chain.back()->Calls(prim::permute) && std::ranges::any_of(users, reshapes)) break;
    if (users.size() != 1 || chain.size() > kMaxViews ||
        (!users[0]->Calls(prim::permute) && !reshapes(users[0]))) {
      return std::nullopt;
    }
    chain.push_back(users[0]);
  }
  std::optional<Layout> layout = Layout::Dense(SizesOf(*chain.back()));
  for (size_t i = chain.size() - 1; i > 0 && layout; --i) {
    if (reshapes(chain[i])) {
      layout = layout->Reshaped(SizesOf(*chain[i - 1]));
      continue;
    }
    const Dims order = OrderOf(*chain[i]);
    Extents inverse(order.size());
    for (size_t dim = 0; dim < order.size(); ++dim) inverse[order[dim]] = static_cast<int64_t>(dim);
    layout = layout->Permuted(inverse);
  }
  return layout;
}

Array NewRows(Lowering& lowering, const Node& node) {
  std::optional<Layout> layout = lowering.WantedLayout(node);
  if (!layout || layout->strides.back() != 1) layout = Layout::Dense(lowering.SizesOf(node));
  return lowering.plan().AddTemporary(DType::kFloat32, *layout);
}

void AddEpilogueOperands(Lowering& lowering, const Group& group, const Array& out,
                         Arrays& operands) {
  size_t left = group.epilogue_operands.size();
  for (const Node* operand : group.epilogue_operands) {
    const Array array = lowering.ArrayOf(*operand);
    const bool is_residual = --left == 0 && group.epilogue.has_residual();
    operands.push_back(is_residual ? lowering.plan().InLayout(array, out.layout)
                                   : lowering.plan().RowMajor(array));
  }
}

}  // namespace isotrace::runtime
