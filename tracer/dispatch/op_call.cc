#include "isotrace/tracer/op_call.h"

#include "absl/strings/str_join.h"

namespace isotrace {

OperandTypes OpCall::input_types() const {
  OperandTypes types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  return types;
}

std::string OpCall::ToString() const {
  std::vector<std::string> parts;
  for (const Tensor& input : inputs) {
    parts.push_back(input.type().is_number() ? input.type().number().ToString()
                                             : input.type().ToString());
  }
  for (const Attr& attr : attrs) parts.push_back(attr.ToString());
  return name() + "(" + absl::StrJoin(parts, ", ") + ")";
}

}  // namespace isotrace
