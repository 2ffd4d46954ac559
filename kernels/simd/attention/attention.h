// Scaled dot-product attention in f32, in memory that does not grow with the sequence length.
#ifndef ISOTRACE_KERNELS_SIMD_ATTENTION_ATTENTION_H_
#define ISOTRACE_KERNELS_SIMD_ATTENTION_ATTENTION_H_

#include <optional>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// The operands are query, key, value, the mask if any, and the output. All have the same batch
// sizes, and only the depth may be 0. The last keys are skipped if causality or the mask
// hides them from a whole block of queries, so a NaN among their values need not reach the result.
struct Attention {
  Layout query;  // [batch..., queries, depth]
  Layout key;    // [batch..., keys, depth]
  Layout value;  // [batch..., keys, width]
  // [batch..., queries, keys], added to the scores. Along the queries its stride is 0 or 1.
  std::optional<Layout> mask;
  Layout out;  // [batch..., queries, width], with dense rows.
  float scale = 1;
  bool mask_selects = false;     // Where the mask is not 0 it is negative, and replaces the score.
  bool causal = false;           // Query i sees keys 0 to i.
  float fully_masked_value = 0;  // The result for a query that sees no key: 0 or NaN.
};

// A term of a mask up to this leaves its key no weight. Models use -inf or the least f32.
inline constexpr float kHidingTerm = -1e30F;

KernelPtr PrepareAttention(const Attention& attention, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_ATTENTION_ATTENTION_H_
