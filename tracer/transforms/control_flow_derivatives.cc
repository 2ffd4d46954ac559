// Reverse mode runs a branch or a step again beside its backward ops. It thus keeps nothing for a
// `cond`, and only each step's carry for a `scan`. A pure subgraph repeats exactly.
#include <algorithm>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/bodies.h"
#include "isotrace/tracer/transforms/forward.h"
#include "isotrace/tracer/transforms/reverse.h"

namespace isotrace::transforms {
namespace {

// The derivatives of the flagged `values`, with zeros filled in, and no others. All the branches or
// steps of one op have to agree on which there are.
Tensors Exactly(const Flags& flags, Tensors derivatives, const Tensors& values) {
  for (size_t i = 0; i < derivatives.size(); ++i) {
    if (!flags[i]) {
      derivatives[i] = Tensor();
    } else if (!derivatives[i].defined()) {
      derivatives[i] = zeros_like(values[i]);
    }
  }
  return derivatives;
}

// Values and the tangents of the `wanted` ones.
Lists PushThrough(const Attr& subgraph, const Duals& inputs, const Flags& wanted) {
  const Duals results = PushForward(Replaying(subgraph), inputs);
  return {results.values, Exactly(wanted, results.tangents, results.values)};
}

Tensors PullThroughBody(const Attr& subgraph, const Tensors& inputs, const Flags& wanted,
                        const Tensors& cotangents) {
  return Exactly(wanted, Tape(Replaying(subgraph), inputs, wanted).Pull(cotangents), inputs);
}

Duals CondDual(const OpCall& call, const Tensors& tangents) {
  const Flags wanted = ReachedInBranches(call, Defined(tangents), Flow::kDerivatives);
  const Duals inputs = {After(call.inputs, 1), After(tangents, 1)};
  const auto branch = [&](const char* name) {
    return [&, name] { return PushThrough(call.attr(name), inputs, wanted); };
  };
  const Lists results = Cond(call.inputs[0], branch("true_fn"), branch("false_fn"));
  return {results[0], results[1]};
}

Tensors CondVjp(const VjpCall& c) {
  ExpectRepeatable(c.call, "reverse mode runs the branch again");
  const auto branch = [&](const char* name) {
    return [&, name] {
      return PullThroughBody(c.attr(name), After(c.call.inputs, 1), After(c.needed, 1),
                             c.cotangents);
    };
  };
  return Join(Tensors(1), Cond(c.input(0), branch("true_fn"), branch("false_fn")));
}

// A loop in forward mode, which carries and scans each tangent beside its value.
struct DualLoop : Loop {
  DualLoop(const OpCall& call, const Tensors& given)
      : Loop(call),
        flags(*this, Defined(given), Flow::kDerivatives),
        values(call.inputs),
        tangents(Exactly(flags.operands, given, values)) {}

  Lists Start() const { return {Carried(values), Carried(tangents)}; }
  Lists Step(const Lists& carry, const Lists& row) const {
    const Duals inputs = {Join(carry[0], row[0], Constants(values)),
                          Join(carry[1], row[1], Constants(tangents))};
    return PushThrough(body, inputs, flags.results);
  }

  LoopFlags flags;
  Tensors values;
  Tensors tangents;
};

Duals WhileDual(const OpCall& call, const Tensors& tangents) {
  const DualLoop loop(call, tangents);
  const auto test = [&](const Lists& carry) {
    return Replaying(call.attr("cond_fn"))(Join(carry[0], loop.Constants(call.inputs)))[0];
  };
  const auto step = [&](const Lists& carry) { return loop.Step(carry, Lists(2)); };
  const Lists last = While(test, step, loop.Start());
  return {last[0], last[1]};
}

// The results, and then the number of steps.
Tensors WhileRecord(const OpCall& call) {
  const Loop loop(call);
  const auto run = [&](const Attr& subgraph, const Lists& carry) {
    return Replaying(subgraph)(Join(carry[0], loop.Constants(call.inputs)));
  };
  const Lists last =
      While([&](const Lists& carry) { return run(call.attr("cond_fn"), carry)[0]; },
            [&](const Lists& carry) { return Lists{run(loop.body, carry), {carry[1][0] + 1}}; },
            Lists{loop.Carried(call.inputs), {zeros({}, DType::kInt64)}});
  return Join(last[0], last[1]);
}

// Now that the steps are counted, the loop runs again as a Scan. Under Vmap, some examples need
// fewer.
Tensors WhileVjp(const VjpCall& c) {
  ExpectRepeatable(c.call, "reverse mode runs each step again");
  const Loop loop(c.call);
  const Tensor& count = c.results.back();
  const Tensor turns = arange(item(Apply(Op::Named("iso::batch_max"), count), {}));
  const auto as_scan = [&](const Tensors& operands) {
    const auto step = [&](const Tensors& carry, const Tensor& turn) {
      const auto advance = [&] {
        return Replaying(loop.body)(Join(carry, loop.Constants(operands)));
      };
      return std::pair(Cond(turn < count, advance, [&] { return carry; }), Tensors());
    };
    return Scan(step, loop.Carried(operands), turns).first;
  };
  return Tape(as_scan, c.call.inputs, c.needed).Pull(c.cotangents);
}

Tensors CheckpointVjp(const VjpCall& c) {
  ExpectRepeatable(c.call, "reverse mode runs the function again");
  const Tensor& after = *std::ranges::find_if(c.cotangents, &Tensor::defined);
  Tensors operands = c.call.inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    // A weight that is not trained stays a constant, which the compiler can pack.
    if (operands[i].type().is_tensor() && (c.needed[i] || !HasTangent(operands[i])))
      operands[i] = Apply(Op::Named("iso::barrier"), operands[i], after);
  }
  return Tape(Replaying(c.attr("body")), operands, c.needed).Pull(c.cotangents);
}

Duals ScanDual(const OpCall& call, const Tensors& tangents) {
  const DualLoop loop(call, tangents);
  const auto step = [&](const Lists& carry, const Lists& row) {
    const Lists next = loop.Step(carry, row);
    return std::pair(Lists{loop.Carried(next[0]), loop.Carried(next[1])},
                     Lists{loop.Outputs(next[0]), loop.Outputs(next[1])});
  };
  const Lists rows = {loop.Scanned(loop.values), loop.Scanned(loop.tangents)};
  const auto [last, outputs] = Scan(step, loop.Start(), rows, {.reverse = loop.reverse});
  return {Join(last[0], outputs[0]), Join(last[1], outputs[1])};
}

// The results, and then the carries that each step began with.
Tensors ScanRecord(const OpCall& call) {
  const Loop loop(call);
  const auto step = [&](const Tensors& carry, const Tensors& row) {
    const Tensors next = Replaying(loop.body)(Join(carry, row, loop.Constants(call.inputs)));
    return std::pair(loop.Carried(next), Join(loop.Outputs(next), carry));
  };
  const auto [last, outputs] =
      Scan(step, loop.Carried(call.inputs), loop.Scanned(call.inputs), {.reverse = loop.reverse});
  return Join(last, outputs);
}

// Scans the other way, carrying the carries' cotangents and the running sums of the constants'.
Tensors ScanVjp(const VjpCall& c) {
  ExpectRepeatable(c.call, "reverse mode runs each step again");
  const Loop loop(c.call);
  const Tensors& operands = c.call.inputs;
  const Flags wanted = LoopFlags(loop, c.needed, Flow::kDerivatives).operands;
  const auto step = [&](const Lists& carry, const Lists& row) {
    const Tensors pulled = PullThroughBody(loop.body, Join(row[0], loop.Constants(operands)),
                                           wanted, Join(carry[0], row[1]));
    Tensors sums = loop.Constants(pulled);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = Accumulate(carry[1][i], sums[i]);
    return std::pair(Lists{loop.Carried(pulled), sums}, loop.Scanned(pulled));
  };
  const Tensors constants = loop.Constants(operands);
  const Lists start = {Exactly(wanted, loop.Carried(c.cotangents), operands),
                       Exactly(After(wanted, loop.varying), Tensors(constants.size()), constants)};
  const Lists rows = {Join(After(c.results, c.cotangents.size()), loop.Scanned(operands)),
                      loop.Outputs(c.cotangents)};
  const auto [last, scanned] = Scan(step, start, rows, {.reverse = !loop.reverse});
  return Join(last[0], scanned, last[1]);
}

}  // namespace

void AddControlFlowDerivatives(RuleTable& table) {
  table[&prim::cond].dual_call = CondDual;
  table[&prim::cond].vjp = CondVjp;
  table[&prim::while_loop].dual_call = WhileDual;
  table[&prim::while_loop].record = WhileRecord;
  table[&prim::while_loop].vjp = WhileVjp;
  table[&Op::Named("iso::checkpoint")].vjp = CheckpointVjp;
  table[&prim::scan].dual_call = ScanDual;
  table[&prim::scan].record = ScanRecord;
  table[&prim::scan].vjp = ScanVjp;
}

}  // namespace isotrace::transforms
