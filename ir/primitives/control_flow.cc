#include "isotrace/ir/error.h"
#include "isotrace/ir/graph.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

// The types that `body` returns for `arguments`. Its guards are left alone: they bind only a run
// of the body, which may never happen.
Types ResultsOf(const Attr& body, const OperandTypes& arguments) {
  const Graph& graph = *body.graph();
  if (!graph.captures().empty() || graph.draws() || graph.output() == nullptr) {
    Fail("a subgraph must return, and can have no captures and no effect but ordered ones");
  }
  const Bindings bindings(graph, arguments);
  Types types;
  for (const Node* result : graph.output()->inputs()) {
    if (!result->type().is_tensor())
      Fail("a subgraph can only return tensors, not ", result->type());
    types.push_back(result->type().Substitute([&](const Symbol& symbol) {
      if (!bindings.Has(symbol)) {
        Fail("the shape of a subgraph's result ", result->type(), " cannot depend on data");
      }
      return bindings(symbol);
    }));
  }
  return types;
}

void ExpectSameType(const Type& a, const Type& b, const char* what) {
  if (a.dtype() != b.dtype() || !a.is_tensor() || !b.is_tensor())
    Fail(what, " differ: ", a, " and ", b);
  ExpectEqual(a.shape(), b.shape(), what);
}

void ExpectPredicate(const Type& type) {
  if (type.dtype() != DType::kBool || !Expect(type.numel() == 1)) {
    Fail("the predicate must be a single bool, not ", type);
  }
}

size_t Count(const Attr& attr, size_t available) {
  if (attr.integer() < 0 || static_cast<size_t>(attr.integer()) > available) {
    Fail("there are not ", attr.integer(), " operands to carry or scan");
  }
  return attr.integer();
}

// Gives the first `carries` results the types of the operands, which they must equal.
void KeepCarryTypes(const Signature& call, size_t carries, Types& results) {
  if (results.size() < carries)
    Fail("the body returns ", results.size(), " of ", carries, " carried values");
  for (size_t i = 0; i < carries; ++i) {
    ExpectSameType(call.inputs[i], results[i], "a carried value and the body's result");
    results[i] = call.inputs[i];
  }
}

Types CondRule(const Signature& call) {
  ExpectPredicate(call.inputs[0]);
  OperandTypes operands;
  for (size_t i = 1; i < call.inputs.size(); ++i) operands.push_back(call.inputs[i]);
  Types results = ResultsOf(call.attr("true_fn"), operands);
  const Types others = ResultsOf(call.attr("false_fn"), operands);
  if (results.size() != others.size()) {
    Fail("the branches return ", results.size(), " and ", others.size(), " values");
  }
  for (size_t i = 0; i < results.size(); ++i)
    ExpectSameType(results[i], others[i], "the branches' results");
  return results;
}

Types WhileRule(const Signature& call) {
  const Types test = ResultsOf(call.attr("cond_fn"), call.inputs);
  if (test.size() != 1) Fail("the condition must return one value, not ", test.size());
  ExpectPredicate(test[0]);
  const size_t carries = Count(call.attr("carries"), call.inputs.size());
  Types results = ResultsOf(call.attr("body_fn"), call.inputs);
  if (results.size() > carries)
    Fail("the body returns ", results.size(), " values for ", carries, " carried");
  KeepCarryTypes(call, carries, results);
  return results;
}

Types ScanRule(const Signature& call) {
  const size_t carries = Count(call.attr("carries"), call.inputs.size());
  const size_t scanned = Count(call.attr("scanned"), call.inputs.size() - carries);
  if (scanned == 0) Fail("it needs a tensor to scan");
  Types rows;
  for (size_t i = carries; i < carries + scanned; ++i) {
    const Type& input = call.inputs[i];
    if (input.rank() == 0) Fail("a scanned tensor needs a dimension");
    ExpectEqual(call.inputs[carries].size(0), input.size(0), "the lengths of the scanned tensors");
    rows.emplace_back(input.dtype(), Shape(input.shape().begin() + 1, input.shape().end()));
  }
  OperandTypes arguments;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    arguments.push_back(i >= carries && i < carries + scanned ? rows[i - carries] : call.inputs[i]);
  }
  Types results = ResultsOf(call.attr("body_fn"), arguments);
  KeepCarryTypes(call, carries, results);
  for (size_t i = carries; i < results.size(); ++i) {
    Shape shape = results[i].shape();
    shape.insert(shape.begin(), call.inputs[carries].size(0));
    results[i] = Type(results[i].dtype(), std::move(shape));
  }
  return results;
}

}  // namespace

ISOTRACE_EARLY const Op
    cond("cond(Tensor pred, Graph true_fn, Graph false_fn, Tensor[] operands) -> Tensor[]",
         CondRule, {.structural = true});
ISOTRACE_EARLY const Op while_loop(
    "while_loop(Graph cond_fn, Graph body_fn, Tensor[] operands, *, int carries) -> Tensor[]",
    WhileRule, {.structural = true});
ISOTRACE_EARLY const Op scan(
    "scan(Graph body_fn, Tensor[] operands, *, int carries, int scanned, bool reverse) -> Tensor[]",
    ScanRule, {.structural = true});

}  // namespace isotrace::prim
