// The description of an f32 matrix product, which oneDNN's kernel and our own both take.
#ifndef ISOTRACE_KERNELS_MATMUL_H_
#define ISOTRACE_KERNELS_MATMUL_H_

#include <cstdint>

#include "isotrace/kernels/layout.h"

namespace isotrace::kernels {

enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

// What is applied to a product while it is in cache: activation(product + bias) + residual.
struct Epilogue {
  bool bias = false;  // One dense element for each column or channel.
  Activation activation = Activation::kNone;
  bool residual = false;  // With the output's layout.
};

// A packed [k, n] matrix is a row of dense [k, width] panels, with zeros in the padding. Its rows
// are padded to a multiple of this, which makes it one of oneDNN's blocked formats too.
inline constexpr int64_t kPackedRowMultiple = 16;

// The operands are a, b, the bias and the residual if any, and the output. No size is 0.
struct Matmul {
  Layout a;    // [batch..., m, k]
  Layout b;    // [batch..., k, n], with the same batch sizes.
  Layout out;  // [batch..., m, n], with dense rows.
  // If not 0, b is one packed matrix with panels of this width, and its strides mean nothing.
  int64_t panel_width = 0;
  Epilogue epilogue;

  size_t batch_rank() const { return out.rank() - 2; }
  int64_t m() const { return out.sizes[batch_rank()]; }
  int64_t n() const { return out.sizes.back(); }
  int64_t k() const { return a.sizes.back(); }
  int64_t batches() const { return out.numel() / (m() * n()); }
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_MATMUL_H_
