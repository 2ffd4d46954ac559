#include "isotrace/tracer/trace.h"

#include <algorithm>

#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/capture/trace_inputs.h"

namespace isotrace {
namespace {

// Visits the symbolic sizes among a call's numbers and attributes, in ArgumentsOf's order, and
// returns the call with what `visit` gives for each.
OpCall MapSizes(OpCall call, absl::FunctionRef<SymInt(const SymInt&)> visit) {
  const auto map = [&](const SymInt& size) { return size.is_constant() ? size : visit(size); };
  for (Tensor& input : call.inputs) {
    if (input.type().is_number() && !input.type().is_static())
      input = Tensor::Number(map(input.type().number().integer()));
  }
  for (Attr& attr : call.attrs) {
    if (attr.is_static()) continue;
    if (std::holds_alternative<Scalar>(attr.value())) {
      attr = map(attr.size());
    } else {
      Shape shape = attr.shape();
      std::ranges::transform(shape, shape.begin(), map);
      attr = std::move(shape);
    }
  }
  return call;
}

// Tensor operands go by their parameters' names.
std::vector<std::string> ArgumentNames(const OpCall& call, size_t count) {
  std::vector<std::string> names;
  auto input = call.inputs.begin();
  for (const Param& param : call.op.params()) {
    if (!param.is_operand()) continue;
    const size_t length =
        param.kind == Param::Kind::kTensor ? 1 : call.op.ListLength(call.inputs.size());
    for (size_t i = 0; i < length; ++i) {
      if ((input++)->type().is_tensor()) names.push_back(param.name);
    }
  }
  names.resize(count, "size");
  return names;
}

}  // namespace

std::vector<std::string> internal::PlaceholderNames(const TreeSpec& arguments,
                                                    const std::vector<std::string>& names) {
  const size_t count = arguments.children.size();
  if (names.size() > count) Fail(names.size(), " names were given for ", count, " arguments");
  std::vector<std::string> leaves;
  for (size_t i = 0; i < count; ++i) {
    arguments.children[i].NameLeaves(i < names.size() ? names[i] : absl::StrCat("arg", i), leaves);
  }
  return leaves;
}

Program internal::TraceFlat(const TraceOptions& options, const FlatTree& arguments,
                            FlatFunction function) {
  Recorder recorder({.computes = options.mode == TraceMode::kReal,
                     .isolated = options.isolated,
                     .decompositions = &options.decompositions});
  std::vector<Tensor> inputs = AddInputs(
      recorder, options, PlaceholderNames(arguments.spec, options.names), arguments.leaves);
  FlatTree result;
  Graph graph = recorder.Record([&] {
    result = function(std::move(inputs));
    return result.leaves;
  });
  return {std::move(graph), arguments.spec, std::move(result.spec)};
}

std::vector<Tensor> ArgumentsOf(const OpCall& call) {
  std::vector<Tensor> arguments;
  for (const Tensor& input : call.inputs) {
    if (input.type().is_tensor()) arguments.push_back(input);
  }
  MapSizes(call, [&](const SymInt& size) {
    arguments.push_back(Tensor::Number(size));
    return size;
  });
  return arguments;
}

absl::StatusOr<Program> TraceCall(const OpCall& call, const TraceOptions& options) {
  return Catch([&] {
    call.op.CheckArguments(call.input_types(), call.attrs);
    const FlatTree arguments = Flatten(ArgumentsOf(call));
    TraceOptions named = options;
    if (named.names.empty()) named.names = ArgumentNames(call, arguments.leaves.size());
    const std::source_location source = call.source.line() != 0 ? call.source : CurrentSource();
    return internal::TraceFlat(named, arguments, [&](std::vector<Tensor> leaves) {
      auto leaf = leaves.begin();
      OpCall inner{call.op, call.inputs, call.attrs, source};
      for (Tensor& input : inner.inputs) {
        if (input.type().is_tensor()) input = *leaf++;
      }
      const Tensors results = Dispatch(MapSizes(
          inner, [&](const SymInt& /*size*/) { return (leaf++)->type().number().integer(); }));
      return call.op.returns_tuple() ? Flatten(results) : Flatten(results[0]);
    });
  });
}

}  // namespace isotrace
