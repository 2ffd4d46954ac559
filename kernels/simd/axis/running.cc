// Each element waits for the one before it, so speed comes from advancing several lines together.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <type_traits>

#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/axis/axis.h"

namespace isotrace::kernels {
namespace {

// One line's state. Totals are kept in 64 bits, and integers wrap around.
template <Running kRunning, typename T>
struct State {
  static constexpr bool kIsExtremum = kRunning >= Running::kMaximum;
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

  // The operands, with the terms of a recurrence or the positions of an extremum.
  struct Arrays {
    explicit Arrays(const RunContext& context)
        : in(context.operand<T>(0)),
          terms(kRunning == Running::kRecurrence ? context.operand<T>(1) : in),
          out(context.operand<T>(kRunning == Running::kRecurrence ? 2 : 1)),
          positions(kIsExtremum ? context.operand<int64_t>(2) : nullptr) {}

    const T *in, *terms;
    T* out;
    int64_t* positions;
  };

  void Start(const Arrays& arrays, int64_t at) {
    arrays.out[at] = static_cast<T>(value = arrays.terms[at]);
    if constexpr (kIsExtremum) arrays.positions[at] = position = 0;
  }

  void Step(const Arrays& arrays, int64_t at, int64_t index) {
    const T x = arrays.in[at];
    if constexpr (kIsExtremum) {
      // NOLINTNEXTLINE(misc-redundant-expression): it finds NaN.
      const bool wins = (kRunning == Running::kMaximum ? x >= value : x <= value) | (x != x);
      value = wins ? x : value;
      arrays.positions[at] = position = wins ? index : position;
    } else {
      if constexpr (kRunning != Running::kSum) value *= static_cast<Total>(x);
      if constexpr (kRunning != Running::kProduct) value += static_cast<Total>(arrays.terms[at]);
    }
    arrays.out[at] = static_cast<T>(value);
  }

  struct Nothing {};
  std::conditional_t<kIsExtremum, T, Total> value;
  [[no_unique_address]] std::conditional_t<kIsExtremum, int64_t, Nothing> position;
};

template <Running kRunning, typename T>
class RunningKernel final : public Kernel {
 public:
  RunningKernel(const Lines& lines, const Threads& threads)
      : lines_(lines),
        shares_(threads.SharesFor(1.5 * static_cast<double>(lines.count() * lines.size))) {}

  void Run(const RunContext& context) const override {
    const Arrays arrays(context);
    context.threads.ParallelFor(shares_, lines_.count(), [&](int64_t line, int64_t end, int) {
      while (line < end) {
        const int64_t beside = std::min({lines_.inner - line % lines_.inner, end - line, kWide});
        if (lines_.inner >= kFew) {
          RunNeighbours(arrays, lines_.StartOf(line, lines_.size), beside);
          line += beside;
        } else if (line + kFew <= end) {
          RunApart<kFew>(arrays, line);
          line += kFew;
        } else {
          RunApart<1>(arrays, line++);
        }
      }
    });
  }

  std::string name() const override { return "simd:running"; }

 private:
  using Line = State<kRunning, T>;
  using Arrays = typename Line::Arrays;

  static constexpr int64_t kFew = 4, kWide = 1024;

  // Lines whose elements lie side by side are the lanes of vectors.
  void RunNeighbours(const Arrays arrays, int64_t at, int64_t count) const {
    std::array<Line, kWide> states;
    for (int64_t j = 0; j < count; ++j) states[j].Start(arrays, at + j);
    for (int64_t i = 1; i < lines_.size; ++i) {
      at += lines_.inner;
#pragma omp simd
      for (int64_t j = 0; j < count; ++j) states[j].Step(arrays, at + j, i);
    }
  }

  template <int64_t kCount>
  void RunApart(const Arrays arrays, int64_t line) const {
    const auto [outer, size, inner] = lines_;
    std::array<Line, kCount> states;
    std::array<int64_t, kCount> starts;
#pragma GCC unroll 4
    for (int64_t j = 0; j < kCount; ++j)
      states[j].Start(arrays, starts[j] = lines_.StartOf(line + j, size));
    for (int64_t i = 1; i < size; ++i) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < kCount; ++j) states[j].Step(arrays, starts[j] + i * inner, i);
    }
  }

  Lines lines_;
  int shares_;
};

template <Running kRunning>
KernelPtr Prepare(DType dtype, const Lines& lines, const Threads& threads) {
  return ForWideType(dtype, [&]<typename T>(T) -> KernelPtr {
    return std::make_unique<RunningKernel<kRunning, T>>(lines, threads);
  });
}

}  // namespace

KernelPtr PrepareRunning(Running running, DType dtype, const Lines& lines, const Threads& threads) {
  using enum Running;
  static constexpr std::array kPrepare = {Prepare<kSum>, Prepare<kProduct>, Prepare<kRecurrence>,
                                          Prepare<kMaximum>, Prepare<kMinimum>};
  return kPrepare[static_cast<size_t>(running)](dtype, lines, threads);
}

}  // namespace isotrace::kernels
