// Where examples disagree on a predicate, a body runs on the whole batch and each example keeps its
// own outcome. An example that would not have run the body borrows the operands of one that would,
// so the body meets no index, NaN or endless loop that a loop over the examples would have spared
// it.
#include <algorithm>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/batching.h"
#include "isotrace/tracer/transforms/bodies.h"

namespace isotrace::transforms {
namespace {

// The values, with exactly the `wanted` ones batched. These include all that are batched already.
Tensors Widen(Batches batches, const Flags& wanted, const SymInt& size) {
  for (size_t i = 0; i < batches.values.size(); ++i) {
    if (wanted[i]) batches.values[i] = AsBatch(batches.values[i], batches.batched[i], size);
  }
  return std::move(batches.values);
}

Tensors MapThrough(const Attr& subgraph, const Batches& inputs, const Flags& wanted,
                   const SymInt& size) {
  return Widen(MapBatch(Replaying(subgraph), inputs, size), wanted, size);
}

// Gives the examples that are not `active` the values of the first that is.
Batches Borrow(Batches inputs, const Tensor& active) {
  const Tensor first = sum(cumsum(active, 0) == 0);
  const Tensor lenders = where(active, arange(active.size(0)), first);
  for (size_t i = 0; i < inputs.values.size(); ++i) {
    if (inputs.batched[i]) inputs.values[i] = index_select(inputs.values[i], 0, lenders);
  }
  return inputs;
}

Tensors Select(const Tensor& active, Tensors chosen, const Tensors& others) {
  for (size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = where(WithExampleRank(active, chosen[i].dim() - 1), chosen[i], others[i]);
  }
  return chosen;
}

Batches CondOnEach(const VmapCall& c, const Batches& operands) {
  ExpectRepeatable(c.call, "Vmap runs a branch for examples that do not take it");
  const Types types = OnExample(c).Infer();
  const Flags all(types.size(), true);
  const auto skip = [&] {
    Tensors unused;
    for (const Type& type : types) {
      unused.push_back(zeros(Concat({c.size}, type.shape()), type.dtype()));
    }
    return unused;
  };
  const auto branch = [&](const Attr& body, const Tensor& active) {
    const auto run = [&] { return MapThrough(body, Borrow(operands, active), all, c.size); };
    return Cond(any(active), run, skip);
  };
  const Tensor predicate = ReshapeTo(c.call.inputs[0], {c.size});
  const Tensors on_true = branch(c.call.attr("true_fn"), predicate);
  return {Select(predicate, on_true, branch(c.call.attr("false_fn"), !predicate)), all};
}

Batches BatchedCond(const VmapCall& c) {
  const Batches operands = {After(c.call.inputs, 1), After(c.batched, 1)};
  if (c.batched[0]) return CondOnEach(c, operands);
  const Flags wanted = ReachedInBranches(c.call, c.batched, Flow::kValues);
  const auto branch = [&](const char* name) {
    return [&, name] { return MapThrough(c.call.attr(name), operands, wanted, c.size); };
  };
  return {Cond(c.call.inputs[0], branch("true_fn"), branch("false_fn")), wanted};
}

// Runs until the last example is done, and carries which are still active.
Batches WhileOnEach(const VmapCall& c, const Loop& loop) {
  ExpectRepeatable(c.call, "Vmap runs the body for examples that are done");
  const Flags all(loop.carries, true);
  Flags batched = c.batched;
  std::fill_n(batched.begin(), loop.carries, true);
  const auto operands = [&](const Tensors& carry) {
    return Batches{Join(carry, loop.Constants(c.call.inputs)), batched};
  };
  using State = std::pair<Tensor, Tensors>;
  const auto tested = [&](const Tensors& carry) {
    const Tensor active = MapThrough(c.call.attr("cond_fn"), operands(carry), {true}, c.size)[0];
    return State(ReshapeTo(active, {c.size}), carry);
  };
  const auto step = [&](const State& state) {
    const auto& [active, carry] = state;
    const Tensors next = MapThrough(loop.body, Borrow(operands(carry), active), all, c.size);
    return tested(Select(active, next, carry));
  };
  const State start = tested(Widen({loop.Carried(c.call.inputs), c.batched}, all, c.size));
  return {While([](const State& state) { return any(state.first); }, step, start).second, all};
}

Batches BatchedWhile(const VmapCall& c) {
  const Loop loop(c.call);
  const LoopFlags flags(loop, c.batched, Flow::kValues);
  if (Reached(c.call.attr("cond_fn"), flags.operands, Flow::kValues)[0])
    return WhileOnEach(c, loop);
  const auto run = [&](const Attr& subgraph, const Flags& wanted, const Tensors& carry) {
    const Batches operands = {Join(carry, loop.Constants(c.call.inputs)), flags.operands};
    return MapThrough(subgraph, operands, wanted, c.size);
  };
  const auto test = [&](const Tensors& carry) {
    return run(c.call.attr("cond_fn"), {false}, carry)[0];
  };
  const auto step = [&](const Tensors& carry) { return run(loop.body, flags.results, carry); };
  const Tensors start = Widen({loop.Carried(c.call.inputs), c.batched}, flags.operands, c.size);
  return {While(test, step, start), flags.results};
}

// A scan goes along the first dimension, so meanwhile the batch is the second.
Tensors SwapLeading(Tensors values, const Flags& batched) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (batched[i]) values[i] = MoveDim(values[i], 0, 1);
  }
  return values;
}

Batches BatchedScan(const VmapCall& c) {
  const Loop loop(c.call);
  const LoopFlags flags(loop, c.batched, Flow::kValues);
  const auto step = [&](const Tensors& carry, const Tensors& row) {
    const Batches operands = {Join(carry, row, loop.Constants(c.call.inputs)), flags.operands};
    const Tensors next = MapThrough(loop.body, operands, flags.results, c.size);
    return std::pair(loop.Carried(next), loop.Outputs(next));
  };
  const Tensors start = Widen({loop.Carried(c.call.inputs), c.batched}, flags.operands, c.size);
  const Tensors rows = SwapLeading(loop.Scanned(c.call.inputs), After(c.batched, loop.carries));
  const auto [last, outputs] = Scan(step, start, rows, {.reverse = loop.reverse});
  return {Join(last, SwapLeading(outputs, After(flags.results, loop.carries))), flags.results};
}

Batches BatchedCheckpoint(const VmapCall& c) {
  Flags batched;
  const auto mapped = [&] {
    Batches results = MapBatch(Replaying(c.call.attr("body")), {c.call.inputs, c.batched}, c.size);
    batched = results.batched;
    return results.values;
  };
  Tensors results = Checkpoint(mapped)();
  return {std::move(results), batched};
}

}  // namespace

Tensors LoopOverBatch(const VmapCall& c) {
  Tensors rows = c.call.inputs;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!c.batched[i]) rows[i] = Tensor();
  }
  const auto step = [&](const Tensors& nothing, Tensors inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!c.batched[i]) inputs[i] = c.call.inputs[i];
    }
    return std::pair(nothing, Dispatch(c.call.With(std::move(inputs))));
  };
  return Scan(step, Tensors(), rows).second;
}

void AddControlFlowBatching(RuleTable& table) {
  table[&prim::cond].batched_call = BatchedCond;
  table[&prim::while_loop].batched_call = BatchedWhile;
  table[&prim::scan].batched_call = BatchedScan;
  table[&Op::Named("iso::checkpoint")].batched_call = BatchedCheckpoint;
  table[&Op::Named("iso::barrier")].batched_call = [](const VmapCall& c) -> Batches {
    return {Dispatch(c.call), {c.batched[0]}};
  };
  table[&Op::Named("iso::batch_max")].batched_call = [](const VmapCall& c) -> Batches {
    return {Dispatch(c.call), {false}};
  };
}

}  // namespace isotrace::transforms
