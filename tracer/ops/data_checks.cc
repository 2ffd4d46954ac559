// Refusing bad data with a message. A composite cannot read data, so an op does it in each run.
#include <algorithm>
#include <string>

#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

Types RequireRule(const Signature& call) {
  if (call.inputs[0].dtype() != DType::kBool) Fail("the condition must be bool");
  return {Type(DType::kBool, call.inputs[0].shape())};
}

Tensor Require(const Tensor& condition, const std::string& message) {
  const auto* const first = static_cast<const char*>(condition.data());
  if (std::count(first, first + condition.numel().value(), 0) > 0) Fail(message);
  return condition.WithType(Type(DType::kBool, condition.shape()));
}

// It is no primitive, so that no back end needs a kernel for it.
ISOTRACE_EARLY const CustomOp kRequire("iso::require(Tensor condition, str message)", RequireRule,
                                       Require);

}  // namespace

// Selecting by the op's result puts it ahead of whatever uses the value, and keeps it in the graph.
Tensor internal::Checked(const Tensor& x, const Tensor& valid, std::string_view message) {
  return where(Apply(kRequire, valid, std::string(message)), x, 0);
}

}  // namespace isotrace
