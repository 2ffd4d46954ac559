// The rules that transforms apply to an op, and how to give an op your own.
#ifndef ISOTRACE_TRACER_TRANSFORMS_RULES_H_
#define ISOTRACE_TRACER_TRANSFORMS_RULES_H_

#include <cstddef>
#include <functional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace {

// One for each operand.
using Flags = absl::InlinedVector<bool, 8>;

// A call that has been made. A rule may use all of it, and is differentiated in turn.
struct FinishedCall {
  const OpCall& call;
  const Tensors& results;

  const Tensor& input(size_t index) const { return call.inputs.at(index); }
  const Attr& attr(size_t index) const { return call.attrs.at(index); }
  const Attr& attr(std::string_view name) const { return call.attr(name); }
  const Tensor& result() const { return results.at(0); }
};

struct VjpCall : FinishedCall {
  const Tensors& cotangents;  // Of each result.
  const Flags& needed;        // Whether each operand's cotangent will be used.

  const Tensor& cotangent() const { return cotangents.at(0); }
};

struct JvpCall : FinishedCall {
  const Tensors& tangents;  // Of each operand.
};

struct VmapCall {
  const OpCall& call;  // A batched operand has an added first dimension of `size`.
  const Flags& batched;
  const SymInt& size;
};

// Rules are written with ops. Tangents and cotangents, given or returned, exist only for floating
// and complex tensors, and are otherwise undefined; returning an undefined one means zero. Either
// derivative rule is enough, because the other follows by transposing it, unless the op has an
// ordered effect.
struct Rules {
  // Gives a cotangent for each operand. One that has the shape which the operand was broadcast to
  // is summed.
  std::function<Tensors(const VjpCall&)> vjp;
  // Gives a tangent for each result.
  std::function<Tensors(const JvpCall&)> jvp;
  // Gives each result with the batch first, or nothing to decline. Without it, a custom op or an op
  // with a custom derivative runs in a Scan over the examples.
  std::function<Tensors(const VmapCall&)> vmap;
};

// Gives `op` these rules, on every thread, while it lives. They come before built-in rules and a
// composite's definition. Throws if the op has custom rules already or draws random numbers.
//
//   const CompositeOp kRound("round_through(Tensor x)", [](Tensor x) { return floor(x + 0.5); });
//   const CustomRules kRules(kRound, {.vjp = [](const VjpCall& c) { return c.cotangents; }});
class CustomRules {
 public:
  CustomRules(const Op& op, Rules rules);
  CustomRules(const CustomRules&) = delete;
  CustomRules& operator=(const CustomRules&) = delete;
  ~CustomRules();

 private:
  const Op& op_;
};

// The batching rule of an op that takes any leading dimensions, the same on all of its operands.
Tensors VmapOverLeadingDimension(const VmapCall& call);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TRANSFORMS_RULES_H_
