// One call of an op, as modes see it.
#ifndef ISOTRACE_TRACER_OP_CALL_H_
#define ISOTRACE_TRACER_OP_CALL_H_

#include <concepts>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "isotrace/ir/op.h"
#include "isotrace/ir/printable.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace {

// Operands and attributes are each in the order of the op's schema.
struct OpCall {
  const Op& op;
  Tensors inputs;
  Attrs attrs;
  std::source_location source;

  // "expand", "add" and so on.
  const std::string& name() const { return op.name(); }
  // By its name in the op's schema. Throws if there is none.
  const Attr& attr(std::string_view name) const { return attrs.at(op.AttrIndex(name)); }
  Attr& attr(std::string_view name) { return attrs.at(op.AttrIndex(name)); }
  OperandTypes input_types() const;
  // The results' types, from the op's shape rule.
  Types Infer() const { return op.Infer(input_types(), attrs); }
  // The same call on other operands.
  OpCall With(Tensors other_inputs) const { return {op, std::move(other_inputs), attrs, source}; }
  // "sum(f32[2, 3], [1], false)".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(OpCall);
};

// Carries `call` through the thread's modes to a back end. Every op goes through here. In a mode's
// handler it goes on from that mode down.
Tensors Dispatch(const OpCall& call);

// A tensor parameter of an op function. It accepts plain numbers and sizes too, and notes the
// caller's source line, which an operator could not take as a default argument.
class Operand : public Tensor {
 public:
  Operand() = default;
  Operand(Tensor tensor, std::source_location source = std::source_location::current())
      : Tensor(std::move(tensor)), source_(source) {}
  template <typename T>
    requires std::is_arithmetic_v<T> || std::same_as<T, SymInt> || std::same_as<T, Scalar>
  Operand(T number, std::source_location source = std::source_location::current())
      : Tensor(Number(std::move(number))), source_(source) {}

  const std::source_location& source() const { return source_; }

 private:
  std::source_location source_;
};

namespace internal {

// An op, and the line of the call that names it.
struct OpAt {
  OpAt(const Op& op, std::source_location source = std::source_location::current())
      : op(op), source(source) {}

  const Op& op;
  std::source_location source;
};

template <typename Argument>
void AddArgument(OpCall& call, Argument&& argument) {
  using T = std::remove_cvref_t<Argument>;
  if constexpr (std::same_as<T, std::source_location>) {
    call.source = argument;
  } else if constexpr (std::derived_from<T, Tensor>) {
    if constexpr (std::same_as<T, Operand>) {
      if (call.source.line() == 0) call.source = argument.source();
    }
    call.inputs.push_back(std::forward<Argument>(argument));
  } else if constexpr (std::same_as<T, std::vector<Tensor>> || std::same_as<T, Tensors>) {
    call.inputs.insert(call.inputs.end(), argument.begin(), argument.end());
  } else {
    if (call.attrs.empty()) call.attrs.reserve(call.op.params().size() - 1);
    call.attrs.emplace_back(std::forward<Argument>(argument));
  }
}

}  // namespace internal

// Dispatches `op` on tensors, lists of tensors and attributes in schema order, and returns all its
// results. The call's line is that of an Operand or a std::source_location among the arguments, or
// else the caller's.
template <typename... Arguments>
Tensors ApplyAll(const internal::OpAt& op, Arguments&&... arguments) {
  OpCall call{op.op};
  (internal::AddArgument(call, std::forward<Arguments>(arguments)), ...);
  if (call.source.line() == 0) call.source = op.source;
  return Dispatch(call);
}

// The same, for an op with one result.
template <typename... Arguments>
Tensor Apply(const internal::OpAt& op, Arguments&&... arguments) {
  return std::move(ApplyAll(op, std::forward<Arguments>(arguments)...).at(0));
}

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OP_CALL_H_
