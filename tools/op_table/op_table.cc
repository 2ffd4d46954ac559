// Prints docs/ops.md from the registry of ops.
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "isotrace/ir/op.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace {
namespace {

constexpr std::string_view kIntroduction = R"(# Ops

`tools/bazel run //tools/op_table > docs/ops.md` generates this page from the registry.

These are the ops that modes see and graphs hold. A **primitive** has a shape rule, and a kernel
unless it is structural. A **composite** is [defined by other ops](extending.md). The one
**custom** op, `iso::require`, has its own kernel: it gives back its condition, and fails with its message
if any of that is false. Ops such as `multinomial` refuse bad data with it.
[Collectives](distributed.md) have a target and a page of their own. Some
[op functions](tracing.md#op-functions) only call others, and have no row.
[Schemas](extending.md#schemas) give the arguments in the order of the text form. Ops that release
0.1.0 lacked are in the namespace `iso`, so that they take no name from a program's own.

| Trait | Meaning |
|---|---|
| pointwise | Each element depends on the same element of the broadcast operands. The brackets say which dtype it computes in |
| commutative | The operands may be swapped |
| view | The result is the first operand's elements under other strides |
| reduction | It combines the elements along a list of dimensions |
| steep at 0, jumps | A small change in an operand can change the result a lot, so [Winograd's method](runtime.md#winograds-errors) is kept away from it |
| effect | It draws random numbers, so no call is merged, folded, dropped or reordered |
| binds a symbol | The result is [a size that depends on data](shapes.md#sizes-that-depend-on-data) |
| structural | Whoever runs the graph carries it out |
| never emulated | Its kernel takes [complex and other such dtypes](dtypes.md#how-they-run) as they are |
| always opens | Only function-level modes see it, and no graph holds it: [in text](graphs.md#the-text-form) it stands for its calls |
| compiles eagerly | With `//runtime`, an eager call is compiled whole instead of running op by op |

| Schema | Kind | Traits |
|---|---|---|
)";

std::string_view Describe(Op::Kind kind) {
  if (kind == Op::Kind::kCustom) return "custom";
  return kind == Op::Kind::kComposite ? "composite" : "primitive";
}

std::string_view Describe(Promotion promotion) {
  switch (promotion) {
    case Promotion::kNone:
      break;
    case Promotion::kCommon:
      return "pointwise (promoted)";
    case Promotion::kNumeric:
      return "pointwise (promoted, not bool)";
    case Promotion::kFloating:
      return "pointwise (floating)";
    case Promotion::kCompare:
      return "pointwise (promoted, gives bool)";
    case Promotion::kLogical:
      return "pointwise (bool)";
    case Promotion::kSelect:
      return "pointwise (promoted, after a condition)";
    case Promotion::kCast:
      return "pointwise (the given dtype)";
  }
  return "";
}

std::string TraitsOf(const Op& op) {
  const OpTraits& traits = op.traits();
  std::vector<std::string_view> names;
  if (op.is_pointwise()) names.push_back(Describe(traits.pointwise));
  if (traits.commutative) names.push_back("commutative");
  if (traits.view) names.push_back("view");
  if (traits.reduction) names.push_back("reduction");
  if (traits.continuity == Continuity::kSteepAtZero) names.push_back("steep at 0");
  if (traits.continuity == Continuity::kJumps) names.push_back("jumps");
  if (op.draws()) names.push_back("effect");
  if (traits.ordered_effect) names.push_back("ordered effect");
  if (traits.binds_symbol) names.push_back("binds a symbol");
  if (traits.structural) names.push_back("structural");
  if (traits.never_emulated) names.push_back("never emulated");
  if (op.is_composite() && AsComposite(op).always_opens()) names.push_back("always opens");
  if (op.is_composite() && AsComposite(op).compiles_eagerly()) names.push_back("compiles eagerly");
  return absl::StrJoin(names, ", ");
}

}  // namespace
}  // namespace isotrace

int main() {
  std::cout << isotrace::kIntroduction;
  for (const isotrace::Op* op : isotrace::Op::All()) {
    std::cout << "| `" << op->schema() << "` | " << isotrace::Describe(op->kind()) << " | "
              << isotrace::TraitsOf(*op) << " |\n";
  }
  return std::cout.flush() ? 0 : 1;
}
