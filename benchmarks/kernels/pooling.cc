// Times our pooling against oneDNN's, without the pass over the input that
// oneDNN's maximum also needs, to look for NaN. OMP_NUM_THREADS sets the threads.
#include "isotrace/kernels/simd/conv/pooling.h"

#include <array>
#include <vector>

#include "absl/strings/str_format.h"
#include "isotrace/benchmarks/kernels/race.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/kernels/simd/conv/unpooling.h"

namespace isotrace::kernels {
namespace {

void Compare(Pooling pooling, int64_t batch, int64_t channels, int64_t side, int64_t kernel) {
  const Window window{{batch, channels, side, side},
                      {batch, channels, side / kernel, side / kernel},
                      {kernel, kernel},
                      {kernel, kernel},
                      {0, 0},
                      {1, 1}};
  // Each is large enough for any operand.
  std::vector arrays(3, hwy::AlignedVector<float>(Product(window.input), 1));
  const std::array<void*, 3> operands = {arrays[0].data(), arrays[1].data(), arrays[2].data()};
  const RaceResult result =
      Race({(pooling < Pooling::kMaxBackward ? PreparePooling : PrepareUnpooling)(pooling, window,
                                                                                  kThreads),
            PrepareOneDnnPooling(pooling, window, kThreads)},
           4, [&] { return operands.data(); });
  constexpr std::array kNames = {"max", "average", "max backward", "average backward"};
  absl::PrintF("%-16s %5d %8d %4d %6d %9.1f %6.2f\n", kNames[static_cast<size_t>(pooling)], batch,
               channels, side, kernel, result.seconds[0] * 1e6, result.ratio);
}

void CompareAll() {
  absl::PrintF("pooling          batch channels side window  ours, us  ratio\n");
  for (const Pooling pooling :
       {Pooling::kMax, Pooling::kAverage, Pooling::kMaxBackward, Pooling::kAverageBackward}) {
    for (const auto& [batch, channels, side, kernel] : {std::array{1, 64, 112, 2},
                                                        {32, 32, 32, 2},
                                                        {64, 6, 24, 2},
                                                        {4, 256, 24, 3},
                                                        {8, 64, 32, 4}}) {
      Compare(pooling, batch, channels, side, kernel);
    }
  }
}

}  // namespace
}  // namespace isotrace::kernels

int main() { isotrace::kernels::CompareAll(); }
