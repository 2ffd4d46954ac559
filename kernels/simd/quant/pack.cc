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

void Gather(absl::Span<const ColumnBlock> blocks, int64_t k, int64_t rows, int64_t first,
            int64_t width, float* out) {
  // Of the block, relative to the panel.
  int64_t start = -first;
  for (const ColumnBlock& block : blocks) {
    auto* read = block.dtype == DType::kFloat32   ? ReadColumn<float>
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
    std::vector<float> group(kGroupRows * format.width);
    for (int64_t k = 0; k < depth; k += kGroupRows) {
      const int64_t rows = std::min(kGroupRows, depth - k);
      std::fill(group.begin() + rows * format.width, group.end(), 0);
      Gather(blocks, k, rows, first, format.width, group.data());
      format.pack(group.data(), packed + format.OffsetOf(depth, k, first));
    }
  });
}

}  // namespace isotrace::kernels
