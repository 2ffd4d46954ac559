// What the fast kernels make of each call.
#ifndef ISOTRACE_RUNTIME_PASSES_PATTERNS_H_
#define ISOTRACE_RUNTIME_PASSES_PATTERNS_H_

#include <array>
#include <optional>
#include <string_view>

#include "isotrace/ir/node.h"
#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/simd/loop/fused.h"

namespace isotrace::runtime {

constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

// The value of a number that is the same on every run.
std::optional<double> NumberOf(const Node& node);

// Whether the result is its first operand's elements under other strides.
bool IsView(const Node& node);

// A permute's dimensions, none of them negative.
Dims OrderOf(const Node& permute);
// What lies behind the views that are the same at every size, or behind the first few of them.
const Node& BehindFixedViews(const Node& node);
// A capture, or such views of one.
bool IsConstantView(const Node& node);
// Such a one of 16-bit floats, converted to f32.
bool IsWidenedConstant(const Node& node);
// Such a matrix that is only multiplied by, so that it can stay in its own width.
bool IsWidenedWeights(const Node& node);
// Constant matrices side by side, which a matmul can pack from where they lie.
bool IsJoinedWeights(const Node& node);

// Whether int8_weights applies to such a matrix. Smaller ones stay in the cache, and would lose
// accuracy for nothing.
constexpr bool SuitsInt8(int64_t rows, int64_t columns) { return rows >= 32 && columns >= 32; }

// The fused kernel's instruction for a pointwise call on f32 and bool.
std::optional<kernels::Opcode> PointwiseOpcode(const Node& node);
// The same, whatever the dtypes.
std::optional<kernels::Opcode> PrimitiveOpcode(const Op& op);
// Its instruction for an f32 reduction that keeps the last dimension, and reduces no other.
std::optional<kernels::Opcode> RowOpcode(const Node& node);
// An f32 sum over any dimensions, with which a fused kernel can end.
bool IsFusableSum(const Node& node);

// An f32 matmul or convolution, which takes an epilogue.
bool IsProduct(const Node& node);
// The dimension of its columns or channels, counted from the end.
int64_t ChannelDim(const Node& product);
// What the call applies to its first operand, if an epilogue can do it.
kernels::Activation ActivationOf(const Node& node);

// What RecognizeAttention leaves. Its operands are those of scaled_dot_product_attention.
inline constexpr std::string_view kFoundAttention = "recognized_attention";
// A call that the attention kernel takes.
bool IsFastAttention(const Node& node);

bool CallsComposite(const Node& node, std::string_view name);

// These are better left whole than opened, where HasKernel says so.
inline constexpr std::array<std::string_view, 6> kCompositesWithKernels = {
    "relu", "silu", "gelu", "hardswish", "scaled_dot_product_attention", kFoundAttention};
bool HasKernel(const Op& composite, const Type& first_operand);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_PATTERNS_H_
