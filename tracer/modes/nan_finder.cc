#include <algorithm>
#include <cmath>
#include <optional>

#include "isotrace/ir/node.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/dispatch/run_control_flow.h"
#include "isotrace/tracer/modes.h"

namespace isotrace {
namespace {

std::optional<int64_t> FirstNan(const Tensor& tensor) {
  const Tensor& plain = tensor.Peek();
  if (!plain.defined() || !IsFloating(RealDType(plain.dtype()))) return std::nullopt;
  const int64_t each = IsComplex(plain.dtype()) ? 2 : 1, count = plain.numel().value() * each;
  const Tensor parts = plain.WithType({RealDType(plain.dtype()), {count}});
  for (int64_t i = 0; i < count; ++i) {
    if (std::isnan(parts.ElementAt(i).ToDouble())) return i / each;
  }
  return std::nullopt;
}

}  // namespace

Tensors NanFinder::Handle(const OpCall& call) {
  Tensors results = Dispatch(call);
  for (const Tensor& result : results) {
    const std::optional<int64_t> position = FirstNan(result);
    if (!position) continue;
    if (call.op.traits().structural && IsConcrete(call) && !call.op.HasOrderedEffect(call.attrs)) {
      // The subgraphs are pure, so running them again in this mode finds the op inside.
      Tensors inputs;
      for (const Tensor& input : call.inputs) inputs.push_back(input.Peek());
      const OpCall plain = call.With(std::move(inputs));
      const Isolation isolation(Isolation::Keep::kNothing, this);
      const OriginScope own_lines({});
      internal::RunControlFlow(plain, plain.Infer());
    }
    const Origin origin = CurrentOrigin();
    const bool inherited =
        std::ranges::any_of(call.inputs, [](const Tensor& x) { return FirstNan(x).has_value(); });
    Fail(call.ToString(), origin.scope ? " in " + *origin.scope : "", " gives NaN at element ",
         *position, inherited ? ", and an operand has NaN already" : "");
  }
  return results;
}

}  // namespace isotrace
