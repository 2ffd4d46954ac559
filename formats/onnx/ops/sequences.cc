// Sequences and optionals. Their structure must be known as the model is read.
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

// `extra` is 1 where the end is a position too.
ptrdiff_t PositionIn(const Call& c, size_t input, int64_t extra) {
  const int64_t length = std::ssize(c.sequence(0));
  const std::optional<Dims> given =
      c.has_input(input) ? c.known().FindIntegers(c[input]) : Dims{length - 1 + extra};
  if (!given) Refuse("a position that depends on the inputs", "use Concat and Gather");
  if (given->size() != 1 || given->front() < -length || given->front() >= length + extra ||
      length + extra == 0)
    Fail("the position is out of range");
  return given->front() < 0 ? given->front() + length : given->front();
}

Result At(const Call& c) {
  if (c.known().FindIntegers(c[1])) return c.sequence(0)[PositionIn(c, 1, 0)];
  const Tensor all = stack(c.sequence(0));
  return select(index_select(all, 0, reshape(Wrapped(c, c[1], all.size(0)), {1})), 0, 0);
}

Result Concatenate(const Call& c) {
  const int64_t axis = c.integer("axis");
  const Value& given = c.value(0);
  if (given.kind != Value::Kind::kGrowing || !given.tensor.defined())
    return c.flag("new_axis") ? stack(c.sequence(0), axis) : cat(c.sequence(0), axis);
  const int64_t dim = WrapDim(axis, given.tensor.dim() - (c.flag("new_axis") ? 0 : 1));
  return c.flag("new_axis") ? movedim(given.tensor, 0, dim)
                            : flatten(movedim(given.tensor, 0, dim), dim, dim + 1);
}

Result Edit(const Call& c) {
  if (Value growing = c.value(0); growing.kind == Value::Kind::kGrowing &&
                                  !growing.tensor.defined() && c.op() == "SequenceInsert" &&
                                  !c.has_input(2)) {
    growing.elements.push_back(c[1]);
    return growing;
  }
  std::vector<Tensor> elements = c.sequence(0);
  if (c.op() == "SequenceInsert") {
    elements.insert(elements.begin() + PositionIn(c, 2, 1), c[1]);
  } else {
    elements.erase(elements.begin() + PositionIn(c, 1, 0));
  }
  return Value::Sequence(std::move(elements));
}

Result SplitToSequence(const Call& c) {
  const int64_t axis = c.integer("axis", 0);
  const bool keeps = c.flag("keepdims", true);
  if (c.has_input(1) && c[1].dim() > 0)
    return Value::Sequence(split_with_sizes(c[0], c.known().Sizes(c[1]), axis));
  const SymInt size = c.has_input(1) ? c.size(1, {1}) : 1;
  if (!((c[0].size(axis) + size - 1) / size).is_constant())
    Refuse("a number of parts that varies", "give the size of each part");
  return Value::Sequence(c.has_input(1) || keeps ? split(c[0], size, axis) : unbind(c[0], axis));
}

Result Map(const Call& c) {
  Result results(c.graph("body").outputs.size(), Value::Sequence({}));
  for (size_t i = 0; i < c.sequence(0).size(); ++i) {
    std::vector<Value> inputs = c.values();
    for (Value& input : inputs) {
      if (input.kind != Value::Kind::kSequence) continue;
      if (input.elements.size() != c.sequence(0).size())
        Fail("the sequences have different lengths");
      input = Tensor(input.elements[i]);
    }
    const std::vector<Value> outputs = c.Run("body", std::move(inputs));
    for (size_t k = 0; k < outputs.size(); ++k) results[k].elements.push_back(outputs[k].tensor);
  }
  return results;
}

const Family kSequences = {
    {"ConcatFromSequence", Concatenate},
    {"Optional",
     [](const Call& c) -> Result {
       c.Ignore({"type"});
       return c.value(0);
     }},
    {"OptionalGetElement",
     [](const Call& c) -> Result {
       if (!c.has_input(0)) Fail("the optional is empty");
       return c.value(0);
     }},
    {"OptionalHasElement", [](const Call& c) -> Result { return full({}, c.has_input(0)); }},
    {"SequenceAt", At},
    {"SequenceConstruct", [](const Call& c) -> Result { return Value::Sequence(c.tensors()); }},
    {"SequenceEmpty",
     [](const Call& c) -> Result {
       c.Ignore({"dtype"});
       return Value::Sequence({});
     }},
    {"SequenceErase SequenceInsert", Edit},
    {"SequenceLength", [](const Call& c) -> Result { return full({}, c.sequence(0).size()); }},
    {"SequenceMap", Map},
    {"SplitToSequence", SplitToSequence},
};

}  // namespace
}  // namespace isotrace::onnx
