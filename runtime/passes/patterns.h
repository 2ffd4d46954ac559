// Kinds of calls that the passes, the scheduler and the providers all look for.
#ifndef ISOTRACE_RUNTIME_PASSES_PATTERNS_H_
#define ISOTRACE_RUNTIME_PASSES_PATTERNS_H_

#include <optional>
#include <string_view>

#include "isotrace/ir/node.h"
#include "isotrace/kernels/core/epilogue.h"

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
// A `dequantize` of such constants that can be packed as it is: a matrix whose scales change only
// between whole groups of rows, or a filter with at most one scale for each output.
bool IsIntegerWeights(const Node& node);
// That, or a constant of 16-bit floats that is converted to f32.
bool IsWidenedConstant(const Node& node);
// Such a one that is only multiplied by, so that it can stay in its own width.
bool IsWidenedWeights(const Node& node);
// Constant matrices side by side, which a matmul can pack from where they lie.
bool IsJoinedWeights(const Node& node);

// A cat that converts nothing.
bool IsPlainCat(const Node& node);
// Such a cat, or a flip, that is only a part of a cat, if through a flip.
bool IsInsideCat(const Node& node);

// Whether such a matrix is worth quantising. Smaller ones stay in the cache, and would lose
// accuracy for nothing.
constexpr bool SuitsQuantizing(int64_t rows, int64_t columns) {
  return rows >= 32 && columns >= 32;
}
// Likewise, and no group of packed integers may span two taps.
bool SuitsIntegerFilter(const Type& filter);

// A pointwise call or an activation, on and in f32 and bool.
bool IsF32Pointwise(const Node& node);
// A primitive with that trait, or `prod`.
bool IsReduction(const Node& node);
Dims ReducedDimsOf(const Node& reduction);
// These read and update the table that is their first operand, at the indices of the second.
bool IsGather(const Node& node);
bool IsScatter(const Node& node);
// Whether each element of a call in a loop reads that operand at its own position.
bool IsReadInPlace(const Node& call, size_t operand);

bool IsF32(const Type& type);
// An f32 matmul or convolution, which takes an epilogue.
bool IsProduct(const Node& node);
// Whether it is an expansion or a reshaping that keeps the last two sizes.
bool ChangesOnlyBatch(const Node& node);
// The dimension of its columns or channels, counted from the end.
int64_t ChannelDim(const Node& product);
// What the call applies to its first operand, if an epilogue can do it.
kernels::Activation ActivationOf(const Node& node);

// What RecognizeAttention leaves. Its operands are those of scaled_dot_product_attention.
inline constexpr std::string_view kFoundAttention = "recognized_attention";
inline constexpr std::string_view kFoundDistanceAttention = "recognized_distance_attention";
// A call of any of the three in f32.
bool IsF32Attention(const Node& node);

// An identity on the first operand of a product, which lets that round it to 8 bits. With a scale
// and a zero point, it lies on their grid already.
inline constexpr std::string_view kInt8Operand = "int8_operand";
// A conversion to 16 bits that the program asked for, while KeepF32 must tell it from the others.
inline constexpr std::string_view kAskedRounding = "asked_rounding";

bool CallsComposite(const Node& node, std::string_view name);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_PATTERNS_H_
