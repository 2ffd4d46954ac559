// Scaled dot-product attention in f32, in memory that is linear in the sequence length.
#ifndef ISOTRACE_KERNELS_SIMD_ATTENTION_H_
#define ISOTRACE_KERNELS_SIMD_ATTENTION_H_

#include <optional>

#include "isotrace/kernels/kernel.h"
#include "isotrace/kernels/layout.h"

namespace isotrace::kernels {

// The operands are query, key, value, the mask if any, and the output. All have the same batch
// sizes, and only the depth may be 0. A query that may see no key gives zeros.
struct Attention {
  Layout query;                // [batch..., queries, depth]
  Layout key;                  // [batch..., keys, depth]
  Layout value;                // [batch..., keys, width]
  std::optional<Layout> mask;  // [batch..., queries, keys], added to the scores, with dense rows.
  Layout out;                  // [batch..., queries, width], with dense rows.
  float scale = 1;
  bool mask_selects = false;  // The mask is 0 or -inf, which replaces the score.
  bool causal = false;        // Query i sees keys 0 to i.
};

KernelPtr PrepareAttention(const Attention& attention);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_ATTENTION_H_
