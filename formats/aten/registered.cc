#include "isotrace/formats/aten/registered.h"

#include <algorithm>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::aten {
namespace {

// The call with the names that `op` gives its arguments.
Call Renamed(const Op& op, const Call& call) {
  std::vector<Argument> arguments = call.arguments();
  const std::vector<Param>& params = op.params();
  for (size_t i = 0; i < std::min(arguments.size(), params.size()); ++i) {
    if (std::ranges::count(params, arguments[i].name, &Param::name) == 0 &&
        std::ranges::count(arguments, params[i].name, &Argument::name) == 0 &&
        (arguments[i].name.empty() || !params[i].optional || params[i].is_operand())) {
      arguments[i].name = params[i].name;
    }
  }
  return {std::move(arguments), {}};
}

Attr AttrOf(const Call& c, const Param& param) {
  using enum Param::Kind;
  if (!c.has(param.name)) return {};
  switch (param.kind) {
    case kBool:
      return c.boolean(param.name);
    case kInt:
      return c.integer(param.name);
    case kIntList:
      return c.dims(param.name);
    case kSymInt:
      return c.size(param.name);
    case kSymIntList:
      return c.shape(param.name);
    case kFloat:
      return c.real(param.name);
    case kDType:
      return c.dtype(param.name);
    case kString:
      return c.string(param.name);
    default:
      return c.scalar(param.name);
  }
}

}  // namespace

Result CallRegistered(const Op& op, const Call& call) {
  const Call c = Renamed(op, call);
  OpCall ours{op};
  for (const Param& param : op.params()) {
    if (!param.optional && !c.has(param.name)) {
      Fail("the call has no `", param.name, "` for ", op.schema(),
           "; an archive leaves out arguments at their defaults, so mark those with `?`");
    }
    if (param.kind == Param::Kind::kTensorList) {
      for (const Tensor& x : c.tensors(param.name)) ours.inputs.push_back(x);
    } else if (param.is_operand()) {
      ours.inputs.push_back(c.optional_tensor(param.name));
    } else {
      ours.attrs.push_back(AttrOf(c, param));
    }
  }
  for (size_t i = 0; i < c.arguments().size(); ++i) {
    const Argument& argument = c.arguments()[i];
    if (!argument.read && argument.kind != Argument::Kind::kNone)
      Fail(op.schema(), " has no parameter for the argument `", argument.name, "`");
    call.arguments()[i].read = true;
  }
  return Dispatch(ours);
}

}  // namespace isotrace::aten
