// A barrier has done its work once the calls are in order, and needs no kernel.
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

Arrays LowerBarrier(Lowering& lowering, const Group& group) {
  return {lowering.ArrayOf(*group.call().input(0))};
}

ISOTRACE_EARLY const SimdRule kBarrier({"iso::barrier", TakesAll, LowerBarrier});

}  // namespace
}  // namespace isotrace::runtime
