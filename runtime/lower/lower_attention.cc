// Attention and its masks.
#include <algorithm>
#include <cmath>
#include <limits>

#include "isotrace/kernels/simd/attention/attention.h"
#include "isotrace/kernels/simd/loop/fused.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

// Each element of the mask once, as f32 that is dense along the queries. A bool becomes 0 or
// `fill`.
Array MakeTerms(PlanBuilder& plan, Array mask, float fill) {
  const size_t rank = mask.layout.rank();
  for (size_t dim = 0; dim < rank; ++dim) {
    if (mask.layout.strides[dim] == 0) mask.layout.sizes[dim] = 1;
  }
  if (mask.dtype == DType::kBool) {
    const Array terms =
        plan.AddTemporary(DType::kFloat32, Layout::Dense(mask.sizes(), mask.layout.Order()));
    kernels::FusedProgram program{.sizes = mask.sizes(),
                                  .inputs = {{DType::kBool, mask.layout.strides}}};
    const int seen = program.Emit(kernels::Opcode::kInput);
    const int zero = program.Constant(0);
    const int hidden = program.Constant(fill);
    program.outputs = {{.value = program.Emit(kernels::Opcode::kWhere, seen, zero, hidden),
                        .strides = terms.layout.strides}};
    plan.Emit(kernels::PrepareFused(program), {mask}, {terms});
    mask = terms;
  }
  if (rank < 2 || mask.sizes()[rank - 2] == 1 || mask.layout.strides[rank - 2] == 1) return mask;
  Extents order = Layout::Dense(mask.sizes()).Order();
  std::swap(order[rank - 2], order[rank - 1]);
  return plan.InLayout(mask, Layout::Dense(mask.sizes(), order));
}

}  // namespace

Array LowerAttention(Lowering& lowering, const Node& call) {
  Arrays inputs;
  for (size_t i = 0; i < 3; ++i) inputs.push_back(lowering.ArrayOf(*call.input(i)));
  Array out = NewRows(lowering, call);
  const Extents& sizes = out.sizes();
  kernels::Attention attention{.query = inputs[0].layout.InBatchOf(sizes),
                               .key = inputs[1].layout.InBatchOf(sizes),
                               .value = inputs[2].layout.InBatchOf(sizes),
                               .out = out.layout};
  const auto depth = static_cast<double>(inputs[0].sizes().back());
  const Attrs& attrs = call.attrs();
  float fill = -std::numeric_limits<float>::infinity();
  if (CallsComposite(call, kFoundAttention)) {
    attention.scale = static_cast<float>(attrs[0].real());
    fill = static_cast<float>(attrs[1].real());
    attention.unseeing = attrs[2].boolean() ? 0 : std::numeric_limits<float>::quiet_NaN();
  } else {
    attention.causal = attrs[0].boolean();
    attention.scale = static_cast<float>(attrs[1].is_none() ? 1 / std::sqrt(std::max(depth, 1.0))
                                                            : attrs[1].real());
  }
  Extents scores = sizes;
  scores.back() = attention.key.sizes[sizes.size() - 2];
  if (const Node& mask = *call.input(3); !mask.type().is_none()) {
    // All the layers of a model tend to share one mask.
    std::optional<Array>& terms = lowering.MaskTerms(mask, fill);
    if (!terms) terms = MakeTerms(lowering.plan(), lowering.ArrayOf(mask), fill);
    inputs.push_back(*terms);
    attention.mask_selects = mask.type().dtype() == DType::kBool;
    attention.mask = terms->layout.BroadcastTo(scores);
  }
  lowering.plan().Emit(kernels::PrepareAttention(attention), inputs, {out},
                       2 * static_cast<double>(kernels::Product(scores)) *
                           (depth + static_cast<double>(sizes.back())));
  return out;
}

}  // namespace isotrace::runtime
