// Binary searches with no branches, several at once so that their loads overlap.
#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <string>

#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/axis/axis.h"

namespace isotrace::kernels {
namespace {

template <typename T, bool kRight>
class SearchKernel final : public Kernel {
 public:
  SearchKernel(const Search& search, const Threads& threads)
      : search_(search),
        first_step_(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(search.length)))),
        shares_(threads.SharesFor(3.0 * std::bit_width(static_cast<uint64_t>(search.length)) *
                                  static_cast<double>(search.rows * search.values))) {}

  void Run(const RunContext& context) const override {
    const int64_t values = search_.values;
    context.threads.ParallelFor(shares_, search_.rows * values, [&](int64_t i, int64_t end, int) {
      while (i < end) {
        const T* row = context.operand<T>(0) + i / values * search_.length;
        const int64_t last = std::min(end, (i / values + 1) * values);
        for (; i + kBatch <= last; i += kBatch) Find<kBatch>(row, context, i);
        for (; i < last; ++i) Find<1>(row, context, i);
      }
    });
  }

  std::string name() const override { return "simd:search"; }

 private:
  static constexpr int64_t kBatch = 8;

  // It probes where the op's definition does, and so agrees with it on a row with NaN.
  template <int64_t kCount>
  void Find(const T* row, const RunContext& context, int64_t first) const {
    const T* values = context.operand<T>(1) + first;
    const int64_t length = search_.length;
    std::array<int64_t, kCount> counts = {};
    for (int64_t step = first_step_; step > 0; step /= 2) {
#pragma GCC unroll 8
      for (int64_t j = 0; j < kCount; ++j) {
        const int64_t next = counts[j] + step;
        const T element = row[std::min(next, length) - 1];
        const bool stops = kRight ? element > values[j] : element >= values[j];
        counts[j] += step & -static_cast<int64_t>(!stops & (next <= length));
      }
    }
    std::ranges::copy(counts, context.operand<int64_t>(2) + first);
  }

  Search search_;
  int64_t first_step_;
  int shares_;
};

}  // namespace

KernelPtr PrepareSearch(DType dtype, const Search& search, const Threads& threads) {
  return ForWideType(dtype, [&]<typename T>(T) -> KernelPtr {
    if (search.right) return std::make_unique<SearchKernel<T, true>>(search, threads);
    return std::make_unique<SearchKernel<T, false>>(search, threads);
  });
}

}  // namespace isotrace::kernels
