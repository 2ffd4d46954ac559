// Each of our convolutions, and oneDNN's, whichever of them the runtime would choose.
#include <cmath>

#include "gmock/gmock.h"
#include "isotrace/kernels/simd/conv/depthwise.h"
#include "isotrace/kernels/simd/conv/winograd.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/tests/kernels/fast/finishing.h"
#include "isotrace/tests/support/onednn.h"

#if ISOTRACE_HAS_ONEDNN
#include "isotrace/kernels/onednn/windowed.h"
#endif

namespace isotrace::kernels {
namespace {

// `extra` is padding at the end beyond that at the start.
Convolution Sized(Window window, int64_t outputs, int64_t groups, int64_t extra) {
  window.output = {window.input[0], outputs};
  for (size_t i = 0; i < window.kernel.size(); ++i) {
    const int64_t span = (window.kernel[i] - 1) * window.dilation[i] + 1;
    window.input[i + 2] = std::max(window.input[i + 2], span);
    window.output.push_back(
        (window.input[i + 2] + 2 * window.padding[i] + extra - span) / window.stride[i] + 1);
  }
  return {window, groups};
}

struct Problem {
  Problem(const Convolution& convolution, std::mt19937& random)
      : convolution(convolution),
        depth(convolution.inputs() / convolution.groups),
        finishing(Product(convolution.window.output), convolution.outputs(), random),
        image(RandomFloats(Product(convolution.window.input), random)),
        weights(RandomFloats(convolution.outputs() * depth * convolution.taps(), random)) {}

  double Exact(int64_t index) const {
    const Window& window = convolution.window;
    const int64_t channel = index % convolution.outputs();
    const int64_t first = convolution.groups == 1 ? 0 : channel;
    const int64_t taps = convolution.taps();
    double sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t pixel = index / convolution.outputs(), rest = tap, at = 0;
      int64_t stride = convolution.inputs();
      bool inside = true;
      for (size_t i = 0; i < window.kernel.size(); ++i) {
        const Axis axis = Axis::FromEnd(window, i);
        const int64_t position = axis.At(pixel % axis.output, rest % axis.kernel);
        inside &= axis.Holds(position);
        at += position * stride;
        stride *= axis.input;
        pixel /= axis.output;
        rest /= axis.kernel;
      }
      if (!inside) continue;
      const float* x = &image[pixel * stride + at + first];
      const float* w = &weights[channel * depth * taps + tap];
      for (int64_t i = 0; i < depth; ++i) sum += static_cast<double>(x[i]) * w[i * taps];
    }
    return finishing.Exact(sum, index);
  }

  // The error is in units of the typical size of a sum.
  void Check(const Kernel& kernel, std::vector<float> filter, float error = 2e-6F) {
    SCOPED_TRACE(kernel.name());
    const std::vector<float> out = finishing.Run(kernel, image.data(), filter.data());
    const float tolerance = error * std::sqrt(static_cast<float>(depth * convolution.taps()) + 1);
    const int64_t stride = out.size() > 2'000 ? 53 : 1;
    for (int64_t i = std::ssize(out) - 1; i >= 0; i -= stride) {
      ASSERT_THAT(out[i], testing::NanSensitiveFloatNear(Exact(i), tolerance)) << "element " << i;
    }
  }

  std::vector<float> Packed() const {
    std::vector<float> packed(PackedMatrix::Of(convolution).floats(), NAN);
    PackFilter(convolution, weights.data(), packed.data(), Threads(2));
    return packed;
  }

  Convolution convolution;
  int64_t depth;
  Finishing finishing;
  std::vector<float> image, weights;
};

class ConvolutionTest : public testing::Test {
 protected:
  int64_t Pick(const std::vector<int64_t>& values) { return values[random_() % values.size()]; }
  Extents Each(size_t rank, const std::vector<int64_t>& values) {
    Extents picked(rank);
    for (int64_t& value : picked) value = Pick(values);
    return picked;
  }
  Extents Image(int64_t channels, Extents sizes) {
    sizes.insert(sizes.begin(), {Pick({1, 1, 2}), channels});
    return sizes;
  }

  void Trials(int count, const std::function<void(int)>& body) {
    ForEachTarget([&] {
      for (int trial = 0; trial < count; ++trial) {
        SCOPED_TRACE(trial);
        threads_ = Threads(1 + trial % 3);
        body(trial);
      }
    });
  }

  std::mt19937 random_{1};
  Threads threads_{2};
};

TEST_F(ConvolutionTest, DirectAndOneDnnAgreeWithDoublePrecision) {
  int on_onednn = 0;
  Trials(60, [&](int trial) {
    const size_t rank = Pick({1, 2, 2, 3});
    const int64_t extra = Pick({0, 0, 1});
    Problem p(Sized({Image(Pick({1, 3, 20, rank == 3 ? 5 : 150}), Each(rank, {1, 6, 13})),
                     {},
                     Each(rank, {1, trial % 5 == 0 ? 1 : 3, 2}),
                     Each(rank, {1, 1, 2}),
                     Each(rank, {0, 0, 1, 3}),
                     Each(rank, {1, 1, 2})},
                    Pick({1, 24, 64, 90}), 1, extra),
              random_);
    const Epilogue& epilogue = p.finishing.epilogue;
    p.Check(*PrepareDirectConvolution(p.convolution, epilogue, threads_), p.Packed());
#if ISOTRACE_HAS_ONEDNN
    if (extra != 0 || !epilogue.activation.suits_onednn()) return;
    const KernelPtr theirs = PrepareConvolution(p.convolution, epilogue, nullptr, threads_);
    if (theirs == nullptr) return;
    p.Check(*theirs, p.weights);
    ++on_onednn;
#endif
  });
  EXPECT_EQ(on_onednn > 10, kHasOneDnn);
}

TEST_F(ConvolutionTest, DepthwiseAgreesWithDoublePrecision) {
  Trials(60, [&](int /*trial*/) {
    const size_t rank = Pick({1, 2, 2});
    const int64_t channels = Pick({16, 23, 72});
    Problem p(Sized({Image(channels, Each(rank, {2, 7, 30})),
                     {},
                     Each(rank, {3, 3, 5, 7, 2}),
                     Each(rank, {1, 1, 2}),
                     Each(rank, {0, 1, 4}),
                     Each(rank, {1, 1, 1, 3})},
                    channels, channels, Pick({0, 1})),
              random_);
    ASSERT_TRUE(SuitsDepthwise(p.convolution));
    const int64_t taps = p.convolution.taps();
    std::vector<float> by_tap(p.weights.size());
    for (size_t i = 0; i < by_tap.size(); ++i)
      by_tap[i % taps * channels + i / taps] = p.weights[i];
    p.image[random_() % p.image.size()] = NAN;
    p.Check(*PrepareDepthwise(p.convolution, p.finishing.epilogue, threads_), by_tap);
  });
}

TEST_F(ConvolutionTest, WinogradAgreesAndKeepsANanToItsOwnPixels) {
  Trials(24, [&](int trial) {
    Problem p(Sized({Image(Pick({32, 48, 80}), Each(2, {3, 9, 30})),
                     {},
                     {3, 3},
                     {1, 1},
                     Each(2, {0, 1, 2}),
                     {1, 1}},
                    Pick({32, 48, 144}), 1, Pick({0, 1})),
              random_);
    if (trial % 4 == 0) p.image[random_() % p.image.size()] = NAN;
    // Its transforms magnify rounding errors several times.
    p.Check(*PrepareWinograd(p.convolution, p.finishing.epilogue, threads_), p.Packed(), 1e-5F);
  });
}

#if ISOTRACE_HAS_ONEDNN
TEST_F(ConvolutionTest, OneDnnIsNotGivenAStrideThatWouldTakeGigabytesOfScratch) {
  const auto strided = [&](int64_t stride) {
    return PrepareConvolutionBackwardInput(
        Sized({{1, 19, 5}, {}, {3}, {stride}, {1}, {1}}, 4, 1, 0), threads_);
  };
  EXPECT_NE(strided(32), nullptr);
  EXPECT_EQ(strided(5000), nullptr);
}
#endif

}  // namespace
}  // namespace isotrace::kernels
