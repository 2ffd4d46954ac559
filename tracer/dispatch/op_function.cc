#include "isotrace/tracer/op_function.h"

#include "isotrace/ir/error.h"

namespace isotrace::internal {
namespace {

void ExpectAvailable(size_t needed, size_t available, const Op& op) {
  if (needed > available) Fail("the function's parameters do not match ", op.schema());
}

}  // namespace

void ArgumentReader::Read(Tensor& value) {
  ExpectAvailable(input_ + 1, call_.inputs.size(), call_.op);
  value = call_.inputs[input_++];
}

void ArgumentReader::Read(std::vector<Tensor>& value) {
  value.resize(call_.op.ListLength(call_.inputs.size()));
  for (Tensor& element : value) Read(element);
}

const Attr& ArgumentReader::Next() {
  ExpectAvailable(attr_ + 1, call_.attrs.size(), call_.op);
  return call_.attrs[attr_++];
}

}  // namespace isotrace::internal
