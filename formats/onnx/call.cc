#include "isotrace/formats/onnx/call.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/onnx/graph_reader.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::onnx {
namespace {

using formats::Printable;
using formats::Quoted;

absl::flat_hash_map<std::string_view, Binding>& Table() {
  static auto* const table = new absl::flat_hash_map<std::string_view, Binding>();
  return *table;
}

}  // namespace

Family::Family(std::initializer_list<Binding> bindings) {
  for (const Binding& binding : bindings) {
    for (const std::string_view name : absl::StrSplit(binding.names, ' '))
      Table().emplace(name, binding);
  }
}

std::vector<std::string_view> BoundNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, binding] : Table()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

const Binding* FindBinding(std::string_view domain, std::string_view op) {
  const std::string_view prefix = domain == "com.microsoft"     ? "ms."
                                  : domain == "ai.onnx.preview" ? "preview."
                                                                : "";
  if (prefix.empty() != domain.empty() || absl::StrContains(op, '.')) return nullptr;
  const auto found = Table().find(absl::StrCat(prefix, op));
  return found == Table().end() ? nullptr : &found->second;
}

Value Value::Sequence(std::vector<Tensor> elements) {
  Value value;
  value.kind = Kind::kSequence;
  value.elements = std::move(elements);
  return value;
}

Call::Call(GraphReader& reader, const NodeProto& node, int64_t version, std::vector<Value> inputs,
           std::vector<BoundAttribute> attributes)
    : reader_(reader),
      node_(node),
      version_(version),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      read_(attributes_.size()) {}

Known& Call::known() const { return reader_.context().known; }

const Value& Call::value(size_t input) const {
  static const auto* const none = new Value();
  return input < inputs_.size() ? inputs_[input] : *none;
}

const Tensor& Call::operator[](size_t input) const {
  if (value(input).kind != Value::Kind::kTensor) Fail("input ", input, " must be a tensor");
  return inputs_[input].tensor;
}

std::vector<Tensor> Call::tensors(size_t first) const {
  std::vector<Tensor> tensors;
  for (size_t i = first; i < inputs_.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const std::vector<Tensor>& Call::sequence(size_t input) const {
  if (value(input).kind == Value::Kind::kGrowing)
    Refuse("a sequence whose length depends on the inputs",
           "only append to it in a loop, and then concatenate it");
  if (value(input).kind != Value::Kind::kSequence) Fail("input ", input, " must be a sequence");
  return inputs_[input].elements;
}

Tensor Call::scalar(size_t input) const {
  const std::optional<Scalar> number = known().FindNumber((*this)[input]);
  return number ? Tensor::Number(*number) : reshape((*this)[input], {});
}

SymInt Call::size(size_t input, Range range) const {
  const Shape sizes = known().Sizes((*this)[input], range);
  if (sizes.size() != 1) Fail("input ", input, " must have one element");
  return sizes[0];
}

Tensor Call::moved(std::string_view name, size_t input) const {
  const BoundAttribute* const found = Find(name);
  if (found == nullptr) return optional(input);
  const Attribute& attribute = *found->attribute;
  return attribute.floats.empty() ? Tensor::FromVector(attribute.ints)
                                  : Tensor::FromVector(std::vector<float>(attribute.floats.begin(),
                                                                          attribute.floats.end()));
}

const BoundAttribute* Call::Find(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &BoundAttribute::name);
  if (found == attributes_.end()) return nullptr;
  read_[found - attributes_.begin()] = true;
  return &*found;
}

template <typename T>
const T& Call::Only(std::string_view name, std::vector<T> Attribute::* list) const {
  const BoundAttribute* const found = Find(name);
  if (found == nullptr) Fail("it needs the attribute ", name);
  if ((found->attribute->*list).size() != 1) Fail("the attribute ", name, " has another type");
  return (found->attribute->*list)[0];
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : Only(name, &Attribute::ints);
}

double Call::real(std::string_view name, std::optional<double> otherwise) const {
  return otherwise && !has(name) ? *otherwise : Only(name, &Attribute::floats);
}

std::string_view Call::string(std::string_view name,
                              std::optional<std::string_view> otherwise) const {
  return otherwise && !has(name) ? *otherwise : Only(name, &Attribute::strings);
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  const std::string_view given = string(name, *choices.begin());
  if (std::ranges::count(choices, given) == 0) Refuse(absl::StrCat(name, "=", Quoted(given)));
  return given;
}

DType Call::dtype(std::string_view name, DType otherwise) const {
  return integer(name, 0) == 0 ? otherwise : ElementType::Of(integer(name)).dtype;
}

Dims Call::integers(std::string_view name) const {
  return has(name) ? Dims(Find(name)->attribute->ints.begin(), Find(name)->attribute->ints.end())
                   : Dims();
}

Dims Call::integers(std::string_view name, int64_t count, int64_t otherwise) const {
  if (count < 0) Fail("the input has too few dimensions");
  const Dims given = integers(name);
  if (!given.empty() && std::ssize(given) != count)
    Fail(name, " needs ", count, " elements, not ", given.size());
  return given.empty() ? Dims(count, otherwise) : given;
}

std::vector<double> Call::reals(std::string_view name) const {
  return has(name) ? Find(name)->attribute->floats : std::vector<double>();
}

std::vector<std::string_view> Call::strings(std::string_view name) const {
  return has(name) ? Find(name)->attribute->strings : std::vector<std::string_view>();
}

Value Call::tensor(std::string_view name) const {
  const Stored stored = reader_.context().tensors.Read(Only(name, &Attribute::tensors));
  return {stored.tensor, stored.narrow_bits};
}

const GraphProto& Call::graph(std::string_view name) const {
  return Only(name, &Attribute::graphs);
}

std::vector<Value> Call::Run(std::string_view name, std::vector<Value> inputs) const {
  const GraphProto& body = graph(name);
  std::vector<Value> outputs = Find(name)->reader->RunSubgraph(body, std::move(inputs));
  if (std::ranges::count(outputs, Value::Kind::kUnread, &Value::kind) > 0) throw UnreadSubgraph();
  return outputs;
}

void Call::Ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) Find(name);
}

void Call::CheckAllRead() const {
  for (size_t i = 0; i < attributes_.size(); ++i) {
    // Tools leave notes of their own under such names.
    if (!read_[i] && !attributes_[i].name.starts_with('_'))
      Refuse(absl::StrCat("the attribute ", Printable(attributes_[i].name)));
  }
}

}  // namespace isotrace::onnx
