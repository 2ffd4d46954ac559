#include "isotrace/tracer/reference_backend.h"

#include "absl/base/no_destructor.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/kernels/reference/kernels.h"

namespace isotrace {
namespace {

using Buffers = absl::InlinedVector<Buffer, 3>;

Buffers BuffersOf(const Tensors& tensors) {
  Buffers buffers(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    buffers[i].dtype = tensors[i].dtype();
    for (const SymInt& size : tensors[i].shape()) buffers[i].sizes.push_back(size.value());
    buffers[i].data = tensors[i].mutable_data();
  }
  return buffers;
}

class Reference final : public Backend {
 public:
  Tensors Run(const OpCall& call, const Types& types) const override {
    const reference::Kernel kernel = reference::FindKernel(call.op);
    if (kernel == nullptr)
      FailWith(absl::StatusCode::kUnimplemented, call.name(), " has no kernel");
    Tensors results;
    for (const Type& type : types) results.push_back(Tensor::Uninitialized(type));
    const DType compute = call.op.is_pointwise()
                              ? ComputeType({call.op, call.input_types(), call.attrs})
                              : DType::kFloat32;
    kernel({call.op, BuffersOf(call.inputs), call.attrs, BuffersOf(results), compute});
    return results;
  }
};

ISOTRACE_EARLY const BackendRegistration kRegistration(ReferenceBackend(), /*priority=*/0);

}  // namespace

const Backend& ReferenceBackend() {
  static const absl::NoDestructor<Reference> backend;
  return *backend;
}

}  // namespace isotrace
