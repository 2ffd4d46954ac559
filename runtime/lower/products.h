// What our rules for matrix products and oneDNN's have in common.
#ifndef ISOTRACE_RUNTIME_LOWER_PRODUCTS_H_
#define ISOTRACE_RUNTIME_LOWER_PRODUCTS_H_

#include <optional>

#include "isotrace/kernels/core/matmul.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// A matmul's right operand, if it is one constant matrix or several side by side. An integer
// filter is a matrix too, with a row for each channel of each tap.
struct ConstantMatrix {
  // Empty too if the plan packs no weights.
  static std::optional<ConstantMatrix> Of(Lowering& lowering, const Node& product);

  // In the cache, unless that has no room or padding would multiply the matrix's memory.
  std::optional<Array> Pack(Lowering& lowering) const;

  absl::InlinedVector<kernels::ColumnBlock, 4> blocks;
  int64_t depth = 0;
  int64_t columns = 0;
  const kernels::WeightFormat* format = nullptr;  // To pack it in. Null for f32.
};

// Whether the plan computes in bf16, and this matmul or convolution is large enough to gain by it.
bool RoundsToBf16(const Lowering& lowering, const Node& product);

// A product and its epilogue, as a kernel takes them.
struct MatmulCall {
  // With `constant`, the weights are packed if they can be.
  MatmulCall(Lowering& lowering, const Group& group, const std::optional<ConstantMatrix>& constant);

  // Adds the operands of `problem`'s epilogue, which may have been cleared.
  Array Emit(Lowering& lowering, const Group& group, kernels::KernelPtr kernel) &&;

  Array out;
  Arrays inputs;
  kernels::Matmul problem;
};

// Appends the operands of a product's epilogue, laid out for the result `out`.
void AddEpilogueOperands(Lowering& lowering, const Group& group, const Array& out,
                         Arrays& operands);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_PRODUCTS_H_
