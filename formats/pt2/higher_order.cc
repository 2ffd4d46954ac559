// The ops that hold subgraphs: control flow, and the wrappers for effects, the grad mode and
// autocast.
#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/call.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/pt2/advice.h"
#include "isotrace/formats/pt2/graph_reader.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::pt2 {
namespace {

using TensorList = std::vector<Tensor>;

// The arguments of these ops have positions, but no names.
struct HigherOrderNode {
  const Json& Argument(size_t index) const { return json["inputs"].at(index)["arg"]; }
  const Json& Subgraph(size_t index) const { return Argument(index)["as_graph"]["graph"]; }
  Values List(size_t index) const { return reader.GetAll(SlotsOf(Argument(index))); }

  // Control flow gives tensors alone, so a number comes as one of rank 0.
  Values Results(const TensorList& tensors) const {
    if (tensors.size() != outputs.size()) Fail("its subgraphs have another number of results");
    Values values;
    for (size_t i = 0; i < tensors.size(); ++i) {
      values.push_back(reader.ValueFor(outputs[i], tensors[i]));
    }
    return values;
  }

  GraphReader& reader;
  const Json& json;
  const std::vector<Slot>& outputs;
};

TensorList Join(TensorList first, const TensorList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// For what a body closes over.
TensorList Operands(const Values& values) {
  TensorList operands;
  for (const Value& value : values) operands.push_back(ToOperand(value));
  return operands;
}

// For what passes through the op.
TensorList Carried(const Values& values) {
  TensorList tensors;
  for (const Value& value : values) {
    tensors.push_back(std::holds_alternative<Number>(value) ? AsNumber(value).ToTensor()
                                                            : ToOperand(value));
  }
  return tensors;
}

void CheckInputCount(const GraphReader& body, size_t count) {
  if (body.inputs().size() != count) {
    Fail("a subgraph takes ", body.inputs().size(), " inputs, but is given ", count);
  }
}

// Runs a body of control flow, which must be pure.
TensorList RunBody(Context& context, const Json& graph, const TensorList& inputs) {
  GraphReader body(context, graph);
  CheckInputCount(body, inputs.size());
  Values values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Slot& slot = body.inputs()[i];
    if (!slot.name.empty())
      body.Define(slot.name, values.emplace_back(body.ValueFor(slot, inputs[i])));
  }
  body.RunNodes();
  for (const Value& value : values) {
    if (std::holds_alternative<Alias*>(value) && AsAlias(value).was_written()) {
      aten::Refuse("a body that changes its operand in place", "clone the operand first");
    }
  }
  return Carried(body.GetAll(body.outputs()));
}

// Cond needs branches of one type. Where PyTorch's differ in a size, a first Cond computes it, and
// each branch of the second states its own in terms of that.
TensorList CondOfAnyShapes(const HigherOrderNode& node, const Tensor& predicate,
                           absl::FunctionRef<TensorList(bool)> branch) {
  const auto choose = [&](absl::FunctionRef<TensorList(TensorList)> finish) {
    const auto body = [&](bool taken) {
      return [&, taken](const TensorList& /*none*/) { return Flatten(finish(branch(taken))); };
    };
    return internal::CondFlat(predicate, body(true), body(false), {}).leaves;
  };
  std::vector<std::pair<size_t, int64_t>> varying;  // A result and a dimension.
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].kind != Slot::Kind::kTensor) continue;
    const absl::Span<const Json> sizes = node.reader.Recorded(node.outputs[i])["sizes"].list();
    for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
      if (!node.reader.context().sizes.Find(sizes[dim])) varying.emplace_back(i, dim);
    }
  }
  if (varying.empty()) return choose([](TensorList results) { return results; });

  Shape chosen;
  const auto measure = [&](const TensorList& results) {
    TensorList sizes;
    for (const auto& [i, dim] : varying) sizes.push_back(full({}, results.at(i).size(dim)));
    return sizes;
  };
  for (const Tensor& size : choose(measure)) chosen.push_back(item(size, Range()));
  // Reading the branches again would count what they lack twice.
  if (!node.reader.context().problems.status().ok()) Fail("a branch cannot be read");
  return choose([&](TensorList results) {
    for (size_t k = 0; k < varying.size(); ++k) {
      Tensor& result = results[varying[k].first];
      Shape shape = result.shape();
      shape[varying[k].second] = chosen[k];
      result = reshape(result, shape);
    }
    return results;
  });
}

Values RunCond(const HigherOrderNode& node) {
  Context& context = node.reader.context();
  const Value test = node.reader.Get(OnlySlot(node.Argument(0)));
  const Tensor predicate = std::holds_alternative<Number>(test)
                               ? Tensor(Predicate(AsNumber(test).truth()).value())
                               : to(reshape(AsAlias(test).Read(), {}), DType::kBool);
  const TensorList operands = Operands(node.List(3));
  const absl::Cleanup restore = [&, outer = std::exchange(context.in_branch, true)] {
    context.in_branch = outer;
  };
  return node.Results(CondOfAnyShapes(node, predicate, [&](bool taken) {
    return RunBody(context, node.Subgraph(taken ? 1 : 2), operands);
  }));
}

Values RunWhile(const HigherOrderNode& node) {
  const TensorList constants = Operands(node.List(3));
  const auto run = [&](size_t position, const TensorList& carry) {
    return RunBody(node.reader.context(), node.Subgraph(position), Join(carry, constants));
  };
  const auto condition = [&](const TensorList& carry) {
    const TensorList results = run(0, carry);
    if (results.size() != 1) Fail("its condition has ", results.size(), " results");
    return reshape(results[0], {});
  };
  return node.Results(While(
      condition, [&](const TensorList& carry) { return run(1, carry); }, Carried(node.List(2))));
}

// `map` is a scan with no carry.
Values ScanOver(const HigherOrderNode& node, const TensorList& start, size_t scanned) {
  const TensorList constants = Operands(node.List(scanned + 1));
  const auto step = [&](const TensorList& carry, const TensorList& rows) {
    const TensorList results =
        RunBody(node.reader.context(), node.Subgraph(0), Join(Join(carry, rows), constants));
    if (results.size() < carry.size()) Fail("its body does not return the carry");
    const auto middle = results.begin() + std::ssize(carry);
    return std::pair(TensorList(results.begin(), middle), TensorList(middle, results.end()));
  };
  const auto [last, stacked] = Scan(step, start, Carried(node.List(scanned)));
  return node.Results(Join(last, stacked));
}

// One element after another. The function is associative, so only rounding depends on that.
Values RunAssociativeScan(const HigherOrderNode& node) {
  const TensorList constants = Operands(node.List(2));
  TensorList first, rest;
  for (const Tensor& x : Carried(node.List(1))) {
    first.push_back(select(x, 0, 0));
    rest.push_back(slice(x, 0, 1));
  }
  const auto step = [&](const TensorList& carry, const TensorList& rows) {
    const TensorList next =
        RunBody(node.reader.context(), node.Subgraph(0), Join(Join(carry, rows), constants));
    return std::pair(next, next);
  };
  TensorList results = Scan(step, first, rest).second;
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = cat({unsqueeze(first[i], 0), results[i]}, 0);
  return node.Results(results);
}

// Its arguments are a token, an op and that op's. Our graphs keep their order without tokens.
Values RunWithEffects(const HigherOrderNode& node) {
  const std::string name = OverloadName(node.Argument(1)["as_operator"].string());
  if (!aten::FindOverload(name).exists())
    aten::Refuse(formats::Printable(name), AdviceOnOverload(name));
  if (node.outputs.empty()) Fail("it gives no token");
  std::vector<Slot> outputs(node.outputs.begin() + 1, node.outputs.end());
  if (outputs.size() == 1 && outputs[0].kind == Slot::Kind::kNone) outputs.clear();
  Values results = CallAten(node.reader, name, node.json["inputs"].list().subspan(2), outputs);
  results.insert(results.begin(), Value());
  results.resize(node.outputs.size());
  return results;
}

// A wrapper's subgraph is part of the graph around it, and shares its memory. The subgraph is at
// `position`, and its inputs follow.
Values RunInline(const HigherOrderNode& node, size_t position) {
  GraphReader body(node.reader.context(), node.Subgraph(position));
  CheckInputCount(body, node.json["inputs"].list().size() - position - 1);
  for (const Slot& slot : body.inputs()) {
    body.Define(slot.name, node.reader.Get(OnlySlot(node.Argument(++position))));
  }
  body.RunNodes();
  Values results = body.GetAll(body.outputs());
  // A wrapper that returns nothing may be recorded with one result of None, or with none.
  const auto is_none = [](const Slot& slot) { return slot.kind == Slot::Kind::kNone; };
  if (std::ranges::all_of(node.outputs, is_none)) return Values(node.outputs.size());
  return results;
}

Values RunWithGradMode(const HigherOrderNode& node) {
  Values results = RunInline(node, 1);
  if (node.Argument(0)["as_bool"].boolean()) return results;
  const View detached = {[](const Tensor& base) { return detach(base); },
                         [](const Tensor&, const Tensor& changed) { return changed; }};
  for (Value& result : results) {
    if (!std::holds_alternative<Alias*>(result)) continue;
    Alias& alias = AsAlias(result);
    if (!IsInexact(alias.Read().dtype())) continue;
    result = &node.reader.context().aliases.emplace_back(detach(alias.Read()), &alias.meta(), alias,
                                                         detached);
  }
  return results;
}

// Its arguments are the device, the dtype, whether it is on, and whether it caches.
Values RunWithAutocast(const HigherOrderNode& node) {
  bool& autocast = node.reader.context().autocast;
  const absl::Cleanup restore = [&autocast, outer = autocast] { autocast = outer; };
  // Turning it off for one device leaves it on for another, and where it is off it changes nothing.
  autocast = autocast || node.Argument(2)["as_bool"].boolean();
  return RunInline(node, 4);
}

struct HigherOrderOp {
  std::string_view name;
  Values (*run)(const HigherOrderNode&);
};

constexpr HigherOrderOp kOps[] = {
    {"cond", RunCond},
    {"while_loop", RunWhile},
    {"scan", [](const HigherOrderNode& node) { return ScanOver(node, Carried(node.List(1)), 2); }},
    {"map_impl", [](const HigherOrderNode& node) { return ScanOver(node, {}, 1); }},
    {"associative_scan", RunAssociativeScan},
    {"with_effects", RunWithEffects},
    {"wrap_with_set_grad_enabled", RunWithGradMode},
    {"wrap_with_autocast", RunWithAutocast},
};

}  // namespace

bool IsHigherOrder(std::string_view name) {
  return std::ranges::count(kOps, name, &HigherOrderOp::name) > 0;
}

Values CallHigherOrder(GraphReader& reader, std::string_view name, const Json& node,
                       const std::vector<Slot>& outputs) {
  return std::ranges::find(kOps, name, &HigherOrderOp::name)->run({reader, node, outputs});
}

}  // namespace isotrace::pt2
