#include "isotrace/kernels/simd/gemm/packed.h"

#include <cstring>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/simd/gemm/repack.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// Calls `body` with the first column of each panel, in parallel.
void ForEachPanel(const PackedMatrix& format, const Threads& threads,
                  absl::FunctionRef<void(int64_t)> body) {
  threads.ParallelFor(threads.SharesFor(static_cast<double>(format.floats())),
                      CeilDiv(format.padded_columns, format.width),
                      [&](int64_t begin, int64_t end, int /*share*/) {
                        for (int64_t panel = begin; panel < end; ++panel)
                          body(panel * format.width);
                      });
}

}  // namespace

PackedMatrix PackedMatrix::Of(int64_t depth, int64_t columns) {
  const PanelRoutines routines = ChoosePanelRoutines();
  return {depth, RoundUp(columns, routines.target.lanes), routines.width};
}

void PackMatrix(int64_t depth, absl::Span<const ColumnBlock> blocks, float* packed,
                const Threads& threads) {
  const RepackRoutines routines = ChooseRepackRoutines();
  int64_t columns = 0;
  for (const ColumnBlock& block : blocks) columns += block.columns;
  const PackedMatrix format = PackedMatrix::Of(depth, columns);
  ForEachPanel(format, threads, [&](int64_t first) {
    const int64_t row = format.RowOf(first);
    float* panel = packed + format.OffsetOf(0, first);
    int64_t start = 0;
    for (const ColumnBlock& block : blocks) {
      const StridedMatrix matrix{static_cast<const float*>(block.data), block.row, block.column};
      const int64_t from = std::max(first, start);
      const int64_t to = std::min(first + row, start + block.columns);
      const StridedMatrix part = matrix.At(0, from - start);
      start += block.columns;
      if (from >= to) continue;
      // A block that starts inside a vector goes by elements, up to the next whole one.
      const int64_t aligned = RoundUp(from, routines.target.lanes);
      for (int64_t j = from; j < std::min(aligned, to); ++j) {
        for (int64_t k = 0; k < depth; ++k) panel[k * row + j - first] = *part.At(k, j - from).data;
      }
      if (aligned >= to) continue;
      routines.pack(part.At(0, aligned - from), depth, to - aligned, panel + aligned - first, row);
    }
  });
}

void PackFilter(const Convolution& convolution, const float* weights, float* packed,
                const Threads& threads) {
  // Channels transposed at once, which bounds the buffer.
  constexpr int64_t kChannels = 16;
  const RepackRoutines routines = ChooseRepackRoutines();
  const PackedMatrix format = PackedMatrix::Of(convolution);
  const int64_t taps = convolution.taps();
  const int64_t inputs = convolution.inputs();
  const StridedMatrix matrix{weights, 1, format.depth};
  if (taps == 1)
    return PackMatrix(inputs, {{weights, 1, inputs, convolution.outputs()}}, packed, threads);
  ForEachPanel(format, threads, [&](int64_t first) {
    const int64_t row = format.RowOf(first);
    std::vector<float> rows(std::min(kChannels, inputs) * taps * row);
    for (int64_t channel = 0; channel < inputs; channel += kChannels) {
      const int64_t count = std::min(kChannels, inputs - channel) * taps;
      routines.pack(matrix.At(channel * taps, first), count,
                    std::min(row, convolution.outputs() - first), rows.data(), row);
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(packed + format.OffsetOf(i % taps * inputs + channel + i / taps, first),
                    &rows[i * row], row * sizeof(float));
      }
    }
  });
}

}  // namespace isotrace::kernels
