// Defining ops, in the library or outside it. docs/extending.md is the guide.
#ifndef ISOTRACE_TRACER_DEFINE_OP_H_
#define ISOTRACE_TRACER_DEFINE_OP_H_

#include <atomic>
#include <string_view>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/op_function.h"

namespace isotrace {

struct CompositeTraits {
  // It draws random numbers.
  bool has_effect = false;
  // Only function-level modes see it, and no graph holds it. An op whose results' sizes depend on
  // data needs this, because the graph must hold the `item` that reads them.
  bool always_opens = false;
  // It calls an op that has one.
  bool ordered_effect = false;
  // With //runtime linked, an eager call is compiled whole and cached, instead of running op by op.
  // It pays where that would copy a view or pass over memory several times. The op must be a
  // global.
  bool compiles_eagerly = false;
};

struct CustomTraits {
  // The kernel acts on the world. Each call then runs exactly once, in the program's order.
  bool ordered_effect = false;
};

// An op written with other ops, which give it its shapes, derivatives, batching and fusion. It
// stays one node in a trace, so it also serves as a leaf function (torch.fx.wrap):
//
//   const CompositeOp kBump("bump(Tensor self)", [](Tensor x) { return exp(-x * x); });
//   Tensor y = Apply(kBump, x);
//
// The function must not read data, or close over a tensor that is being traced.
class CompositeOp final : public Op {
 public:
  CompositeOp(std::string_view schema, OpFunction definition, CompositeTraits traits = {});

  const OpFunction& definition() const { return definition_; }
  bool always_opens() const { return always_opens_; }
  bool compiles_eagerly() const { return compiles_eagerly_; }
  // Set while the op has a custom derivative, which opening it would lose. Every mode then sees it
  // whole, as if it were a custom op.
  bool stays_whole() const { return stays_whole_; }
  void set_stays_whole(bool stays_whole) const { stays_whole_ = stays_whole; }

 private:
  OpFunction definition_;
  bool always_opens_;
  bool compiles_eagerly_;
  mutable std::atomic<bool> stays_whole_ = false;
};

// An op that is opaque to the library: a shape rule, and a kernel that may do anything with the
// data. The kernel runs with no mode active, perhaps on several threads at once. Without an ordered
// effect it must be pure.
class CustomOp final : public Op {
 public:
  CustomOp(std::string_view schema, ShapeRule rule, OpFunction kernel, CustomTraits traits = {})
      : Op(schema, rule, {.ordered_effect = traits.ordered_effect}, Kind::kCustom),
        kernel_(std::move(kernel)) {}

  // Calls the kernel, and throws unless its results have the static `types`.
  Tensors Run(const OpCall& call, const Types& types) const;

 private:
  OpFunction kernel_;
};

// Each throws for an op of another kind.
const CompositeOp& AsComposite(const Op& op);
const CustomOp& AsCustom(const Op& op);

// Dispatches the ops that a composite call is made of.
Tensors Decompose(const OpCall& call);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_DEFINE_OP_H_
