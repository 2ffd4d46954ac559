#include "isotrace/runtime/passes/constants.h"

#include <algorithm>
#include <utility>

#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace::runtime {
namespace {

// `budget` bounds the nodes visited.
bool IsConstant(const Node& node, int& budget) {
  if (--budget < 0 || node.is_tuple() || !node.type().is_static()) return false;
  if (!node.type().is_tensor() || node.kind() == Node::Kind::kCapture) return true;
  return node.is_call() && !node.op().traits().structural && !node.has_effect() &&
         node.size_inputs().empty() && std::ranges::all_of(node.inputs(), [&](const Node* input) {
           return IsConstant(*input, budget);
         });
}

}  // namespace

bool IsConstantExpression(const Node& node) {
  int budget = 96;
  return IsConstant(node, budget);
}

Tensor ValueOf(const Node& constant) {
  if (!constant.type().is_tensor()) return FakeOf(constant.type());
  if (!constant.is_call()) return CapturedValue(constant);
  Tensors inputs;
  for (const Node* input : constant.inputs()) inputs.push_back(ValueOf(*input));
  return Dispatch({constant.op(), std::move(inputs), constant.attrs()})[0];
}

}  // namespace isotrace::runtime
