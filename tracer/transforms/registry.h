// Every op's rules.
#ifndef ISOTRACE_TRACER_TRANSFORMS_REGISTRY_H_
#define ISOTRACE_TRACER_TRANSFORMS_REGISTRY_H_

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "isotrace/tracer/transforms/rules.h"

namespace isotrace::transforms {

// Values and their tangents. An undefined tangent is zero.
struct Duals {
  Tensors values;
  Tensors tangents;
};

// Values, of which the flagged ones have an added first dimension of examples.
struct Batches {
  Tensors values;
  Flags batched;
};

// Unlike a custom rule, a built-in one gets an undefined tangent or cotangent for a zero.
struct OpRules : Rules {
  // The op is piecewise constant, or has no floating operand or result.
  bool zero_derivative = false;
  bool custom_derivative = false;
  bool takes_complex = false;

  // Control flow needs these wider forms. `record` makes the call for reverse mode, and gives the
  // results and then whatever else `vjp` will want to find among them. The other two stand in for
  // the call itself.
  Tensors (*record)(const OpCall& call) = nullptr;
  Duals (*dual_call)(const OpCall& call, const Tensors& tangents) = nullptr;
  Batches (*batched_call)(const VmapCall& call) = nullptr;
};

// Never null. An op with no rules has an empty set.
std::shared_ptr<const OpRules> RulesOf(const Op& op);

// Throws for a primitive or a custom op that lacks the derivative that is asked of it.
[[noreturn]] void FailWithoutDerivative(const Op& op);

// Gives `rules` the transpose of their forward rule.
void DeriveReverseRule(OpRules& rules);

// The built-in rules, by the file that holds them.
using RuleTable = absl::flat_hash_map<const Op*, OpRules>;
void AddPointwiseDerivatives(RuleTable& table);
void AddShapedDerivatives(RuleTable& table);
void AddLayerDerivatives(RuleTable& table);
void AddSpecialDerivatives(RuleTable& table);
void AddLinalgDerivatives(RuleTable& table);
void AddControlFlowDerivatives(RuleTable& table);
void AddBatchingRules(RuleTable& table);
void AddControlFlowBatching(RuleTable& table);

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_REGISTRY_H_
