// Gathers each group of a matrix as dense f32, for its format to pack.
#include <algorithm>
#include <vector>

#include "hwy/base.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/quant/formats.h"

namespace isotrace::kernels {
namespace {

template <typename T>
void ReadColumn(const ColumnBlock& block, int64_t k, int64_t column, int64_t rows, float* out,
                int64_t out_row) {
  const T* data = static_cast<const T*>(block.data) + k * block.row + column * block.column;
  for (int64_t i = 0; i < rows; ++i)
    out[i * out_row] = hwy::ConvertScalarTo<float>(data[i * block.row]);
}

float FactorAt(const ColumnBlock::Factors& factors, int64_t group, int64_t column) {
  if (factors.data == nullptr) return 0;
  const int64_t at = group * factors.row + column * factors.column;
  return factors.dtype == DType::kFloat32
             ? static_cast<const float*>(factors.data)[at]
             : hwy::F32FromBF16(static_cast<const hwy::bfloat16_t*>(factors.data)[at]);
}

// As signed integers, with their scale and zero point in the two rows after the group.
template <int kBits>
void ReadIntegers(const ColumnBlock& block, int64_t k, int64_t column, int64_t rows, float* out,
                  int64_t out_row) {
  constexpr int kOffset = 1 << (kBits - 1), kPerByte = 8 / kBits;
  const bool is_signed = block.dtype == DType::kInt8;
  const int flip = is_signed ? kOffset : 0;
  const int64_t stride = block.row;
  const uint8_t* data =
      static_cast<const uint8_t*>(block.data) + k / kPerByte * stride + column * block.column;
  for (int64_t i = 0; i < rows; i += kPerByte, data += stride) {
    for (int part = 0; part < kPerByte; ++part) {
      const int field = (*data >> (part * kBits)) & (2 * kOffset - 1);
      out[(i + part) * out_row] = static_cast<float>((field ^ flip) - kOffset);
    }
  }
  const int64_t group = k / block.group_rows;
  out[kGroupRows * out_row] = FactorAt(block.scale, group, column);
  out[(kGroupRows + 1) * out_row] =
      FactorAt(block.zero_point, group, column) - (is_signed ? 0 : kOffset);
}

void Gather(absl::Span<const ColumnBlock> blocks, int64_t k, int64_t rows, int64_t first,
            int64_t width, float* out) {
  // Of the block, relative to the panel.
  int64_t start = -first;
  for (const ColumnBlock& block : blocks) {
    auto* read = block.bits == 8                  ? ReadIntegers<8>
                 : block.bits == 4                ? ReadIntegers<4>
                 : block.dtype == DType::kFloat32 ? ReadColumn<float>
                 : block.dtype == DType::kFloat16 ? ReadColumn<hwy::float16_t>
                                                  : ReadColumn<hwy::bfloat16_t>;
    const int64_t end = std::min(start + block.columns, width);
    for (int64_t j = std::max<int64_t>(start, 0); j < end; ++j)
      read(block, k, j - start, rows, out + j, width);
    start += block.columns;
  }
}

}  // namespace

void PackWeights(const WeightFormat& format, int64_t depth, absl::Span<const ColumnBlock> blocks,
                 std::byte* packed, const Threads& threads) {
  int64_t columns = 0;
  for (const ColumnBlock& block : blocks) columns += block.columns;
  const int shares = threads.SharesFor(4 * static_cast<double>(format.BytesOf(depth, columns)));
  threads.BalancedFor(shares, CeilDiv(columns, format.width), [&](int64_t panel, int /*share*/) {
    const int64_t first = panel * format.width;
    std::vector<float> group((kGroupRows + 2) * format.width);
    for (int64_t k = 0; k < depth; k += kGroupRows) {
      const int64_t rows = std::min(kGroupRows, depth - k);
      std::fill(group.begin() + rows * format.width, group.end(), 0);
      Gather(blocks, k, rows, first, format.width, group.data());
      format.pack(group.data(), packed + format.OffsetOf(depth, k, first));
    }
  });
}

}  // namespace isotrace::kernels
