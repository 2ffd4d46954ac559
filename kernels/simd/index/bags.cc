#include "isotrace/kernels/simd/index/bags.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/index/bags.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

class BagsKernel final : public Kernel {
 public:
  BagsKernel(const Bags& bags, const Threads& threads)
      : bags_(bags),
        shares_(threads.SharesFor(static_cast<double>(bags.indices + bags.bags) *
                                  (8 + static_cast<double>(bags.width) / 4))) {}

  void Run(const RunContext& context) const override {
    const auto* indices = context.operand<int64_t>(1);
    // Offsets in any order mean what they would if they were sorted.
    auto* starts = reinterpret_cast<int64_t*>(context.scratch);
    int64_t* last = std::copy_n(context.operand<int64_t>(2), bags_.offsets, starts);
    if (!std::is_sorted(starts, last)) std::sort(starts, last);
    if (starts[0] < 0 || last[-1] > bags_.indices)
      Fail("the offsets of embedding_bag must be from 0 to the number of indices");
    *last = bags_.indices;
    std::for_each(indices, indices + starts[0], [&](int64_t index) { Check(index); });
    std::for_each(indices + starts[bags_.bags], indices + bags_.indices,
                  [&](int64_t index) { Check(index); });
    context.threads.ParallelFor(shares_, bags_.bags, [&](int64_t bag, int64_t end, int /*share*/) {
      for (; bag < end; ++bag) RunBag(context, starts[bag], starts[bag + 1], bag);
    });
  }

  std::string name() const override { return TargetInfo{HWY_TARGET}.KernelName("bags"); }
  size_t scratch_bytes() const override { return (bags_.offsets + 1) * sizeof(int64_t); }

 private:
  static constexpr int kVectors = 4;

  void Check(int64_t index) const {
    if (index < 0 || index >= bags_.rows)
      Fail("index ", index, " is out of range for dimension 0 of size ", bags_.rows);
  }

  void RunBag(const RunContext& context, int64_t begin, int64_t end, int64_t bag) const {
    constexpr int64_t kAhead = 16;
    const float *table = context.operand<float>(0), *scales = context.operand<float>(3);
    const auto* indices = context.operand<int64_t>(1);
    const int64_t width = bags_.width;
    float* out = context.operand<float>(bags_.has_scales ? 4 : 3) + bag * width;
    for (int64_t first = 0; first < width; first += kVectors * kLanes) {
      std::array<Vec, kVectors> sums;
      ISOTRACE_UNROLL
      for (Vec& sum : sums) sum = Splat(0);
      const int64_t left = width - first;
      int64_t count = 0;
      for (int64_t i = begin; i < end; ++i) {
        if (HWY_UNLIKELY(static_cast<uint64_t>(indices[i]) >= static_cast<uint64_t>(bags_.rows)))
          Check(indices[i]);
        if (indices[i] == bags_.padding_index) continue;
        const int64_t ahead = std::clamp<int64_t>(indices[std::min(i + kAhead, bags_.indices - 1)],
                                                  0, bags_.rows - 1);
        const float* row = table + indices[i] * width + first;
        const Vec scale = Splat(bags_.has_scales ? scales[i] : 1);
        ISOTRACE_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          if (j * kLanes >= left) break;
          __builtin_prefetch(table + ahead * width + first + j * kLanes);
          sums[j] = hn::MulAdd(LoadUpTo(row + j * kLanes, left - j * kLanes), scale, sums[j]);
        }
        ++count;
      }
      ISOTRACE_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        if (j * kLanes >= left) break;
        if (bags_.takes_mean && count > 1)
          sums[j] = hn::Div(sums[j], Splat(static_cast<float>(count)));
        StoreUpTo(sums[j], out + first + j * kLanes, left - j * kLanes);
      }
    }
  }

  Bags bags_;
  int shares_;
};

}  // namespace

KernelPtr BagsOfTarget(const Bags& bags, const Threads& threads) {
  return std::make_unique<BagsKernel>(bags, threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(BagsOfTarget);

KernelPtr PrepareBags(const Bags& bags, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(BagsOfTarget)(bags, threads);
}

}  // namespace isotrace::kernels
#endif
