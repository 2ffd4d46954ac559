// Convolution, pooling, padding, resampling and Fourier transforms.
#include <functional>

#include "isotrace/tests/tracer/nn/checks.h"
#include "isotrace/tracer/ops/fourier.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using Layer = std::function<Tensor(const Tensor&)>;

// A tensor for the gradient of `layer(x)`, and the gradient of `x` that follows from it.
std::pair<Tensor, Tensor> Pull(const Layer& layer, const Tensor& x) {
  const Tensor grad = Sample(layer(x).shape(), 9);
  return {grad, Grad([&](const Tensor& input) { return sum(layer(input) * grad); })(x)};
}

TEST(Convolution, TransposedAndSame) {
  const Tensor x = Wave({2, 3}), weight = Wave({2, 1, 2});
  EXPECT_TRUE(Matches(conv_transpose1d(x, weight, Floats({1, 2}), 2, 1, 1, 2),
                      Floats({1.15387, 0.252152, 0.45583, 0.98125, 0.986356, 1.68264, 2.20806,
                              2.07387, 2.8402, 2.29832},
                             {2, 5})));
  EXPECT_TRUE(Matches(
      conv_transpose1d(x, weight, {}, 1, 0, 2, 1, 3),
      Floats({-0.68235, -0.539788, 0.821447, -0.16349, -0.470296, 0.284679, 0, 0}, {1, 8})));
  EXPECT_TRUE(
      Matches(convolution_mode(x, weight, {}, 1, "same", 3, 2),
              Floats({-0.013644, 0.211462, -0.747848, 0.298323, -0.893812, 0.20806}, {2, 3})));
  EXPECT_FAILS(conv_transpose1d(x, weight, {}, 2, 0, 2), "output_padding must be less");
  EXPECT_FAILS(conv_transpose1d(x, weight, {}, 1, 2), "leaves a result of size 0");
  EXPECT_FAILS(convolution_mode(x, weight, {}, 2, "same", 1, 2), "a stride of 1");
  EXPECT_FAILS(conv1d(x, weight, {}, {1, 1}), "stride needs 1 values");
}

TEST(Convolution, KeepsLargeIntegersExact) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  EXPECT_EQ(conv1d(Ints({kLarge, 2}, {1, 2}), Ints({3, -1}, {1, 1, 2})).item<int64_t>(),
            3 * kLarge - 2);
}

TEST(Convolution, RoundsHalfPrecisionOnceAsLinearDoes) {
  const auto half = [](const Tensor& x) { return to(x, DType::kBFloat16); };
  // The sum of products, 257, has too many bits.
  const Tensor x = half(Floats({256, 1}, {1, 2})), weight = half(ones({1, 2})),
               bias = half(Floats({-256}));
  EXPECT_EQ(conv1d(x, unsqueeze(weight, 0), bias).item<float>(), 1);
  EXPECT_EQ(linear(x, weight, bias).item<float>(), 1);
}

TEST(Convolution, BackwardIsTheDerivative) {
  const Tensor x = Sample({2, 4, 5, 4}), weight = Sample({4, 2, 2, 3}, 1), bias = Sample({4}, 2);
  for (const bool transposed : {false, true}) {
    const auto run = [&](const Tensor& in, const Tensor& w, const Tensor& b) {
      return convolution(in, w, b, {1, 2}, {1, 0}, {3, 1}, transposed, {2, 1}, 2);
    };
    const auto [grad, of_x] = Pull([&](const Tensor& t) { return run(t, weight, bias); }, x);
    const LayerGradients given =
        convolution_backward(grad, x, weight, {1, 2}, {1, 0}, {3, 1}, transposed, {2, 1}, 2);
    EXPECT_TRUE(
        MatchAll({given.input, given.weight, given.bias},
                 {of_x, Pull([&](const Tensor& t) { return run(x, t, bias); }, weight).second,
                  Pull([&](const Tensor& t) { return run(x, weight, t); }, bias).second}));
  }
}

TEST(Pooling, Maxima) {
  const Tensor x = Wave({1, 4, 5});
  const auto both = [](const std::pair<Tensor, Tensor>& p) {
    return std::vector{p.first, p.second};
  };
  EXPECT_TRUE(
      MatchAll(both(max_pool2d_with_indices(x, 3, 2, {1, 0}, 1, true)),
               {Floats({0.912945, 0.995351, 0.998591, 0.894395, 0.998591, 0.894395}, {1, 3, 2}),
                Ints({0, 4, 15, 19, 15, 19}, {1, 3, 2})}));
  EXPECT_TRUE(MatchAll(both(max_pool2d_with_indices(x, 2, 3, 1, 2)),
                       {Floats({-0.937691, 0.46539, 0.841951, 0.426575}, {1, 2, 2}),
                        Ints({6, 7, 11, 12}, {1, 2, 2})}));
  EXPECT_TRUE(
      MatchAll(both(adaptive_max_pool2d(x, {3, 2})),
               {Floats({0.912945, 0.995351, 0.841951, 0.817767, 0.998591, 0.894395}, {1, 3, 2}),
                Ints({0, 4, 11, 8, 15, 19}, {1, 3, 2})}));
  // The first of equals wins, or the last NaN, and never the padding.
  const Tensor odd = Floats({-kInf, 7, 7, kNan, kNan, -kInf}, {1, 1, 6});
  EXPECT_TRUE(
      MatchAll(both(max_pool2d_with_indices(odd, {1, 2}, {}, {0, 1})),
               {Floats({-kInf, 7, kNan, -kInf}, {1, 1, 4}), Ints({0, 1, 4, 5}, {1, 1, 4})}));
  EXPECT_TRUE(Near(max_pool1d(Ints({-4, -9, -7}, {1, 3}), 2, {}, 1), Ints({-4, -7}, {1, 2})));
  EXPECT_TRUE(Matches(max_unpool2d(Floats({5, 6}, {1, 1, 2}), Ints({3, 0}, {1, 1, 2}), {2, 2}),
                      Floats({6, 0, 0, 5}, {1, 2, 2})));
  EXPECT_FAILS(max_pool2d(x, 2, 1, 2), "at most half");
  EXPECT_FAILS(max_pool2d(x, 3, 1, 0, 2), "a window of 5 exceeds the padded size 4");
}

TEST(Pooling, Averages) {
  const Tensor x = Wave({1, 4, 2});
  EXPECT_TRUE(
      Matches(avg_pool2d(x, 3, 2, 1, true),
              Floats({0.034103, 0.039484, -0.007932, 0.110754, 0.043802, 0.216911}, {1, 3, 2})));
  EXPECT_TRUE(
      Matches(avg_pool2d(x, 3, 2, 1, true, false),
              Floats({0.076733, 0.118451, -0.011898, 0.221507, 0.131406, 0.867645}, {1, 3, 2})));
  EXPECT_TRUE(
      Matches(avg_pool2d(x, 2, {}, 0, false, true, -3), Floats({-0.10231, -0.113093}, {1, 2, 1})));
  EXPECT_TRUE(Matches(adaptive_avg_pool2d(x, {3, 3}),
                      Floats({0.035015, 0.076733, 0.118451, -0.065538, -0.08355, -0.101562, 0.09171,
                              0.08482, 0.07793},
                             {1, 3, 3})));
  EXPECT_TRUE(Matches(adaptive_avg_pool1d(Floats({1, 2, 3, 4, kInf}, {1, 5}), {3}),
                      Floats({1.5, 3, kInf}, {1, 3})));
  EXPECT_TRUE(Near(avg_pool1d(Ints({-1, -2, 1, 2}, {1, 4}), 2), Ints({-1, 1}, {1, 2})));
  EXPECT_FAILS(avg_pool2d(x, 2, {}, 0, false, true, 0), "the divisor must not be 0");
}

TEST(Pooling, BackwardOpsAreTheDerivatives) {
  const Tensor x = Sample({2, 6, 5});
  const auto [average, of_average] =
      Pull([](const Tensor& t) { return avg_pool2d(t, 3, 2, 1, true, false); }, x);
  EXPECT_TRUE(Matches(avg_pool2d_backward(average, x, 3, 2, 1, true, false), of_average));
  const auto [adaptive, of_adaptive] =
      Pull([](const Tensor& t) { return adaptive_avg_pool2d(t, {4, 3}); }, x);
  EXPECT_TRUE(Matches(adaptive_avg_pool2d_backward(adaptive, x), of_adaptive));
  const auto [maximum, of_maximum] =
      Pull([](const Tensor& t) { return max_pool2d(t, 3, 2, 1, 1, true); }, x);
  EXPECT_TRUE(Matches(max_pool2d_with_indices_backward(
                          maximum, x, max_pool2d_with_indices(x, 3, 2, 1, 1, true).second),
                      of_maximum));
}

TEST(Pooling, CommonCasesOpenToOnePrimitive) {
  const auto opened = [](const Layer& layer) {
    return OpNames(Traced({.decompositions = Decompositions::All()}, layer, Wave({1, 2, 4, 4})));
  };
  EXPECT_EQ(opened([](const Tensor& x) { return max_pool2d(x, 2, 2, 0, 1, true); }), "max_pool");
  EXPECT_EQ(opened([](const Tensor& x) { return avg_pool2d(x, 2, 1, 0, false, false); }),
            "avg_pool");
  EXPECT_EQ(opened([](const Tensor& x) { return adaptive_avg_pool2d(x, {2, 1}); }), "avg_pool");
  EXPECT_EQ(opened([](const Tensor& x) { return adaptive_avg_pool2d(x, {1, 1}); }), "sum div");
}

TEST(Padding, ModesAndCropping) {
  const Tensor x = Ints({1, 2, 3, 4}, {1, 4});
  EXPECT_TRUE(Matches(pad(x, {3, -2}, "reflect"), Ints({4, 3, 2, 1, 2}, {1, 5})));
  EXPECT_TRUE(Matches(pad(x, {-1, 2}, "replicate"), Ints({2, 3, 4, 4, 4}, {1, 5})));
  EXPECT_TRUE(Matches(pad(x, {2, -1}, "circular"), Ints({2, 3, 1, 2, 3}, {1, 5})));
  EXPECT_FAILS(reflection_pad1d(x, {4, 0}), "a reflection of 4 needs a greater size than 4");
  EXPECT_FAILS(pad(x, {0, 5}, "circular"), "more than once");
  EXPECT_FAILS(pad(x, {1, 1}, "mirror"), "the mode must be");
}

TEST(Patches, MoveElementsAsAtenDoes) {
  const Tensor x = reshape(arange(12, DType::kFloat32), {2, 2, 3});
  const Tensor columns = im2col(x, 2, {1, 2}, {0, 1}, {1, 2});
  EXPECT_TRUE(Matches(columns, Floats({0, 1, 1, 0, 0, 4, 4, 0, 0, 7, 7, 0, 0, 10, 10, 0}, {8, 2})));
  EXPECT_TRUE(Matches(col2im(columns, {2, 3}, 2, {1, 2}, {0, 1}, {1, 2}),
                      Floats({0, 2, 0, 0, 8, 0, 0, 14, 0, 0, 20, 0}, {2, 2, 3})));
  const Tensor deep = reshape(arange(8), {4, 1, 2}),
               wide = Ints({0, 2, 1, 3, 4, 6, 5, 7}, {1, 2, 4});
  EXPECT_TRUE(MatchAll({pixel_shuffle(deep, 2), pixel_unshuffle(wide, 2)}, {wide, deep}));
  EXPECT_TRUE(Matches(flatten(channel_shuffle(reshape(arange(6), {1, 6, 1}), 2)),
                      Ints({0, 3, 1, 4, 2, 5})));
  EXPECT_FAILS(pixel_shuffle(x, 2), "the number of channels, 2, is not a multiple of 4");
}

TEST(Resampling, Interpolation) {
  const Tensor x = Wave({1, 1, 1, 5});
  EXPECT_TRUE(Matches(
      upsample_nearest2d(x, {}, {1, 1.7}),
      Floats({-0.958924, -0.958924, 0.40485, 0.40485, 0.854599, 0.854599, -0.625071, -0.693525},
             {1, 1, 1, 8})));
  EXPECT_TRUE(Matches(
      interpolate(x, {2, 3}, {"nearest-exact"}),
      Floats({-0.958924, 0.854599, -0.693525, -0.958924, 0.854599, -0.693525}, {1, 1, 2, 3})));
  EXPECT_TRUE(
      Matches(upsample_bilinear2d(x, {}, false, {1, 1.5}),
              Floats({-0.958924, -0.277037, 0.479808, 0.779641, 0.114764, -0.63648, -0.682116},
                     {1, 1, 1, 7})));
  EXPECT_TRUE(Matches(upsample_bilinear2d(x, {1, 4}, true),
                      Floats({-0.958924, 0.554766, -0.131848, -0.693525}, {1, 1, 1, 4})));
  EXPECT_TRUE(Matches(upsample_bicubic2d(x, {1, 7}, false),
                      Floats({-1.06628, -0.2149, 0.737325, 0.854599, -0.20751, -0.80911, -0.698914},
                             {1, 1, 1, 7})));
  EXPECT_TRUE(Matches(interpolate(x, {1, 2}, {"linear", false, true}),
                      Floats({0.026323, -0.263749}, {1, 1, 1, 2})));
  EXPECT_TRUE(Matches(interpolate(x, {1, 3}, {"cubic", false, true}),
                      Floats({-0.360744, 0.504059, -0.69678}, {1, 1, 1, 3})));
  EXPECT_TRUE(Matches(upsample_nearest2d(x, {}, {1, 1.1}), x));
  EXPECT_FAILS(upsample_nearest2d(x, {0, 2}), "not positive");
  EXPECT_FAILS(upsample_nearest2d(x, {}, {1, kNan}), "cannot scale");
}

TEST(Resampling, Grids) {
  const Tensor x = Wave({1, 1, 3, 4}), grid = Wave({1, 1, 4, 2}) * 1.6;
  EXPECT_TRUE(Matches(grid_sampler(x, grid), Floats({0, 0, 0, 0}, {1, 1, 1, 4})));
  EXPECT_TRUE(Matches(grid_sampler(x, grid, "nearest", "border", true),
                      Floats({-0.943401, 0.450441, -0.984065, 0.450441}, {1, 1, 1, 4})));
  EXPECT_TRUE(Matches(grid_sampler(x, grid, "bicubic", "reflection"),
                      Floats({-0.288399, 0.766106, -0.966979, 0.342067}, {1, 1, 1, 4})));
  EXPECT_TRUE(Matches(grid_sampler(x, full({1, 1, 1, 2}, 1e30)), zeros({1, 1, 1, 1})));
  EXPECT_TRUE(Matches(affine_grid_generator(Wave({1, 2, 3}), {1, 1, 2, 3}),
                      Floats({-0.283031, 1.48218, -0.469308, 0.81914, -0.655585, 0.156105, 0.705137,
                              1.71368, 0.51886, 1.05065, 0.332583, 0.387615},
                             {1, 2, 3, 2})));
}

TEST(Fourier, Transforms) {
  const Tensor x = Wave({2, 4}), spectrum = fft_r2c(x, {0, 1});
  EXPECT_TRUE(Matches(spectrum, Floats({0.64621, 0, 3.30177, 2.35985, -0.139312, 0, -0.032348, 0,
                                        0.515603, -0.799008, -0.194432, 0},
                                       {2, 3, 2})));
  EXPECT_TRUE(Matches(fft_c2r(spectrum, {0, 1}, FftScale::kBySize, 4), x));
  EXPECT_TRUE(Matches(fft_c2r(Wave({3, 2}), 0, FftScale::kNone, 5),
                      Floats({0.233156, 0.154022, 2.77102, -3.12386, -1.43141})));
  EXPECT_TRUE(
      Matches(fft_c2c(Wave({3, 2}), 0, FftScale::kByRoot, false),
              Floats({-0.013354, 0.536076, 0.72942, 0.484374, -1.20003, 0.691108}, {3, 2})));
  EXPECT_FAILS(fft_c2c(x, 0), "pairs");
}

TEST(SymbolicSizes, OneTraceServesOtherImages) {
  const Tensor weight = Wave({4, 4, 3, 2});
  using T = const Tensor&;
  const std::vector<Layer> layers = {
      [&](T x) { return conv_transpose2d(x, weight, {}, 2, 1, 1); },
      [&](T x) { return convolution_mode(x, weight, {}, 1, "same"); },
      [](T x) { return max_pool2d(x, 3, 2, 1, 1, true); },
      [](T x) { return max_pool2d_with_indices(x, 2, 2, 1, 2, true).second; },
      [](T x) { return avg_pool2d(x, 3, 2, 1, true, false); },
      [](T x) { return adaptive_avg_pool2d(x, {3, 2}); },
      [](T x) { return adaptive_max_pool2d(x, {1, 1}).second; },
      [](T x) { return pad(x, {2, 1, 0, x.size(2) % 2}, "reflect"); },
      [](T x) { return col2im(im2col(x, 2), {x.size(2), x.size(3)}, 2); },
      [](T x) { return pixel_shuffle(group_norm(x, 2), 2); },
      [](T x) { return upsample_nearest2d(x, {}, {2, 1.5}); },
      [](T x) { return upsample_bicubic2d(x, {x.size(3), 6}, true); },
      [](T x) { return interpolate(x, {2, 4}, {"linear", false, true}); },
      [](T x) { return grid_sampler(x, slice(permute(x, {0, 2, 3, 1}), 3, 0, 2)); },
      [](T x) { return pdist(flatten(x, 0, 2)); },
      [](T x) { return fft_r2c(x, {2, 3}); },
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    const Program program = Traced({.mode = TraceMode::kSymbolic}, layers[i], Wave({1, 4, 4, 4}));
    for (const Tensor& x : {Wave({2, 4, 7, 3}), Wave({3, 4, 2, 9})}) {
      EXPECT_TRUE(Matches(program.Call({x})[0], layers[i](x)))
          << "layer " << i << " of " << x.type();
    }
  }
}

}  // namespace
}  // namespace isotrace
