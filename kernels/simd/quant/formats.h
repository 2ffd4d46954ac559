// The table of weight formats, and packing a matrix in one of them.
#ifndef ISOTRACE_KERNELS_SIMD_QUANT_FORMATS_H_
#define ISOTRACE_KERNELS_SIMD_QUANT_FORMATS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"

namespace isotrace::kernels {

// For the instruction set in use. They live forever.
absl::Span<const WeightFormat> WeightFormats();

// Each is null if there is none.
const WeightFormat* FindWeightFormat(std::string_view name);
const WeightFormat* WeightFormatThatHolds(DType dtype);
// The smallest that holds blocks of integers as they are. It is not among the above.
const WeightFormat* FormatForIntegers(absl::Span<const ColumnBlock> blocks);

// Like PackMatrix, for blocks of f32, bf16 or f16, or of integers whose groups are whole ones of
// the format.
void PackWeights(const WeightFormat& format, int64_t depth, absl::Span<const ColumnBlock> blocks,
                 std::byte* packed, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_FORMATS_H_
