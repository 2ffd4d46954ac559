// Attention and its masks.
#include <algorithm>
#include <cmath>
#include <limits>

#include "isotrace/kernels/simd/attention/attention.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

// Each element of the mask once, as f32 that is dense along the queries. A bool becomes 0 or
// `fill`.
Array MakeTerms(Lowering& lowering, Array mask, float fill) {
  PlanBuilder& plan = lowering.plan();
  const size_t rank = mask.layout.rank();
  for (size_t dim = 0; dim < rank; ++dim) {
    if (mask.layout.strides[dim] == 0) mask.layout.sizes[dim] = 1;
  }
  if (mask.dtype == DType::kBool) {
    const Array terms =
        plan.AddTemporary(DType::kFloat32, Layout::Dense(mask.sizes(), mask.layout.Order()));
    kernels::LoopProgram program(terms.layout);
    program.Store(program.Apply("where", {program.Load(DType::kBool, mask.layout.strides),
                                          program.Constant(0, DType::kFloat32),
                                          program.Constant(fill, DType::kFloat32)}),
                  terms.layout.strides);
    plan.Emit(kernels::PrepareLoop(program, lowering.threads()), {mask}, {terms});
    mask = terms;
  }
  if (rank < 2 || mask.sizes()[rank - 2] == 1 || mask.layout.strides[rank - 2] == 1) return mask;
  Extents order = Layout::Dense(mask.sizes()).Order();
  std::swap(order[rank - 2], order[rank - 1]);
  return plan.InLayout(mask, Layout::Dense(mask.sizes(), order));
}

Arrays LowerAttention(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  Arrays inputs;
  for (size_t i = 0; i < 3; ++i) inputs.push_back(lowering.ArrayOf(*call.input(i)));
  const Array out = lowering.NewRows(call);
  const Extents& sizes = out.sizes();
  kernels::Attention attention{.query = inputs[0].layout.InBatchOf(sizes),
                               .key = inputs[1].layout.InBatchOf(sizes),
                               .value = inputs[2].layout.InBatchOf(sizes),
                               .out = out.layout};
  const auto depth = static_cast<double>(inputs[0].sizes().back());
  const Attr& scale = call.attr("scale");
  attention.scale =
      static_cast<float>(scale.is_none() ? 1 / std::sqrt(std::max(depth, 1.0)) : scale.real());
  float fill = -std::numeric_limits<float>::infinity();
  if (call.op().FindAttr("fill")) {
    fill = static_cast<float>(call.attr("fill").real());
    attention.fully_masked_value =
        call.attr("safe").boolean() ? 0 : std::numeric_limits<float>::quiet_NaN();
  } else {
    attention.causal = call.attr("is_causal").boolean();
  }
  Extents scores = sizes;
  scores.back() = attention.key.sizes[sizes.size() - 2];
  if (const Node& mask = *call.input(3); !mask.type().is_none()) {
    // All the layers of a model tend to share one mask.
    std::optional<Array>& terms = lowering.MaskTerms(mask, fill);
    if (!terms) terms = MakeTerms(lowering, lowering.ArrayOf(mask), fill);
    inputs.push_back(*terms);
    if (CallsComposite(call, kFoundDistanceAttention)) {
      Array& distances = inputs.back();
      distances =
          lowering.plan().RowMajor(terms->With(terms->layout.BroadcastTo(lowering.SizesOf(mask))));
      distances.offset += scores.back() - 1;
      attention.mask = Layout{{scores.end() - 2, scores.end()}, {1, -1}}.BroadcastTo(scores);
    } else {
      attention.mask = terms->layout.BroadcastTo(scores);
    }
    attention.mask_selects = mask.type().dtype() == DType::kBool;
  }
  lowering.plan().Emit(kernels::PrepareAttention(attention, lowering.threads()), inputs, {out},
                       2 * static_cast<double>(kernels::Product(scores)) *
                           (depth + static_cast<double>(sizes.back())));
  return {out};
}

ISOTRACE_EARLY const SimdRule kAttentionRules[] = {
    SimdRule({"scaled_dot_product_attention", IsF32Attention, LowerAttention}),
    SimdRule({kFoundAttention, IsF32Attention, LowerAttention}),
    SimdRule({kFoundDistanceAttention, IsF32Attention, LowerAttention}),
};

}  // namespace
}  // namespace isotrace::runtime
