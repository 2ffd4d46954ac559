// Embedding bags, whose definition cannot know that a bag's indices follow each other.
#include "isotrace/kernels/simd/index/bags.h"

#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

bool TakesBags(const Node& call) {
  const auto has = [&](size_t operand, DType dtype) {
    return call.input(operand)->type().dtype() == dtype;
  };
  return TakesF32(call) && call.input(0)->type().rank() == 2 &&
         call.attr("mode").string() != "max" && has(1, DType::kInt64) && has(2, DType::kInt64) &&
         (call.input(3)->type().is_none() || has(3, DType::kFloat32));
}

Arrays LowerBags(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  Arrays inputs = lowering.DenseInputs(call), results = lowering.DenseResults(call);
  const kernels::Bags bags{.rows = inputs[0].sizes()[0],
                           .width = inputs[0].sizes()[1],
                           .indices = inputs[1].sizes()[0],
                           .offsets = inputs[2].sizes()[0],
                           .bags = results[0].sizes()[0],
                           .padding_index = lowering.AttrOf(call, "padding_idx").integer(),
                           .takes_mean = call.attr("mode").string() == "mean",
                           .has_scales = !call.input(3)->type().is_none()};
  if (!bags.has_scales) inputs.pop_back();
  lowering.plan().Emit(kernels::PrepareBags(bags, lowering.threads()), inputs, results);
  return results;
}

ISOTRACE_EARLY const SimdRule kBags({"embedding_bag", TakesBags, LowerBags});

}  // namespace
}  // namespace isotrace::runtime
