// The provider that takes every primitive, and is the last resort for any call.
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace::runtime {
namespace {

class ReferenceKernel final : public kernels::Kernel {
 public:
  ReferenceKernel(const Node& call, Attrs attrs, const Arrays& inputs, const Arrays& results)
      : op_(call.op()),
        kernel_(reference::FindKernel(op_)),
        attrs_(std::move(attrs)),
        inputs_(inputs.size()) {
    if (kernel_ == nullptr)
      FailWith(absl::StatusCode::kUnimplemented, op_.name(), " has no kernel");
    if (op_.is_pointwise()) compute_ = ComputeType({op_, call.input_types(), attrs_});
    for (const Arrays* arrays : {&inputs, &results}) {
      for (const Array& array : *arrays) buffers_.push_back({array.dtype, array.sizes()});
    }
  }

  void Run(const kernels::RunContext& context) const override {
    absl::InlinedVector<Buffer, 4> buffers = buffers_;
    for (size_t i = 0; i < buffers.size(); ++i) buffers[i].data = context.operands[i];
    const absl::Span<const Buffer> all = buffers;
    kernel_({op_, all.first(inputs_), attrs_, all.subspan(inputs_), compute_});
  }

  std::string name() const override { return "reference:" + op_.name(); }

 private:
  const Op& op_;
  reference::Kernel kernel_;
  Attrs attrs_;
  size_t inputs_;
  DType compute_ = DType::kFloat32;
  absl::InlinedVector<Buffer, 4> buffers_;
};

// Runs a composite's definition or a custom op's kernel. Either may keep its operands, so they are
// copies.
class EagerKernel final : public kernels::Kernel {
 public:
  EagerKernel(const Node& call, const Bindings& bindings)
      : op_(call.op()), attrs_(Substitute(call.attrs(), bindings)) {
    for (const Node* input : call.inputs()) types_.push_back(input->type().Substitute(bindings));
  }

  void Run(const kernels::RunContext& context) const override {
    OpCall call{op_, {}, attrs_};
    void* const* operand = context.operands;
    for (const Type& type : types_) {
      call.inputs.push_back(type.is_tensor() ? Tensor::Uninitialized(type) : FakeOf(type));
      if (type.is_tensor()) Copy(*operand, type, call.inputs.back().mutable_data());
      ++operand;
    }
    for (const Tensor& result : op_.is_composite() ? Decompose(call) : Dispatch(call)) {
      Copy(result.data(), result.type(), *operand++);
    }
  }

  std::string name() const override { return "reference:" + op_.name(); }

 private:
  static void Copy(const void* from, const Type& type, void* to) {
    if (const size_t bytes = ByteCount(type); bytes > 0) std::memcpy(to, from, bytes);
  }

  const Op& op_;
  Attrs attrs_;
  Types types_;
};

class Reference final : public Provider {
 public:
  std::string_view name() const override { return "reference"; }
  bool OpensComposites() const override { return true; }

  std::optional<Placement> Claim(const Node& call) const override {
    if (call.op().kind() != Op::Kind::kPrimitive) return std::nullopt;
    return Placement::kSingle;
  }

  bool Lower(Lowering& lowering, const Group& group) const override {
    if (group.nodes.size() > 1) return false;
    lowering.Define(group, LowerByReference(lowering, group.call()));
    return true;
  }
};

}  // namespace

const Provider& ReferenceProvider() {
  static const absl::NoDestructor<Reference> provider;
  return *provider;
}

Arrays LowerByReference(Lowering& lowering, const Node& call) {
  const Arrays inputs = lowering.DenseInputs(call);
  Arrays results = lowering.DenseResults(call);
  kernels::KernelPtr kernel;
  if (call.op().kind() == Op::Kind::kPrimitive) {
    kernel = std::make_unique<ReferenceKernel>(call, lowering.AttrsOf(call), inputs, results);
  } else {
    kernel = std::make_unique<EagerKernel>(call, lowering.setting().bindings);
  }
  lowering.plan().Emit(std::move(kernel), inputs, results);
  return results;
}

}  // namespace isotrace::runtime
