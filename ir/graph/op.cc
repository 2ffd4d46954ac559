#include "isotrace/ir/op.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph.h"

namespace isotrace {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, const Op*, std::less<>> ops;
};

Registry& GetRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

// In the order of Param::Kind.
constexpr std::array<std::string_view, 12> kKindNames = {"Tensor", "Tensor[]", "bool",     "int",
                                                         "int[]",  "SymInt",   "SymInt[]", "float",
                                                         "Scalar", "DType",    "str",      "Graph"};

Param ParseParam(std::string_view text, std::string_view schema) {
  std::pair<std::string_view, std::string_view> words =
      absl::StrSplit(text, absl::MaxSplits(' ', 1));
  const bool optional = absl::ConsumeSuffix(&words.first, "?");
  const auto* kind = std::ranges::find(kKindNames, words.first);
  if (kind == kKindNames.end() || !IsIdentifier(words.second)) {
    Fail("'", text, "' in the schema '", schema,
         "' is not a type and a name, such as 'Tensor self'");
  }
  return {static_cast<Param::Kind>(kind - kKindNames.begin()), std::string(words.second), optional};
}

bool Fits(const Attr& attr, const Param& param) {
  if (attr.is_none()) return param.optional;
  const auto* scalar = std::get_if<Scalar>(&attr.value());
  const auto is = [&](DType dtype) { return scalar != nullptr && scalar->dtype() == dtype; };
  const bool list = std::holds_alternative<Shape>(attr.value());
  switch (param.kind) {
    case Param::Kind::kBool:
      return is(DType::kBool);
    case Param::Kind::kInt:
      return is(DType::kInt64) && attr.is_static();
    case Param::Kind::kSymInt:
      return is(DType::kInt64);
    case Param::Kind::kFloat:
      return is(DType::kFloat64);
    case Param::Kind::kScalar:
      return scalar != nullptr;
    case Param::Kind::kIntList:
      return list && attr.is_static();
    case Param::Kind::kSymIntList:
      return list;
    case Param::Kind::kDType:
      return std::holds_alternative<DType>(attr.value());
    case Param::Kind::kString:
      return std::holds_alternative<std::string>(attr.value());
    default:
      return attr.is_graph() && attr.graph();
  }
}

}  // namespace

Op::Op(std::string_view schema, ShapeRule rule, OpTraits traits, Kind kind)
    : schema_(schema), draws_(traits.has_effect), rule_(rule), traits_(traits), kind_(kind) {
  traits_.has_effect |= traits.ordered_effect;
  std::string_view text = schema;
  returns_tuple_ = absl::ConsumeSuffix(&text, " -> Tensor[]");
  if (!returns_tuple_) absl::ConsumeSuffix(&text, " -> Tensor");
  name_ = text.substr(0, text.find('('));
  text.remove_prefix(name_.size());
  if (!IsOpName(name_) || !absl::ConsumePrefix(&text, "(") || !absl::ConsumeSuffix(&text, ")")) {
    Fail("the schema '", schema, "' is not of the form 'name(Tensor self, int dim)'");
  }
  bool keyword = false;
  for (std::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    part = absl::StripAsciiWhitespace(part);
    if (part == "*") {
      keyword = true;
      continue;
    }
    Param& param = params_.emplace_back(ParseParam(part, schema));
    param.keyword = keyword;
    if (param.kind == Param::Kind::kTensorList) {
      if (has_list_) Fail("the schema '", schema, "' has more than one Tensor[] parameter");
      has_list_ = true;
    } else if (param.is_operand()) {
      ++fixed_operands_;
    } else {
      attr_names_.push_back(param.name);
    }
  }
  const std::scoped_lock lock(GetRegistry().mutex);
  if (!GetRegistry().ops.emplace(name_, this).second)
    Fail("an op named ", name_, " exists already");
}

Op::~Op() {
  const std::scoped_lock lock(GetRegistry().mutex);
  GetRegistry().ops.erase(name_);
}

const Op* Op::Find(std::string_view name) {
  const std::scoped_lock lock(GetRegistry().mutex);
  const auto found = GetRegistry().ops.find(name);
  return found == GetRegistry().ops.end() ? nullptr : found->second;
}

const Op& Op::Named(std::string_view name) {
  const Op* op = Find(name);
  if (op == nullptr) FailWith(absl::StatusCode::kNotFound, "there is no op named ", name);
  return *op;
}

std::vector<const Op*> Op::All() {
  const std::scoped_lock lock(GetRegistry().mutex);
  std::vector<const Op*> ops;
  for (const auto& [name, op] : GetRegistry().ops) ops.push_back(op);
  return ops;
}

bool Op::HasOrderedEffect(const Attrs& attrs) const {
  const auto holds_one = [](const Attr& attr) {
    return attr.is_graph() && attr.graph() && attr.graph()->has_ordered_effect();
  };
  return traits_.ordered_effect || std::ranges::any_of(attrs, holds_one);
}

void Op::FailWithoutAttr(std::string_view name) const {
  Fail(schema_, " has no attribute named ", name);
}

void Op::CheckArguments(const OperandTypes& inputs, const Attrs& attrs) const {
  if (attrs.size() != attr_names_.size() || inputs.size() < fixed_operands_ ||
      (inputs.size() > fixed_operands_ && !has_list_)) {
    Fail(inputs.size(), " tensors and ", attrs.size(), " attributes do not fit ", schema_);
  }
  size_t input = 0, attr = 0;
  for (const Param& param : params_) {
    if (!param.is_operand()) {
      if (!Fits(attrs[attr++], param)) Fail("'", param.name, "' has the wrong type for ", schema_);
      continue;
    }
    const size_t count = param.kind == Param::Kind::kTensor ? 1 : ListLength(inputs.size());
    for (const size_t end = input + count; input < end; ++input) {
      if (inputs[input].is_none() && !param.optional)
        Fail("'", param.name, "' is an undefined tensor");
    }
  }
}

Types Op::Infer(const OperandTypes& inputs, const Attrs& attrs) const {
  try {
    CheckArguments(inputs, attrs);
    Types types = rule_({*this, inputs, attrs});
    limits::kPieces.Check(types.size());
    if (!returns_tuple_ && types.size() != 1) Fail("its schema has one result, not ", types.size());
    return types;
  } catch (const Error& error) {
    FailWith(error.status().code(), DescribeCall(*this, inputs), ": ", error.what());
  }
}

std::string DescribeCall(const Op& op, const OperandTypes& inputs) {
  std::string text = op.name() + "(";
  for (size_t i = 0; i < inputs.size(); ++i) absl::StrAppend(&text, i == 0 ? "" : ", ", inputs[i]);
  return text + ")";
}

}  // namespace isotrace
