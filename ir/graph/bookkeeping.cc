#include "isotrace/ir/graph/bookkeeping.h"

#include "isotrace/ir/error.h"

namespace isotrace::prim {
namespace {

Types SymSizeRule(const Signature& call) {
  return {Type::Number(call.inputs[0].size(call.attr("dim").integer()))};
}

// The operand is a tuple, which only a graph can hold: Graph::AddResults gives the types.
Types GetitemRule(const Signature& /*call*/) {
  Fail("its operand must be a node with several results");
}

}  // namespace

ISOTRACE_EARLY const Op sym_size("sym_size(Tensor self, int dim)", SymSizeRule,
                                 {.structural = true});
ISOTRACE_EARLY const Op getitem("getitem(Tensor tuple, int index)", GetitemRule,
                                {.structural = true});

}  // namespace isotrace::prim
