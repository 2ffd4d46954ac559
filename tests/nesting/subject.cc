#include "isotrace/tests/nesting/subject.h"

#include "isotrace/runtime/jit.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::nesting {
namespace {

using List = std::vector<Tensor>;
using TensorCall = Call<Tensor>;

Program TraceOf(const TensorCall& call, const Function<Tensor>& function) {
  return ValueOrThrow(
      Trace({.mode = static_cast<TraceMode>(call.numbers[0])}, function, call.inputs));
}

// It fixes the sizes of its results, so a guard that leaked would be one that the rest lacks.
void MakeUnusedTrace(const TensorCall& call) {
  TraceOf(call, [&](const List& arguments) {
    List results = call.bodies[0](arguments);
    for (Tensor& result : results) result = result * result.numel().value();
    return results;
  });
}

List RunGrad(const TensorCall& call) {
  const auto loss = [&](const List& fixed, const List& varied) {
    return sum(call.bodies[0](Chain(fixed, varied))[0]);
  };
  return Grad<1>(loss)(Take(call.inputs, call.numbers[0]), Drop(call.inputs, call.numbers[0]));
}

List RunJvp(const TensorCall& call) {
  const size_t count = call.inputs.size() / 2;
  const auto [values, tangents] =
      Jvp(call.bodies[0], Take(call.inputs, count), Drop(call.inputs, count));
  return Chain(values, tangents);
}

List RunVmap(const TensorCall& call) {
  const auto axis = [&](size_t i) {
    return call.numbers[i] < 0 ? kShared : std::optional(call.numbers[i]);
  };
  const auto each = [&](const Tensor& x, const Tensor& y) { return call.bodies[0]({x, y}); };
  return Vmap(each, {.in = {axis(0), axis(1)}, .out = {axis(2)}})(call.inputs[0], call.inputs[1]);
}

List RunCond(const TensorCall& call) {
  const Predicate predicate = call.sizes.empty() ? Predicate(sum(call.inputs[0]) > kThreshold)
                                                 : Predicate(call.sizes[0] > 2);
  return Cond(predicate, call.bodies[0], call.bodies[1], Drop(call.inputs, 1));
}

List RunScan(const TensorCall& call) {
  const size_t carries = call.numbers[0];
  const auto step = [&](const List& carry, const List& rows) {
    const List next = call.bodies[0](Chain(carry, rows));
    return std::pair(Take(next, carries), Drop(next, carries));
  };
  const auto [last, outputs] = Scan(step, Take(call.inputs, carries), Drop(call.inputs, carries),
                                    {.reverse = call.numbers[1] != 0});
  return Chain(last, outputs);
}

// The carry begins with the number of steps that are left.
List RunWhile(const TensorCall& call) {
  const Tensor steps = to(sum(call.inputs[0]) > kThreshold, DType::kInt64) + 1;
  const auto step = [&](const List& carry) {
    return Chain({carry[0] - 1}, call.bodies[0](Drop(carry, 1)));
  };
  const auto goes_on = [](const List& carry) { return carry[0] > 0; };
  return Drop(While(goes_on, step, Chain({steps}, call.inputs)), 1);
}

List RunOther(const TensorCall& call, UnusedTraces unused) {
  switch (call.kind) {
    case Kind::kOnes:
      return {ones(call.sizes, call.inputs[0].dtype())};
    case Kind::kTrace:
      return TraceOf(call, call.bodies[0]).Call(call.inputs);
    case Kind::kUnusedTrace:
      if (unused == UnusedTraces::kMake) MakeUnusedTrace(call);
      return {};
    case Kind::kJit:
      return Jit(call.bodies[0], {.dynamic = call.numbers[0] != 0})(call.inputs);
    case Kind::kGrad:
      return RunGrad(call);
    case Kind::kJvp:
      return RunJvp(call);
    case Kind::kVmap:
      return RunVmap(call);
    case Kind::kCond:
      return RunCond(call);
    case Kind::kScan:
      return RunScan(call);
    default:
      return RunWhile(call);
  }
}

}  // namespace

Function<Tensor> AsFunction(const Body& body, UnusedTraces unused) {
  return [&body, unused](const List& arguments) {
    return Evaluate<Tensor>(body, arguments,
                            [&](const TensorCall& call) { return RunOther(call, unused); });
  };
}

}  // namespace isotrace::nesting
