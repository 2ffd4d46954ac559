#include "isotrace/tracer/define_op.h"

#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

// Evaluates the ops of one composite's definition on types alone.
class ShapeOnlyMode final : public DispatchMode {
 public:
  explicit ShapeOnlyMode(const Op& composite) : composite_(composite) {}

  bool Keeps(const Op& /*composite*/) const override { return true; }
  bool IsLevel() const override { return true; }

  Tensors Handle(const OpCall& call) override {
    if (call.op.draws() && !composite_.draws()) {
      Fail("it draws random numbers, so it must be defined with {.has_effect = true}");
    }
    if (call.op.HasOrderedEffect(call.attrs) && !composite_.traits().ordered_effect) {
      Fail("it calls ", call.name(), ", so it must be defined with {.ordered_effect = true}");
    }
    if (call.op.traits().binds_symbol) {
      Fail("it reads a size from data, so it must be defined with {.always_opens = true}");
    }
    for (const Tensor& input : call.inputs) RefuseHandle(input);
    Tensors results;
    for (const Type& type : call.Infer()) results.push_back(FakeOf(type));
    return results;
  }

  static void RefuseHandle(const Tensor& tensor) {
    if (IsLiveHandle(tensor))
      Fail("it closes over a traced tensor, which must be an argument instead");
  }

 private:
  const Op& composite_;
};

// This also guards all that the definition assumes, so that opening the op later needs no example.
Types CompositeRule(const Signature& signature) {
  OpCall call{signature.op, {}, signature.attrs};
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    call.inputs.push_back(FakeOf(signature.inputs[i]));
  ShapeOnlyMode mode(signature.op);
  const Isolation isolation(Isolation::Keep::kNothing, &mode);
  Types types;
  for (const Tensor& result : AsComposite(signature.op).definition()(call)) {
    ShapeOnlyMode::RefuseHandle(result);
    if (!result.type().is_tensor()) Fail("it must return tensors, not ", result.type());
    types.push_back(result.type());
  }
  return types;
}

}  // namespace

CompositeOp::CompositeOp(std::string_view schema, OpFunction definition, CompositeTraits traits)
    : Op(schema, CompositeRule,
         {.has_effect = traits.has_effect, .ordered_effect = traits.ordered_effect},
         Kind::kComposite),
      definition_(std::move(definition)),
      always_opens_(traits.always_opens),
      compiles_eagerly_(traits.compiles_eagerly) {}

const CompositeOp& AsComposite(const Op& op) {
  if (!op.is_composite()) Fail(op.name(), " is not a composite op");
  return static_cast<const CompositeOp&>(op);
}

const CustomOp& AsCustom(const Op& op) {
  if (op.kind() != Op::Kind::kCustom) Fail(op.name(), " is not a custom op");
  return static_cast<const CustomOp&>(op);
}

Tensors Decompose(const OpCall& call) {
  const OpFunction& definition = AsComposite(call.op).definition();
  try {
    call.op.CheckArguments(call.input_types(), call.attrs);
    Tensors results = definition(call);
    if (!call.op.returns_tuple() && results.size() != 1)
      Fail("its schema has one result, not ", results.size());
    return results;
  } catch (const Error& error) {
    FailWith(error.status().code(), DescribeCall(call.op, call.input_types()), ": ", error.what());
  }
}

Tensors CustomOp::Run(const OpCall& call, const Types& types) const {
  const Isolation isolation(Isolation::Keep::kNothing);
  Tensors results = kernel_(call);
  if (results.size() != types.size()) {
    Fail("the kernel of ", name(), " returned ", results.size(),
         " results, but its shape rule gives ", types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (!results[i].type().Is(types[i]) || !results[i].has_data()) {
      Fail("the kernel of ", name(), " returned ", results[i].type(), ", but its shape rule gives ",
           types[i]);
    }
    if (IsLiveHandle(results[i])) Fail("the kernel of ", name(), " closes over a traced tensor");
    results[i] = Tensor(results[i].Peek());
  }
  return results;
}

}  // namespace isotrace
