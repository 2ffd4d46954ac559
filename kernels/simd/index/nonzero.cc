#include "isotrace/kernels/simd/index/nonzero.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <string>

#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/run_context.h"

namespace isotrace::kernels {
namespace {

// Each share counts its own range first, and so learns where the next one's coordinates begin.
class NonzeroKernel final : public Kernel {
 public:
  NonzeroKernel(const Extents& sizes, int64_t count, const Threads& threads)
      : sizes_(sizes),
        count_(count),
        shares_(
            threads.SharesFor(static_cast<double>(Product(sizes) + count * std::ssize(sizes)))) {}

  void Run(const RunContext& context) const override {
    const auto* flags = context.operand<const uint8_t>(0);
    auto* out = context.operand<int64_t>(1);
    auto* starts = reinterpret_cast<int64_t*>(context.scratch);
    const int64_t size = Product(sizes_), rank = std::ssize(sizes_);
    context.threads.ParallelFor(shares_, size, [&](int64_t begin, int64_t end, int share) {
      starts[share] = CountTrue(flags, begin, end);
    });
    const int64_t found = std::reduce(starts, starts + shares_);
    std::exclusive_scan(starts, starts + shares_, starts, int64_t{0});
    context.threads.ParallelFor(shares_, size, [&](int64_t begin, int64_t end, int share) {
      Write(flags, begin, end, starts[share], out);
    });
    std::fill(out + std::min(found, count_) * rank, out + count_ * rank, -1);
  }

  std::string name() const override { return "simd:nonzero"; }
  size_t scratch_bytes() const override { return shares_ * sizeof(int64_t); }

 private:
  // So few that a byte can count them.
  static constexpr int64_t kChunk = 240;

  static int64_t CountTrue(const uint8_t* flags, int64_t begin, int64_t end) {
    int64_t total = 0;
    for (; begin < end; begin += kChunk) {
      const int64_t last = std::min(end, begin + kChunk);
      uint8_t count = 0;
#pragma omp simd reduction(+ : count)
      for (int64_t i = begin; i < last; ++i) count += flags[i] != 0 ? 1 : 0;
      total += count;
    }
    return total;
  }

  void Write(const uint8_t* flags, int64_t begin, int64_t end, int64_t next, int64_t* out) const {
    const int64_t rank = std::ssize(sizes_);
    Extents at(rank);
    for (int64_t dim = rank, rest = begin; dim-- > 0; rest /= sizes_[dim])
      at[dim] = rest % sizes_[dim];
    std::array<uint8_t, kChunk> offsets;
    while (begin < end && next < count_) {
      const int64_t length = std::min({kChunk, end - begin, sizes_.back() - at.back()});
      int64_t found = 0;
      for (int64_t i = 0; i < length; ++i) {
        offsets[found] = static_cast<uint8_t>(i);
        found += flags[begin + i] != 0 ? 1 : 0;
      }
      found = std::min(found, count_ - next);
      for (int64_t dim = 0; dim < rank; ++dim) {
        const int64_t first = at[dim], mask = dim + 1 == rank ? -1 : 0;
        int64_t* column = out + next * rank + dim;
        for (int64_t i = 0; i < found; ++i) column[i * rank] = first + (offsets[i] & mask);
      }
      next += found;
      begin += length;
      at.back() += length;
      for (int64_t dim = rank - 1; dim > 0 && at[dim] == sizes_[dim]; ++at[--dim]) at[dim] = 0;
    }
  }

  Extents sizes_;
  int64_t count_;
  int shares_;
};

}  // namespace

KernelPtr PrepareNonzero(const Extents& sizes, int64_t count, const Threads& threads) {
  return std::make_unique<NonzeroKernel>(sizes, count, threads);
}

}  // namespace isotrace::kernels
