#include "isotrace/tracer/control_flow.h"

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control/subgraph.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace {
namespace {

using internal::Body;
using internal::FlatFunction;
using internal::SharedOperands;
using internal::TraceBody;
using enum SharedOperands::KeyUse;

std::vector<Tensor> WithoutKey(const Tensors& results, const SharedOperands& operands) {
  return {results.begin() + operands.keys(), results.end()};
}

void ExpectStructure(const TreeSpec& given, const TreeSpec& expected, const char* what) {
  if (given != expected)
    Fail(what, " differ in structure: ", expected.ToString(), " and ", given.ToString());
}

void ExpectTensors(const FlatTree& state, const char* function) {
  for (const Tensor& leaf : state.leaves) {
    if (!leaf.type().is_tensor())
      Fail(function, " takes tensors, not ", leaf.type(), "; use full({}, n)");
  }
}

// A failed check on sizes comes back as a status, since it binds only its own branch.
absl::StatusOr<Body> TraceBranch(const FlatTree& operands, FlatFunction branch) {
  try {
    return TraceBody(operands.leaves, branch);
  } catch (const Error& error) {
    if (!absl::IsFailedPrecondition(error.status())) throw;
    return error.status();
  }
}

// Stands for a branch whose check can never hold: it has the types of `other`, and fails if it
// runs.
Attr FailingBranch(const Attr& other) {
  Graph graph = other.graph()->Clone();
  graph.sizes().Assume(SymBool(false));
  return std::make_shared<const Graph>(std::move(graph));
}

ISOTRACE_EARLY const CompositeOp
    kCheckpoint("iso::checkpoint(Graph body, Tensor[] operands) -> Tensor[]",
                [](const Attr& body, const std::vector<Tensor>& operands) {
                  return CallGraph(*body.graph(), operands);
                });

bool ReadsSizeFromData(const Graph& graph) {
  for (const Node& node : graph) {
    if (node.is_call() && node.op().traits().binds_symbol) return true;
  }
  return false;
}

}  // namespace

Predicate::Predicate(const SymBool& condition, std::source_location source) {
  const Op& op = condition.relation() == SymBool::Relation::kAtLeast ? prim::ge
                 : condition.relation() == SymBool::Relation::kEqual ? prim::eq
                                                                     : prim::ne;
  value_ = condition.is_constant()
               ? Operand(static_cast<bool>(condition), source)
               : Operand(Apply(op, Operand(condition.expression(), source), Operand(0)), source);
}

FlatTree internal::CondFlat(const Predicate& predicate, FlatFunction on_true, FlatFunction on_false,
                            const FlatTree& operands) {
  const Operand& test = predicate.value();
  if (test.type().is_number() && test.dtype() == DType::kBool) {
    // Known now, so the other branch may be one that does not fit these sizes.
    return (test.type().number().integer().Is(1) ? on_true : on_false)(operands.leaves);
  }
  const absl::StatusOr<Body> first = TraceBranch(operands, on_true),
                             second = TraceBranch(operands, on_false);
  if (!first.ok() && !second.ok()) throw Error(first.status());
  const Body &yes = first.ok() ? *first : *second, &no = second.ok() ? *second : *first;
  ExpectStructure(no.results, yes.results, "the results of Cond's branches");

  const SharedOperands shared({&yes, &no}, test.source());
  const Attr true_fn = shared.Close(yes, operands.leaves, kRead),
             false_fn = shared.Close(no, operands.leaves, kRead);
  const Tensors results =
      ApplyAll(prim::cond, test, first.ok() ? true_fn : FailingBranch(true_fn),
               second.ok() ? false_fn : FailingBranch(false_fn), shared.With(operands.leaves));
  return {{results.begin(), results.end()}, yes.results};
}

FlatTree internal::CheckpointFlat(FlatFunction function, const FlatTree& arguments,
                                  const std::source_location& source) {
  const Body body = TraceBody(arguments.leaves, function);
  const SharedOperands shared({&body}, source);
  const Attr closed = shared.Close(body, arguments.leaves, kRead);
  const Tensors operands = shared.With(arguments.leaves);
  // A composite cannot hold such a size. A branch can, and reverse mode runs that again too.
  const Tensors results = ReadsSizeFromData(body.graph)
                              ? ApplyAll(prim::cond, Apply(prim::full, Shape(), true, DType::kBool),
                                         closed, closed, operands, source)
                              : ApplyAll(kCheckpoint, closed, operands, source);
  return {{results.begin(), results.end()}, body.results};
}

FlatTree internal::WhileFlat(FlatFunction condition, FlatFunction body, const FlatTree& state,
                             const std::source_location& source) {
  ExpectTensors(state, "While");
  const Body test = TraceBody(state.leaves, condition), step = TraceBody(state.leaves, body);
  ExpectStructure(step.results, state.spec.children[0], "While's carry and its body's result");

  const SharedOperands shared({&test, &step}, source);
  const Attr cond_fn = shared.Close(test, state.leaves, kRead),
             body_fn = shared.Close(step, state.leaves, kCarry);
  const Tensors results = ApplyAll(prim::while_loop, cond_fn, body_fn, shared.With(state.leaves),
                                   shared.keys() + state.leaves.size(), source);
  return {WithoutKey(results, shared), step.results};
}

FlatTree internal::ScanFlat(FlatFunction body, const FlatTree& state, const ScanOptions& options,
                            const std::source_location& source) {
  ExpectTensors(state, "Scan");
  const TreeSpec& carry = state.spec.children[0];
  const size_t carries = carry.LeafCount();
  std::vector<Tensor> arguments = state.leaves;
  for (size_t i = carries; i < arguments.size(); ++i) {
    const Shape& shape = state.leaves[i].shape();
    if (shape.empty())
      Fail("Scan needs a dimension to go along, but a tensor is ", arguments[i].type());
    arguments[i] = Tensor::Fake(arguments[i].dtype(), Shape(shape.begin() + 1, shape.end()));
  }
  const Body step = TraceBody(arguments, body);
  if (step.results.children.size() != 2)
    Fail("Scan's body must return a pair of the carry and an output");
  ExpectStructure(step.results.children[0], carry, "Scan's carry and its body's first result");

  const SharedOperands shared({&step}, source);
  const Tensors results =
      ApplyAll(prim::scan, shared.Close(step, arguments, kCarry), shared.With(state.leaves),
               shared.keys() + carries, arguments.size() - carries, options.reverse, source);
  return {WithoutKey(results, shared), step.results};
}

}  // namespace isotrace
