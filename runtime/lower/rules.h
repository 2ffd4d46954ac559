// How a kernel of ours or of oneDNN joins its provider: by a rule, at namespace scope.
#ifndef ISOTRACE_RUNTIME_LOWER_RULES_H_
#define ISOTRACE_RUNTIME_LOWER_RULES_H_

#include <string_view>

#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

struct Rule {
  // The op's name. A rule with none is asked about the calls that no other takes.
  std::string_view op;
  // Whether it can run the call at some sizes. It keeps a composite whole.
  bool (*takes)(const Node& call);
  // Emits kernels and gives the results: of the group's last call, or for a loop each of the
  // group's. Gives none to decline. No operand and no result is empty, unless it `takes_empty`.
  Arrays (*lower)(Lowering& lowering, const Group& group);
  Placement placement = Placement::kSingle;
  bool takes_empty = false;
};

// Each adds a rule as it is constructed. An op can have one for each provider.
struct SimdRule {
  explicit SimdRule(const Rule& rule);
};
struct OneDnnRule {
  explicit OneDnnRule(const Rule& rule);
};

inline bool TakesAll(const Node& /*call*/) { return true; }
inline bool TakesF32(const Node& call) {
  return call.type().is_tensor() && call.type().dtype() == DType::kFloat32;
}

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_RULES_H_
