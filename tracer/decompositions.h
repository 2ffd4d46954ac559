// Which ops a trace opens, and into what.
#ifndef ISOTRACE_TRACER_DECOMPOSITIONS_H_
#define ISOTRACE_TRACER_DECOMPOSITIONS_H_

#include <functional>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "isotrace/tracer/op_function.h"

namespace isotrace {

// The table is re-entrant: the ops that an entry calls are looked up in turn, except for those that
// are being opened already, which are recorded. Subgraphs inherit it. Unknown names throw.
class Decompositions {
 public:
  Decompositions() = default;
  // Opens these composites into their definitions.
  Decompositions(std::initializer_list<std::string_view> composites);
  // Opens every composite, which leaves primitives and custom ops.
  static Decompositions All();
  // Opens the composites that `open` picks.
  static Decompositions Where(std::function<bool(const Op&)> open);

  // Replaces any op, primitives too, with `replacement`.
  Decompositions& Add(std::string_view op, OpFunction replacement);

  bool empty() const { return entries_.empty() && !open_; }
  // Null if `op` stays whole.
  const OpFunction* Find(const Op& op) const;

 private:
  std::vector<std::pair<const Op*, OpFunction>> entries_;
  std::function<bool(const Op&)> open_;
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_DECOMPOSITIONS_H_
