#include "isotrace/tracer/transforms/registry.h"

#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/transforms/reverse.h"

namespace isotrace {
namespace transforms {
namespace {

RuleTable MakeBuiltInRules() {
  RuleTable table;
  AddPointwiseDerivatives(table);
  AddShapedDerivatives(table);
  AddLayerDerivatives(table);
  AddSpecialDerivatives(table);
  AddLinalgDerivatives(table);
  AddControlFlowDerivatives(table);
  AddBatchingRules(table);
  AddControlFlowBatching(table);
  return table;
}

const OpRules& BuiltInRules(const Op& op) {
  static const absl::NoDestructor<RuleTable> table(MakeBuiltInRules());
  static const absl::NoDestructor<OpRules> none;
  const auto found = table->find(&op);
  return found == table->end() ? *none : found->second;
}

struct CustomTable {
  static CustomTable& Get() {
    static absl::NoDestructor<CustomTable> table;
    return *table;
  }

  std::shared_mutex mutex;
  absl::flat_hash_map<const Op*, std::shared_ptr<const OpRules>> rules;
};

// Applies the transpose of `linear`, whose inputs are like `domain`, to `values`. A linear function
// is its own derivative, so reverse mode at any point transposes it.
Tensors TransposeLinear(TensorsFunction linear, const Tensors& domain, const Flags& active,
                        const Tensors& values) {
  return Tape(linear, FillZeros(Tensors(domain.size()), domain), active).Pull(values);
}

Tensors ExpectCount(Tensors derivatives, size_t count, const Op& op, const char* rule) {
  if (derivatives.size() != count) {
    Fail("the ", rule, " rule of ", op.name(), " must give ", count, " tensors, not ",
         derivatives.size());
  }
  return derivatives;
}

// Both derivative rules from the one or two in `given`, with the contracts of the built-in ones.
// Transposing a rule runs it once more, which would repeat an ordered effect.
void SetDerivatives(const Op& op, const Rules& given, OpRules& rules) {
  const bool transposes = !op.traits().ordered_effect;
  if (given.vjp) {
    rules.vjp = [vjp = given.vjp](const VjpCall& c) {
      const Tensors cotangents = FillZeros(c.cotangents, c.results);
      return ExpectCount(vjp({c, cotangents, c.needed}), c.needed.size(), c.call.op, "vjp");
    };
  }
  if (given.jvp) {
    rules.jvp = [jvp = given.jvp](const JvpCall& c) {
      const Tensors tangents = FillZeros(c.tangents, c.call.inputs);
      return ExpectCount(jvp({c, tangents}), c.results.size(), c.call.op, "jvp");
    };
  }
  if (!given.vjp && transposes) DeriveReverseRule(rules);
  if (!given.jvp && transposes) {
    rules.jvp = [vjp = rules.vjp](const JvpCall& c) {
      const Flags needed = Defined(c.tangents);
      const auto linear = [&](const Tensors& cotangents) {
        Tensors pulled = vjp({c, cotangents, needed});
        for (size_t i = 0; i < pulled.size(); ++i) pulled[i] = AsCotangentOf(c.input(i), pulled[i]);
        return pulled;
      };
      return TransposeLinear(linear, c.results, Flags(c.results.size(), true), c.tangents);
    };
  }
  rules.custom_derivative = rules.takes_complex = true;
  rules.zero_derivative = false;
  rules.record = nullptr;
  rules.dual_call = nullptr;
}

}  // namespace

void DeriveReverseRule(OpRules& rules) {
  rules.vjp = [jvp = rules.jvp](const VjpCall& c) {
    const auto linear = [&](const Tensors& tangents) {
      Tensors pushed = jvp({c, tangents});
      for (size_t i = 0; i < pushed.size(); ++i) pushed[i] = AsTangentOf(c.results[i], pushed[i]);
      return pushed;
    };
    return TransposeLinear(linear, c.call.inputs, c.needed, c.cotangents);
  };
}

std::shared_ptr<const OpRules> RulesOf(const Op& op) {
  CustomTable& custom = CustomTable::Get();
  const std::shared_lock lock(custom.mutex);
  const auto found = custom.rules.find(&op);
  if (found != custom.rules.end()) return found->second;
  // Built-in rules live forever, and so need no owner.
  return {std::shared_ptr<void>(), &BuiltInRules(op)};
}

void FailWithoutDerivative(const Op& op) {
  FailWith(absl::StatusCode::kUnimplemented, op.name(),
           " has no derivative. Give it one with CustomRules, or use StopGradient on its operands");
}

}  // namespace transforms

CustomRules::CustomRules(const Op& op, Rules rules) : op_(op) {
  if (op.is_composite() && AsComposite(op).always_opens()) {
    Fail(op.name(), " always opens, so no transform would see it to apply its rules");
  }
  if (op.draws()) {
    Fail(op.name(), " draws random numbers, which a rule could not draw again. Draw them outside, ",
         "and pass them as an operand");
  }
  auto merged = std::make_shared<transforms::OpRules>(transforms::BuiltInRules(op));
  if (rules.vjp || rules.jvp) transforms::SetDerivatives(op, rules, *merged);
  if (rules.vmap) {
    merged->vmap = std::move(rules.vmap);
    merged->batched_call = nullptr;
  }
  transforms::CustomTable& custom = transforms::CustomTable::Get();
  const std::unique_lock lock(custom.mutex);
  if (!custom.rules.emplace(&op, merged).second) Fail(op.name(), " has custom rules already");
  if (op.is_composite()) AsComposite(op).set_stays_whole(merged->custom_derivative);
}

CustomRules::~CustomRules() {
  transforms::CustomTable& custom = transforms::CustomTable::Get();
  const std::unique_lock lock(custom.mutex);
  custom.rules.erase(&op_);
  if (op_.is_composite()) AsComposite(op_).set_stays_whole(false);
}

}  // namespace isotrace
