// The derivatives and the batching of collectives. Each rule calls the same ones on every rank.
#include <string>

#include "isotrace/distributed/collectives.h"
#include "isotrace/distributed/ops.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/rules.h"

namespace isotrace::distributed {
namespace {

const std::string& GroupOf(const FinishedCall& c) { return c.attr("group").string(); }
ProcessGroup Sized(const FinishedCall& c) { return {GroupOf(c), c.attr("size").integer()}; }
Tensor OrZeros(const Tensor& derivative, const Tensor& like) {
  return derivative.defined() ? derivative : zeros_like(like);
}
Tensor Total(const FinishedCall& c, const Tensor& x) {
  return Apply(kAllReduce, x, "sum", GroupOf(c));
}

bool IsLinear(const FinishedCall& c) {
  return !c.call.op.FindAttr("reduce") || c.attr("reduce").string() == "sum" ||
         c.attr("reduce").string() == "mean";
}

// The derivative of a reduction's whole result in this rank's operand. Ranks that tie share it.
Tensor Slope(const FinishedCall& c, const Tensor& x, const Tensor& whole) {
  if (c.attr("reduce").string() != "prod") {
    const Tensor wins = to(x == whole, x.dtype());
    return wins / Total(c, wins);
  }
  const Tensor is_zero = x == 0, factor = where(is_zero, 1, x), zeros = to(is_zero, x.dtype());
  return where(Total(c, zeros) == zeros, Apply(kAllReduce, factor, "prod", GroupOf(c)) / factor, 0);
}

Tensor Whole(const FinishedCall& c, const Tensor& part) {
  return c.call.op == kReduceScatter ? all_gather(part, Sized(c)) : part;
}

Tensors Jvp(const JvpCall& c) {
  OpCall call = c.call;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    call.inputs[i] = OrZeros(c.tangents[i], c.input(i));
  if (!IsLinear(c)) {
    call.inputs[0] *= Slope(c, c.input(0), Whole(c, c.result()));
    call.attr("reduce") = "sum";
  }
  return Dispatch(call);
}

Tensors ReductionVjp(const VjpCall& c) {
  const bool scatters = c.call.op == kReduceScatter, averages = c.attr("reduce").string() == "mean";
  const Tensor cotangent =
      scatters ? Whole(c, averages ? c.cotangent() / c.attr("size").integer() : c.cotangent())
               : Apply(kAllReduce, c.cotangent(), averages ? "mean" : "sum", GroupOf(c));
  return {IsLinear(c) ? cotangent : cotangent * Slope(c, c.input(0), Whole(c, c.result()))};
}

Tensors BroadcastVjp(const VjpCall& c) {
  const Tensor total = all_reduce(c.cotangent(), "sum", {GroupOf(c)});
  return {where(Apply(kGroupRank, GroupOf(c)) == c.attr("root").integer(), total, 0)};
}

// A derivative has no use for starting early.
Tensors EachReduced(const FinishedCall& c, const Tensors& derivatives) {
  if (!IsLinear(c)) Fail("only a sum or a mean of a list has a derivative");
  Tensors results;
  for (size_t i = 0; i < derivatives.size(); ++i)
    results.push_back(Apply(kAllReduce, OrZeros(derivatives[i], c.input(i)),
                            c.attr("reduce").string(), GroupOf(c)));
  return results;
}

Tensors Elementwise(const VmapCall& c) {
  Tensors results = Dispatch(c.call);
  for (size_t i = 0; i < results.size(); ++i) {
    Shape shape = results[i].shape();
    shape.insert(shape.begin(), c.size);
    if (!c.batched[i]) results[i] = expand(results[i], shape);
  }
  return results;
}

// The op needs dimension 0 for itself.
Tensors OverRows(const VmapCall& c) {
  return {transpose(Dispatch(c.call.With({transpose(c.call.inputs[0], 0, 1)}))[0], 0, 1)};
}

const CustomRules kRules[] = {
    {kAllReduce, {ReductionVjp, Jvp, Elementwise}},
    {kReduceScatter, {ReductionVjp, Jvp, OverRows}},
    {kAllGather,
     {[](const VjpCall& c) -> Tensors { return {reduce_scatter(c.cotangent(), "sum", Sized(c))}; },
      Jvp, OverRows}},
    {kAllToAll,
     {[](const VjpCall& c) { return Dispatch(c.call.With(c.cotangents)); }, Jvp, OverRows}},
    {kBroadcast, {BroadcastVjp, Jvp, Elementwise}},
    {kAllReduceStart,
     {[](const VjpCall& c) { return Tensors(c.call.inputs.size()); },
      [](const JvpCall&) { return Tensors(); }, Elementwise}},
    {kAllReduceWait,
     {[](const VjpCall& c) { return EachReduced(c, c.cotangents); },
      [](const JvpCall& c) { return EachReduced(c, c.tangents); }, Elementwise}},
};

}  // namespace
}  // namespace isotrace::distributed
