// The kernels that only some shapes reach, on every instruction set, against the reference.
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using enum DType;
using testing::HasSubstr;
using X = const List&;

// Gives the kernels of the widest instruction set.
std::string Checked(const std::function<Tensor(X)>& function, X inputs, double tolerance = 2e-6) {
  const ListFunction listed = [&](X in) { return List{function(in)}; };
  const List expected = OnReference(listed, inputs);
  kernels::ForEachTarget([&] {
    EXPECT_TRUE(Agree(RunOrThrow(CompileList(listed, inputs, {.threads = 3}), inputs), expected,
                      tolerance));
  });
  return KernelsOf(CompileList(listed, inputs), inputs);
}

Tensor Indices(const Shape& shape, int64_t below) {
  return remainder(to(Random(shape) * 1e6, kInt64), below);
}

TEST(SpecialKernelsTest, NarrowConvolutionsFoldPixelsUnlessThatWouldSpreadNaN) {
  // Three channels leave nothing to gain in the four lanes of NEON.
  for (const int64_t outputs : {1, HWY_ARCH_X86 ? 3 : 2}) {
    for (const int64_t stride : {1, 2}) {
      const Tensor filter = Random({outputs, 5, 3, 7}) / 8, bias = Random({outputs});
      const auto layer = [&](X in) {
        return relu(conv2d(in[0], filter, bias, {1, stride}, {1, 3}) + in[1]);
      };
      const Tensor x = Random({2, 5, 16, 40 * stride}), residual = Random({2, outputs, 16, 40});
      EXPECT_THAT(Checked(layer, {x, residual}), HasSubstr("simd:convolution simd:fused"));
      const Tensor spoilt =
          where(Indices(x.shape(), 500) == 0, std::numeric_limits<double>::infinity(), x);
      EXPECT_THAT(Checked(layer, {spoilt, residual}), HasSubstr("simd:fused simd:convolution"));
    }
  }
}

TEST(SpecialKernelsTest, TransposedConvolutionsAreAProductAndItsOverlaps) {
  std::mt19937 random(1);
  const auto pick = [&](int low, int high) {
    return static_cast<int64_t>(low + random() % (high - low + 1));
  };
  int overlapped = 0;
  for (int i = 0; i < 60; ++i) {
    const int64_t rank = pick(1, 3), channels = std::array{1, 3, 16, 40}[pick(0, 3)];
    Shape image = {pick(1, 2), 7}, filter = {7, channels};
    Dims stride, padding, extra, dilation;
    for (int64_t dim = 0; dim < rank; ++dim) {
      image.push_back(rank == 1 ? pick(3, 300) : pick(3, 6));
      filter.push_back(pick(1, 4));
      stride.push_back(pick(1, 3));
      padding.push_back(pick(0, 1));
      extra.push_back(pick(0, static_cast<int>(stride.back()) - 1));
      dilation.push_back(pick(1, 2));
    }
    const Tensor weight = Random(filter);
    const Op& op = Op::Named(absl::StrCat("conv_transpose", rank, "d"));
    SCOPED_TRACE(testing::Message() << image << filter);
    const auto layer = [&](X in) {
      return Apply(op, in[0], weight, Tensor(), stride, padding, extra, 1, dilation);
    };
    overlapped += absl::StrContains(Checked(layer, {Random(image)}), "overlap_add") ? 1 : 0;
  }
  EXPECT_GE(overlapped, 40);
}

TEST(SpecialKernelsTest, BagsMayBeEmptyPaddedWeightedOrOutOfOrder) {
  const Op& op = Op::Named("embedding_bag");
  for (const int64_t width : {3, 64, 83}) {
    for (int variant = 0; variant < 6; ++variant) {
      const auto bags = [&](X in) {
        return Apply(op, in[0], in[1], in[2], std::string(variant % 3 == 0 ? "mean" : "sum"),
                     variant % 3 == 1 ? in[3] : Tensor(), variant >= 3, variant - 1, false);
      };
      const Tensor offsets = Indices({400}, 1001);
      List inputs = {Random({20, width}), Indices({1000}, 20),
                     variant % 2 == 0 ? sort(offsets).first : offsets, Random({1000})};
      EXPECT_EQ(Checked(bags, inputs), "simd:bags");
      const Executable executable = CompileList([&](X in) { return List{bags(in)}; }, inputs);
      EXPECT_THAT(
          executable.Run({inputs[0], inputs[1] + 1, inputs[2], inputs[3]}).status().message(),
          HasSubstr("index 20 is out of range"));
      EXPECT_THAT(
          executable.Run({inputs[0], inputs[1], inputs[2] + 500, inputs[3]}).status().message(),
          HasSubstr("the offsets of embedding_bag"));
    }
  }
}

TEST(SpecialKernelsTest, ALongLineIsSortedOnAllThreadsWithKeysOfEitherLength) {
  const Tensor reals = Random({40'000}),
               special = where(reals > 1.9, NAN, where(abs(reals) < 0.1, reals * 0, reals));
  for (const Tensor& x :
       {special, to(special, kFloat64), Indices({40'000}, 100) - 50, to(reals * 4e18, kInt64)}) {
    for (const bool descending : {false, true}) {
      Checked([&](X in) { return sort(in[0], 0, descending).second; }, {x}, 0);
      Checked([&](X in) { return topk(in[0], 70, 0, descending).second; }, {x}, 0);
    }
  }
}

TEST(SpecialKernelsTest, PaddingAndRollingAreOneCopy) {
  const List inputs = {Random({2, 3, 40, 50})};
  EXPECT_EQ(Checked([](X in) { return pad(in[0], {1, 2, 3, 4}); }, inputs, 0), "simd:copy");
  EXPECT_EQ(Checked([](X in) { return roll(in[0], {3, -5}, {2, 3}); }, inputs, 0), "simd:copy");
  for (const char* mode : {"reflect", "circular"})
    EXPECT_EQ(Checked([&](X in) { return pad(in[0], {3, 2, 3, 4}, mode); }, inputs, 0),
              "simd:copy");
  Checked([](X in) { return pad(in[0], {1, 2, 3, 4}, "replicate"); }, inputs, 0);
  const auto stencil = [](X in) {
    const Tensor padded = pad(in[0], {1, 1, 1, 1});
    return slice(padded, 3, 2) - slice(padded, 3, 0, -2);
  };
  EXPECT_EQ(Checked(stencil, inputs, 0), "simd:copy simd:fused");
  // The convolution takes the padding on, but not the cat inside it.
  const Tensor filter = Random({16, 6, 3, 3});
  Checked([&](X in) { return conv2d(pad(cat({in[0], -in[0]}, 1), {1, 2, 3, 4}), filter); }, inputs);
}

TEST(SpecialKernelsTest, NearIndicesAreLookedUpInVectorsAndStillChecked) {
  const Tensor x = Random({3, 200}), steps = arange(150);
  const auto pick = [](X in) { return index_select(in[0], 1, in[1]); };
  for (const Tensor& index :
       {steps + 50, 199 - steps, floor_divide(steps, 3), remainder(steps * 2, 200)})
    Checked(pick, {x, index}, 0);
  const Executable executable = CompileList([&](X in) { return List{pick(in)}; }, {x, steps});
  for (const Tensor& index : {steps + 70, steps - 1, where(steps == 5, int64_t{1} << 32, steps)})
    EXPECT_THAT(executable.Run({x, index}).status().message(), HasSubstr("out of range"));
}

TEST(SpecialKernelsTest, CompositesWithInstructionsKeepTheirDefinitions) {
  const Tensor counts = arange(-3, 70);
  for (const DType dtype : {kUInt8, kInt8, kInt16, kInt32, kInt64}) {
    const List inputs = {
        to(to(Random({40, 1}) * 4e18, kInt64) + Indices({40, 1}, 1 << 20) * 4099, dtype),
        to(counts, dtype)};
    Checked(
        [](X in) {
          return stack({bitwise_left_shift(in[0], in[1]), bitwise_right_shift(in[0], in[1])});
        },
        inputs, 0);
    Checked([](X in) { return relu(bitwise_right_shift(in[0], 3)); }, inputs, 0);
  }
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    const Tensor whole = to(arange(-130, 130), dtype);
    Checked([](X in) { return stack({round(in[0] / 4), trunc(in[0] / 4), relu(in[0])}); }, {whole},
            0);
    Checked([](X in) { return exp2(in[0]) == pow(full_like(in[0], 2), in[0]); }, {whole}, 0);
    Checked([](X in) { return stack({exp2(in[0]), pow(in[0], 4), pow(in[0], 5)}); },
            {to(Random({99}), dtype)}, dtype == kBFloat16 ? 0x1p-7 : 4e-7);
  }
}

TEST(SpecialKernelsTest, AMeanByAnExpandedIndexCountsOnceForEachRow) {
  const auto mean = [](X in) {
    return scatter_reduce(in[0], 0, expand(unsqueeze(in[1], 1), {50, 20}), in[2], "mean", false);
  };
  const List inputs = {Random({30, 20}), Indices({50}, 30), Random({50, 20})};
  Checked(mean, inputs);
  EXPECT_THAT(CompileList([&](X in) { return List{mean(in)}; }, inputs).ToString(),
              HasSubstr("i64[30, 1]"));
}

TEST(SpecialKernelsTest, AnyByteButZeroIsTrue) {
  const Tensor bytes = to(Indices({2, 300}, 4) * 64, kUInt8),
               truths = bytes.WithType({kBool, bytes.shape()});
  const auto logic = [](X in) {
    const Tensor a = select(in[0], 0, 0), b = select(in[0], 0, 1);
    return stack({to(a && b, kUInt8), to(a || b, kUInt8), to(!a, kUInt8), to(a == b, kUInt8),
                  to(a, kUInt8)});
  };
  EXPECT_TRUE(
      Agree(RunOrThrow(CompileList([&](X in) { return List{logic(in)}; }, {truths}), {truths}),
            {logic({bytes != 0})}));
}

TEST(SpecialKernelsTest, ShortSidesAreInterleavedInEveryWidth) {
  for (const DType dtype : {kUInt8, kInt16, kInt32, kInt64}) {
    for (const int64_t side : {2, 3, 4, 5, 37}) {
      for (const Shape& shape : {Shape{2, side, 2101}, {2, 2101, side}})
        Checked([](X in) { return transpose(in[0], 1, 2); }, {to(Indices(shape, 251), dtype)}, 0);
    }
  }
}

TEST(SpecialKernelsTest, PowersAndErfOfDoublesAreWithinAFewUlps) {
  const auto wide = [](const Shape& shape) {
    return to(Random(shape), kFloat64) + to(Random(shape), kFloat64) * 1e-8;
  };
  const Tensor x = wide({20'000}), y = wide({20'000});
  const ListFunction functions = [](X in) { return List{pow(in[0], in[1]), erf(in[1])}; };
  for (const auto& [base, exponent] : {std::pair(exp(x), y * 3),
                                       {exp(x * 100), y},
                                       {1 + x / 8, y * 400},
                                       {exp(x / 1e6), y * 1e7},
                                       {floor(x * 4) + 9, floor(y * 4)}}) {
    const List inputs = {base, exponent}, expected = OnReference(functions, inputs);
    kernels::ForEachTarget([&] {
      const List actual = RunOrThrow(CompileList(functions, inputs), inputs);
      for (size_t i = 0; i < 2; ++i) {
        const Tensor error = where(actual[i] == expected[i], 0, abs(actual[i] / expected[i] - 1));
        EXPECT_LE(amax(error).ElementAt(0).ToDouble(), 4 * 0x1p-52) << i;
      }
    });
  }
}

}  // namespace
}  // namespace isotrace
