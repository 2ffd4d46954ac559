#include "isotrace/formats/pt2/graph_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/pt2/advice.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/node.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/origin.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::pt2 {
namespace {

using formats::Printable;
using formats::Quoted;
using enum Slot::Kind;

struct Target {
  enum class Kind : uint8_t { kAten, kAssertion, kHigherOrder, kOperator, kNothing };

  Kind kind;
  std::string name;
};

Target ParseTarget(std::string_view text) {
  using enum Target::Kind;
  // It needs the condition itself, which an argument of a binding cannot hold.
  if (text == "torch.ops.aten._assert_scalar.default") return {kAssertion};
  if (text.ends_with(".lazy_load_decompositions")) return {kNothing};
  if (absl::ConsumePrefix(&text, "torch.ops.higher_order.")) {
    return {kHigherOrder, std::string(text)};
  }
  if (text.starts_with("torch.ops.")) return {kAten, OverloadName(text)};
  // Such as _operator.and_, math.trunc and torch._sym_sqrt.
  text.remove_prefix(text.rfind('.') + 1);
  absl::ConsumePrefix(&text, "_");
  absl::ConsumePrefix(&text, "sym_");
  absl::ConsumeSuffix(&text, "_");
  return {kOperator, std::string(text == "int" ? "trunc" : text)};
}

// What to do about a target that isotrace lacks, or "" if it has it.
std::string AdviceFor(const Target& target) {
  switch (target.kind) {
    case Target::Kind::kAten:
      if (target.name.starts_with("export::access_subclass_inner_tensor")) {
        return "the weights are tensor subclasses, as torchao's are; save plain ones with "
               "torch.export.save(exported.run_decompositions({}), path)";
      }
      return aten::FindOverload(target.name).exists() ? "" : AdviceOnOverload(target.name);
    case Target::Kind::kAssertion:
    case Target::Kind::kNothing:
      return "";
    case Target::Kind::kHigherOrder:
      return std::string(IsHigherOrder(target.name) ? "" : AdviceOnHigherOrderOp(target.name));
    case Target::Kind::kOperator:
      break;
  }
  return IsOperator(target.name) ? "" : "compute it on a tensor";
}

std::string DescribeRecorded(Sizes& sizes, const Json& meta) {
  const Type type = sizes.TypeOf(meta);
  if (type.is_tensor()) return type.ToString();
  return absl::StrCat(FindDType(meta["dtype"]).value_or(DType::kFloat32), " of rank ",
                      meta["sizes"].list().size());
}

}  // namespace

std::string OverloadName(std::string_view target) {
  absl::ConsumePrefix(&target, "torch.ops.");
  if (absl::ConsumePrefix(&target, "aten.")) return std::string(target);
  const size_t dot = target.find('.');
  return absl::StrCat(target.substr(0, dot), "::", target.substr(dot + 1));
}

Alias& AsAlias(const Value& value) {
  if (!std::holds_alternative<Alias*>(value)) Fail("expected a tensor");
  return *std::get<Alias*>(value);
}

const Number& AsNumber(const Value& value) {
  if (!std::holds_alternative<Number>(value)) Fail("expected a number");
  return std::get<Number>(value);
}

Tensor ToOperand(const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return {};
  return std::holds_alternative<Number>(value) ? AsNumber(value).ToOperand()
                                               : AsAlias(value).Read();
}

GraphReader::GraphReader(Context& context, const Json& graph)
    : context_(context), graph_(graph), inputs_(SlotsOfAll(graph["inputs"])) {
  for (const Json& meta : graph["tensor_values"].fields()) tensor_metas_[meta.key()] = &meta;
  for (const Json& size : graph["sym_int_values"].fields()) integer_sizes_[size.key()] = &size;
}

void GraphReader::Define(std::string_view name, Value value) {
  values_.insert_or_assign(name, std::move(value));
}

void GraphReader::Defer(std::string_view name, std::function<Value()> make) {
  deferred_.insert_or_assign(name, std::move(make));
}

Value GraphReader::Get(const Slot& slot) {
  if (slot.kind == kNone) return {};
  if (slot.literal != nullptr) {
    if (slot.kind == kInteger) return Number(SymInt(slot.literal->integer()));
    if (slot.kind == kBool) return Number(SymBool(slot.literal->boolean()));
    if (slot.kind == kFloat) return Number(ReadFloat(*slot.literal));
    if (slot.literal->key() == "as_complex") {
      const auto part = [&](std::string_view name) {
        return full({}, ReadFloat((*slot.literal)[name]), DType::kFloat64);
      };
      return Number::Read(complex(part("real"), part("imag")));
    }
    aten::Refuse(absl::StrCat("an argument of the kind ", Printable(slot.literal->key())),
                 "use tensors and numbers");
  }
  if (const auto found = values_.find(slot.name); found != values_.end()) return found->second;
  const auto deferred = deferred_.find(slot.name);
  if (deferred == deferred_.end()) Fail("nothing defines the value ", Quoted(slot.name));
  Value value = deferred->second();
  Define(slot.name, value);
  return value;
}

Values GraphReader::GetAll(const std::vector<Slot>& slots) {
  Values values;
  values.reserve(slots.size());
  for (const Slot& slot : slots) values.push_back(Get(slot));
  return values;
}

const Json& GraphReader::Recorded(const Slot& slot) const {
  const auto& table = slot.kind == kTensor ? tensor_metas_ : integer_sizes_;
  const auto found = table.find(slot.name);
  if (found == table.end()) Fail("the archive records no type for ", Quoted(slot.name));
  return *found->second;
}

Type GraphReader::RecordedType(const Slot& slot) const {
  if (slot.kind == kTensor) return context_.sizes.TypeOf(Recorded(slot));
  if (slot.kind == kBool) {
    const Json& value =
        slot.literal != nullptr ? *slot.literal : graph_["sym_bool_values"][slot.name];
    const Json* constant = value.is_object() ? value.Find("as_bool") : &value;
    return constant != nullptr ? Type::Number(constant->boolean()) : Type();
  }
  if (slot.kind != kInteger) return {};
  const std::optional<SymInt> size = slot.literal != nullptr
                                         ? slot.literal->integer()
                                         : context_.sizes.FindWithData(Recorded(slot));
  return size ? Type::Number(*size) : Type();
}

Value GraphReader::ValueFor(const Slot& slot, const Tensor& tensor) {
  if (slot.kind == kNone || !tensor.defined()) return {};
  if (slot.kind == kTensor) {
    return &context_.aliases.emplace_back(
        tensor.type().is_number() ? Number::Read(tensor).ToTensor() : tensor, &Recorded(slot));
  }
  const Number number = Number::Read(tensor);
  return slot.kind == kBool ? number.truth() : number;
}

Value GraphReader::StandIn(const Slot& slot) {
  if (slot.kind == kBool) return Number(SymBool(true));
  if (slot.kind == kFloat) return Number(1.0);
  if (slot.kind != kTensor && slot.kind != kInteger) return {};
  if (slot.literal != nullptr) return Get(slot);
  Sizes& sizes = context_.sizes;
  const auto size_for = [&](const Json& size) {
    return sizes.Find(size).value_or(sizes.Example(size));
  };
  const Json& recorded = Recorded(slot);
  if (slot.kind == kInteger) return Number(size_for(recorded));
  Shape shape;
  for (const Json& size : recorded["sizes"].list()) shape.push_back(size_for(size));
  return ValueFor(slot,
                  Tensor::Fake(FindDType(recorded["dtype"]).value_or(DType::kFloat32), shape));
}

void GraphReader::RunNodes(absl::FunctionRef<bool()> stop) {
  RunNodes(graph_["nodes"].list(), stop);
}

void GraphReader::RunNodes(absl::Span<const Json> nodes, absl::FunctionRef<bool()> stop) {
  while (!nodes.empty() && !stop()) {
    size_t count = 1;
    if (EntersVmap(nodes[0])) {
      count = RunVmap(*this, nodes);
    } else {
      RunNode(nodes[0]);
    }
    nodes.remove_prefix(count);
  }
}

void GraphReader::RunNode(const Json& node) {
  ThrowIfStopped();
  limits::kNodes.Check(++context_.nodes_read);
  const std::string_view target = node["target"].string(), module = ModulePath(node);
  const std::vector<Slot> outputs = SlotsOfAll(node["outputs"]);
  const auto op = [target] { return Printable(absl::StripPrefix(target, "torch.ops.")); };
  const OriginScope no_outer_scope({});
  const NameScope scope(module);

  absl::StatusOr<Values> results = Catch([&] { return Evaluate(target, node, outputs); });
  const absl::Status& status = results.status();
  // Cond turns a check that always fails into a branch that fails when it is taken.
  if (absl::IsFailedPrecondition(status) && context_.in_branch) throw Error(status);
  if (absl::IsUnimplemented(status)) {
    context_.problems.AddUnsupported(absl::StrCat(op(), " with ", status.message()), module);
  } else if (!status.ok()) {
    context_.problems.AddFault(absl::Status(
        status.code(),
        absl::StrCat("cannot read the call of ", op(),
                     outputs.empty() || outputs[0].name.empty()
                         ? ""
                         : absl::StrCat(" that gives ", Printable(outputs[0].name)),
                     module.empty() ? "" : " in ", Printable(module), ": ", status.message())));
  }

  for (size_t i = 0; i < outputs.size(); ++i) {
    const Slot& slot = outputs[i];
    if (slot.name.empty()) continue;
    if (!results.ok() || results->empty()) {
      Define(slot.name, StandIn(slot));
    } else if (!std::holds_alternative<std::monostate>((*results)[i])) {
      Define(slot.name, std::move((*results)[i]));
    } else {
      Defer(slot.name, [=, this] {
        context_.problems.AddUnsupported(
            absl::StrCat(op(), " with a use of result ", i, ": compute that another way"), module);
        return StandIn(slot);
      });
    }
  }
}

// Empty if it has added a problem.
Values GraphReader::Evaluate(std::string_view text, const Json& node,
                             const std::vector<Slot>& outputs) {
  const Target target = ParseTarget(text);
  if (target.kind == Target::Kind::kNothing) return Values(outputs.size());
  std::string problem = AdviceFor(target);
  if (!problem.empty()) {
    problem = absl::StrCat(Printable(absl::StripPrefix(text, "torch.ops.")), ": ", problem);
  }
  for (const Slot& slot : outputs) {
    if (problem.empty() && slot.kind == kTensor) problem = ProblemWithTensor(Recorded(slot));
  }
  if (!problem.empty()) {
    context_.problems.AddUnsupported(std::move(problem), ModulePath(node));
    return {};
  }

  Values results;
  if (target.kind == Target::Kind::kAten) {
    results = CallAten(*this, target.name, node["inputs"].list(), outputs);
    // The first with a `dim` of -1, and the second for one example.
    if (!results.empty() && (target.name == "unique_consecutive.default" ||
                             target.name.starts_with("multilabel_margin_loss"))) {
      context_.shapes_are_wrong |=
          AsAlias(results[0]).Read().shape().size() != Recorded(outputs[0])["sizes"].list().size();
    }
  } else if (target.kind == Target::Kind::kAssertion) {
    Check(AsNumber(Get(OnlySlot(node["inputs"].at(0)["arg"]))).truth());
    results.resize(outputs.size());
  } else if (target.kind == Target::Kind::kHigherOrder) {
    results = CallHigherOrder(*this, target.name, node, outputs);
  } else {
    std::vector<Number> operands;
    for (const Json& input : node["inputs"].list()) {
      operands.push_back(AsNumber(Get(OnlySlot(input["arg"]))));
    }
    results.emplace_back(ApplyOperator(target.name, operands));
  }
  if (results.size() != outputs.size()) {
    Fail("it has ", results.size(), " results, but the archive records ", outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) CheckResult(outputs[i], results[i]);
  return results;
}

void GraphReader::CheckResult(const Slot& slot, const Value& value) {
  if (slot.name.empty() || std::holds_alternative<std::monostate>(value)) return;
  Sizes& sizes = context_.sizes;
  if (slot.kind == kInteger && !sizes.Agrees(AsNumber(value).integer(), Recorded(slot))) {
    Fail("the result is ", AsNumber(value).integer(), ", but the archive records ",
         sizes.Example(Recorded(slot)));
  }
  if (slot.kind != kTensor) return;
  const Type type = AsAlias(value).Read().type();
  const Json& meta = Recorded(slot);
  const size_t rank = meta["sizes"].list().size();
  if (context_.shapes_are_wrong) {
    // This still tells the sizes that depend on data.
    for (size_t dim = 0; dim < std::min(rank, type.shape().size()); ++dim) {
      if (!sizes.FindWithData(meta["sizes"].at(dim)))
        sizes.Agrees(type.shape()[dim], meta["sizes"].at(dim));
    }
    return;
  }
  const auto agrees = [&](const SymInt& ours, const Json& size) {
    return sizes.Agrees(ours, size);
  };
  if (type.dtype() != FindDType(meta["dtype"]) ||
      !std::ranges::equal(type.shape(), meta["sizes"].list(), agrees)) {
    Fail("the result is ", type, ", but the archive records ", DescribeRecorded(sizes, meta));
  }
}

}  // namespace isotrace::pt2
