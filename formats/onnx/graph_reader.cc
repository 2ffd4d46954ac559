#include "isotrace/formats/onnx/graph_reader.h"

#include <algorithm>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/node.h"
#include "isotrace/tracer/origin.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::onnx {
namespace {

using formats::Printable;
using formats::Quoted;

constexpr int64_t kOldestOpset = 7, kNewestOpset = 29;

// 0 if the model imports none.
int64_t VersionOf(const std::vector<Opset>& opsets, std::string_view domain) {
  const auto found = std::ranges::find(opsets, domain, &Opset::domain);
  return found == opsets.end() ? 0 : found->version;
}

std::string NameOf(const NodeProto& node) {
  return Printable(absl::StrCat(node.domain, node.domain.empty() ? "" : ".", node.op_type));
}

// What is unsupported about a node that calls no function, or "".
std::string ProblemWith(const NodeProto& node, const std::vector<Opset>& opsets) {
  const int64_t version = VersionOf(opsets, node.domain);
  if (node.domain.empty() && (version < kOldestOpset || version > kNewestOpset)) {
    return absl::StrCat("opset ", version, ": export or convert the model to one from ",
                        kOldestOpset, " to ", kNewestOpset);
  }
  if (FindBinding(node.domain, node.op_type) != nullptr) return "";
  return absl::StrCat(NameOf(node),
                      node.domain == "ai.onnx.ml"
                          ? ": isotrace has no operators of classical machine learning"
                          : ": isotrace has no such operator");
}

void AddNamesUsed(const NodeProto& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    for (const GraphProto& body : attribute.graphs) {
      for (const NodeProto& inner : body.nodes) AddNamesUsed(inner, names);
      for (const ValueInfo& output : body.outputs) names.push_back(output.name);
    }
  }
}

// The standard asks for a topological order, but ONNX Runtime does not, and its tools write others.
// Nodes that are in order stay so. One in a cycle comes before something that it needs.
std::vector<const NodeProto*> InOrder(const GraphProto& graph) {
  absl::flat_hash_map<std::string_view, const NodeProto*> makers;
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : node.outputs) makers.try_emplace(name, &node);
  }
  makers.erase("");
  std::vector<const NodeProto*> order;
  std::vector<std::pair<const NodeProto*, std::vector<std::string_view>>> path;
  absl::flat_hash_set<const NodeProto*> seen;
  const auto visit = [&](const NodeProto* node) {
    if (seen.insert(node).second) AddNamesUsed(*node, path.emplace_back(node, 0).second);
  };
  for (const NodeProto& node : graph.nodes) {
    for (visit(&node); !path.empty();) {
      std::vector<std::string_view>& needs = path.back().second;
      if (needs.empty()) {
        order.push_back(path.back().first);
        path.pop_back();
        continue;
      }
      const auto maker = makers.find(needs.back());
      needs.pop_back();
      if (maker != makers.end()) visit(maker->second);
    }
  }
  return order;
}

Value Unread() {
  Value value;
  value.kind = Value::Kind::kUnread;
  return value;
}

}  // namespace

std::vector<const ValueInfo*> TrueInputs(const GraphProto& graph) {
  absl::flat_hash_set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  std::vector<const ValueInfo*> inputs;
  for (const ValueInfo& input : graph.inputs) {
    if (!initialized.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Context::Context(const ModelProto& model, TensorReader& tensors, internal::Recorder& recorder)
    : tensors(tensors), recorder(recorder) {
  for (const FunctionProto& function : model.functions)
    functions[{function.domain, function.name, function.overload}] = &function;
}

const FunctionProto* Context::FunctionOf(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found == functions.end() ? nullptr : found->second;
}

void Context::ListUnknownOperators(const GraphProto& graph, const std::vector<Opset>& opsets,
                                   int depth) {
  limits::kSubgraphDepth.Check(depth, "the model, with its functions,");
  for (const NodeProto& node : graph.nodes) {
    if (const FunctionProto* function = FunctionOf(node)) {
      if (!std::exchange(listed[function], true))
        ListUnknownOperators(function->body, function->opsets, depth + 1);
    } else if (std::string problem = ProblemWith(node, opsets); !problem.empty()) {
      problems.AddUnsupported(std::move(problem), node.name);
    }
    for (const Attribute& attribute : node.attributes) {
      for (const GraphProto& body : attribute.graphs) ListUnknownOperators(body, opsets, depth + 1);
    }
  }
}

std::vector<Value> GraphReader::Run(const GraphProto& graph, std::vector<Value> inputs) {
  const absl::Cleanup leave = [&] { --context_.depth; };
  limits::kSubgraphDepth.Check(context_.depth++, "the model, with its functions,");
  for (const TensorProto& tensor : graph.initializers) initializers_[tensor.name] = &tensor;
  const std::vector<const ValueInfo*> names = TrueInputs(graph);
  if (inputs.size() > names.size())
    Fail("its body takes ", names.size(), " inputs, not ", inputs.size());
  inputs.resize(names.size());
  for (size_t i = 0; i < names.size(); ++i) values_[names[i]->name] = std::move(inputs[i]);
  for (const NodeProto* node : InOrder(graph)) RunNode(*node);
  std::vector<Value> outputs;
  for (const ValueInfo& output : graph.outputs) outputs.push_back(Get(output.name));
  return outputs;
}

std::vector<Value> GraphReader::RunSubgraph(const GraphProto& graph, std::vector<Value> inputs) {
  const absl::Cleanup leave = [&] { --context_.branch_depth; };
  ++context_.branch_depth;
  return GraphReader(context_, opsets_, attributes_, this).Run(graph, std::move(inputs));
}

Value GraphReader::Get(std::string_view name) {
  if (name.empty()) return {};
  for (GraphReader* scope = this; scope != nullptr; scope = scope->enclosing_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end())
      return found->second;
    if (const auto found = scope->initializers_.find(name); found != scope->initializers_.end())
      return Weight(*found->second);
  }
  Fail("nothing defines the value ", Quoted(name));
}

Value GraphReader::Weight(const TensorProto& proto) {
  if (const auto found = context_.weights.find(&proto); found != context_.weights.end())
    return found->second;
  const auto [data, narrow_bits] = context_.tensors.Read(proto);
  const Tensor handle = context_.recorder.AddCapture(proto.name, data.type(), data);
  context_.known.Note(handle, data);
  context_.weight_names[&data.type()] = proto.name;
  return context_.weights[&proto] = {handle, narrow_bits};
}

std::vector<BoundAttribute> GraphReader::Bind(const NodeProto& node) {
  std::vector<BoundAttribute> bound;
  for (const Attribute& attribute : node.attributes) {
    const auto given = std::ranges::find(attributes_, attribute.reference, &BoundAttribute::name);
    if (attribute.reference.empty()) {
      bound.push_back({attribute.name, &attribute, this});
    } else if (given != attributes_.end()) {
      bound.push_back({attribute.name, given->attribute, given->reader});
    }
  }
  return bound;
}

// Empty if it cannot be read, for a reason that is among the problems.
std::vector<Value> GraphReader::Evaluate(const NodeProto& node) {
  std::vector<Value> inputs;
  for (const std::string_view name : node.inputs) inputs.push_back(Get(name));
  if (std::ranges::count(inputs, Value::Kind::kUnread, &Value::kind) > 0) return {};
  std::vector<BoundAttribute> attributes = Bind(node);
  std::vector<Value> outputs;
  if (const FunctionProto* function = context_.FunctionOf(node)) {
    for (const Attribute& attribute : function->defaults)
      attributes.push_back({attribute.name, &attribute, this});
    outputs =
        GraphReader(context_, function->opsets, attributes).Run(function->body, std::move(inputs));
  } else if (ProblemWith(node, opsets_).empty()) {
    const Call call(*this, node, VersionOf(opsets_, node.domain), std::move(inputs),
                    std::move(attributes));
    try {
      outputs = FindBinding(node.domain, node.op_type)->function(call);
    } catch (const UnreadSubgraph&) {
      return {};
    }
    call.CheckAllRead();
  } else {
    return {};
  }
  for (size_t i = outputs.size(); i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty()) Refuse(absl::StrCat("a use of output ", i));
  }
  outputs.resize(node.outputs.size());
  return outputs;
}

void GraphReader::RunNode(const NodeProto& node) {
  ThrowIfStopped();
  limits::kNodes.Check(++context_.nodes_read);
  const std::string_view place =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  const OriginScope no_outer_scope({});
  const NameScope scope(Printable(node.name));

  absl::StatusOr<std::vector<Value>> outputs = Catch([&] { return Evaluate(node); });
  const absl::Status& status = outputs.status();
  // Cond turns a check that always fails into a branch that fails when it is taken.
  if (absl::IsFailedPrecondition(status) && context_.branch_depth > 0) throw Error(status);
  if (absl::IsUnimplemented(status)) {
    context_.problems.AddUnsupported(absl::StrCat(NameOf(node), " with ", status.message()), place);
  } else if (!status.ok()) {
    context_.problems.AddFault(
        {status.code(), absl::StrCat("cannot read the ", NameOf(node), " node ", Quoted(place),
                                     ": ", status.message())});
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    values_[node.outputs[i]] =
        outputs.ok() && !outputs->empty() ? std::move((*outputs)[i]) : Unread();
}

}  // namespace isotrace::onnx
