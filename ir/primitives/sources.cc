// The ops that make tensors from nothing, and those that make sizes from tensors.
#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_env.h"

namespace isotrace::prim {
namespace {

Types FullRule(const Signature& call) {
  ExpectValidShape(call.attr("size").shape());
  return {Type(call.attr("dtype").dtype(), call.attr("size").shape())};
}

Types ArangeRule(const Signature& call) {
  Shape shape = {call.attr("end").size()};
  ExpectValidShape(shape);
  if (call.attr("dtype").dtype() == DType::kBool) Fail("it is not defined for bool");
  return {Type(call.attr("dtype").dtype(), std::move(shape))};
}

Types NextKeyRule(const Signature& /*call*/) { return {Type(DType::kInt64, {})}; }

Types UniformRule(const Signature& call) {
  if (call.inputs[0].dtype() != DType::kInt64) Fail("the key must be i64");
  const Shape& size = call.attr("size").shape();
  ExpectValidShape(size);
  Shape shape = call.inputs[0].shape();
  shape.insert(shape.end(), size.begin(), size.end());
  Types types = {Type(call.attr("dtype").dtype(), std::move(shape))};
  ExpectFloating(types[0]);
  return types;
}

Types ItemRule(const Signature& call) {
  const Type& input = call.inputs[0];
  if (IsInexact(input.dtype())) {
    Fail(
        "only an integer or a bool can become a size; keep the value a tensor, and branch on it "
        "with Cond");
  }
  if (!Expect(input.numel() == 1)) Fail("it needs exactly one element");
  Range range = Range::All();
  if (!call.attr("min").is_none()) range.min = call.attr("min").integer();
  if (!call.attr("max").is_none()) range.max = call.attr("max").integer();
  ShapeEnv* env = ShapeEnv::Current();
  return {Type::Number(SymInt(env != nullptr ? env->NewSymbol("u", range) : Symbol("u", range)))};
}

}  // namespace

ISOTRACE_EARLY const Op full("full(SymInt[] size, Scalar fill_value, *, DType dtype)", FullRule);
ISOTRACE_EARLY const Op arange("arange(SymInt end, *, DType dtype)", ArangeRule);
ISOTRACE_EARLY const Op next_key("next_key()", NextKeyRule,
                                 {.has_effect = true, .structural = true});
ISOTRACE_EARLY const Op uniform("uniform(Tensor key, SymInt[] size, *, DType dtype)", UniformRule);
ISOTRACE_EARLY const Op item("item(Tensor self, *, int? min, int? max)", ItemRule,
                             {.binds_symbol = true, .structural = true});

}  // namespace isotrace::prim
