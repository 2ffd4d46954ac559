#include "isotrace/ir/node.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

namespace isotrace {

std::string ToString(const std::source_location& source) {
  return source.line() == 0 ? "" : absl::StrCat(source.file_name(), ":", source.line());
}

std::string Node::name() const {
  if (is_literal()) return type().is_none() ? "none" : type().number().ToString();
  return suffix_ == 0 ? *stem_ : absl::StrCat(*stem_, "_", suffix_);
}

OperandTypes Node::input_types() const {
  OperandTypes types;
  for (const Node* input : inputs_) types.push_back(input->type());
  return types;
}

const Type& Node::type() const {
  static const absl::NoDestructor<Type> none;
  return types_.empty() || is_tuple() ? *none : types_[0];
}

}  // namespace isotrace
