#include "isotrace/tracer/op_call.h"

#include "absl/strings/str_join.h"

namespace isotrace {
namespace {

std::string AttrToString(const Attr& attr) {
  const Attr::Value& value = attr.value();
  if (std::holds_alternative<Scalar>(value)) return attr.scalar().ToString();
  if (std::holds_alternative<Shape>(value)) return ToString(attr.shape());
  if (std::holds_alternative<DType>(value)) return std::string(DTypeName(attr.dtype()));
  if (std::holds_alternative<std::string>(value)) return '"' + attr.string() + '"';
  return attr.is_none() ? "none" : "graph";
}

}  // namespace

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
  for (const Attr& attr : attrs) parts.push_back(AttrToString(attr));
  return name() + "(" + absl::StrJoin(parts, ", ") + ")";
}

}  // namespace isotrace
