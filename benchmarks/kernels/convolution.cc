// Times our convolutions with constant weights against oneDNN's, and Winograd's method against the
// direct one, which is what the runtime's choice rests on. OMP_NUM_THREADS sets the threads.
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "isotrace/benchmarks/kernels/race.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/kernels/simd/conv/depthwise.h"
#include "isotrace/kernels/simd/conv/winograd.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/packed.h"

namespace isotrace::kernels {
namespace {

struct Case {
  int64_t side;
  int64_t inputs;
  int64_t outputs;  // 0 for a depthwise one.
  int64_t kernel;
  int64_t stride = 1;
  int64_t batch = 1;
};

void Compare(const Case& c) {
  const int64_t outputs = c.outputs == 0 ? c.inputs : c.outputs;
  const int64_t padding = c.kernel == c.stride ? 0 : c.kernel / 2;
  const int64_t side = (c.side + 2 * padding - c.kernel) / c.stride + 1;
  const Convolution convolution{{{c.batch, c.inputs, c.side, c.side},
                                 {c.batch, outputs, side, side},
                                 {c.kernel, c.kernel},
                                 {c.stride, c.stride},
                                 {padding, padding},
                                 {1, 1}},
                                c.outputs == 0 ? c.inputs : 1};
  // No activation, since the relu that keeps NaN would slow oneDNN down.
  const Epilogue epilogue{.bias = true};
  hwy::AlignedVector<float> image(Product(convolution.window.input), 0.5F);
  hwy::AlignedVector<float> weights(PackedMatrix::Of(convolution).floats(), 0.25F);
  hwy::AlignedVector<float> bias(outputs);
  hwy::AlignedVector<float> out(Product(convolution.window.output));
  const std::array<void*, 4> operands = {image.data(), weights.data(), bias.data(), out.data()};
  const auto constant = MakeConstantWeights(weights.data());
  const auto race = [&](KernelPtr ours, KernelPtr other) {
    const std::string names = ours->name() + " / " + other->name();
    const auto [seconds, ratio] =
        Race({std::move(ours), std::move(other)}, 4, [&] { return operands.data(); });
    const int64_t depth = convolution.taps() * c.inputs / convolution.groups;
    const auto flops = static_cast<double>(2 * Product(convolution.window.output) * depth);
    absl::PrintF("%5d %4d %5d %5d %6d %6d %9.1f %8.1f %6.2f  %s\n", c.batch, c.side, c.inputs,
                 outputs, c.kernel, c.stride, seconds[0] * 1e6, flops / seconds[0] / 1e9, ratio,
                 names);
  };
  race((c.outputs == 0 ? PrepareDepthwise : PrepareDirectConvolution)(convolution, epilogue,
                                                                      kThreads),
       PrepareConvolution(convolution, epilogue, constant.get(), kThreads));
  if (!SuitsWinograd(convolution, kThreads)) return;
  race(PrepareWinograd(convolution, epilogue, kThreads),
       PrepareDirectConvolution(convolution, epilogue, kThreads));
}

void CompareAll() {
  absl::PrintF("batch side    in   out window stride  ours, us  GFLOP/s  ratio\n");
  for (const Case& c : std::vector<Case>{
           {224, 3, 32, 3, 2}, {224, 3, 64, 7, 2},    {224, 3, 768, 16, 16}, {112, 16, 96, 1},
           {56, 144, 24, 1},   {56, 64, 256, 1},      {28, 512, 128, 1},     {14, 256, 1024, 1},
           {7, 2048, 512, 1},  {28, 512, 1024, 1, 2}, {56, 128, 128, 3, 2},  {35, 48, 64, 5},
           {64, 16, 16, 3},    {80, 32, 32, 3},       {56, 64, 64, 3},       {28, 128, 128, 3},
           {56, 128, 32, 3},   {14, 256, 256, 3},     {7, 512, 512, 3},      {7, 512, 512, 3, 1, 8},
           {112, 32, 0, 3},    {112, 96, 0, 3, 2},    {56, 144, 0, 3},       {14, 576, 0, 3},
           {30, 240, 0, 5},    {30, 240, 0, 5, 2},    {56, 96, 0, 7}}) {
    Compare(c);
  }
}

}  // namespace
}  // namespace isotrace::kernels

int main() { isotrace::kernels::CompareAll(); }
