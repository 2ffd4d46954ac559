// Products of integers and of bf16, on every instruction set, with VNNI and without.
#include "isotrace/kernels/simd/quant/narrow_gemm.h"

#include <cmath>

#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/tests/kernels/fast/finishing.h"
#include "isotrace/tests/kernels/fast/harness.h"

namespace isotrace::kernels {
namespace {

using Grids = NarrowMatmul::Grids;

void ForEachUnit(const std::function<void(bool use_vnni)>& body) {
  ForEachTarget([&] {
    body(false);
    body(true);
  });
}

// A matrix [k, n] with a scale, and perhaps a zero point, for each `group` rows of a column.
struct Weights {
  Weights(int64_t k, int64_t n, int bits, int64_t group, const std::function<int()>& next)
      : k(k), n(n), bits(bits), group(group), scale(k / group * n, 1) {
    for (int64_t i = 0; i < k * n; ++i) integers.push_back(next());
  }

  double At(int64_t row, int64_t column) const {
    const int64_t at = row / group * n + column;
    return (integers[row * n + column] - (zero_point.empty() ? 0.0 : zero_point[at])) * scale[at];
  }

  const WeightFormat* Pack() {
    std::vector<uint8_t> bytes(k * n * bits / 8);
    for (int64_t i = 0; i < k * n; ++i) {
      const int64_t row = i / n;
      bytes[row * bits / 8 * n + i % n] |=
          bits == 8 ? integers[i] : (integers[i] & 15) << (row % 2 * 4);
    }
    const ColumnBlock block = {bytes.data(),
                               n,
                               1,
                               n,
                               DType::kInt8,
                               bits,
                               group,
                               {scale.data(), n, 1},
                               {zero_point.empty() ? nullptr : zero_point.data(), n, 1}};
    const WeightFormat* format = FormatForIntegers({block});
    packed.assign(format->BytesOf(k, n), std::byte{0xff});
    PackWeights(*format, k, {block}, packed.data(), Threads(2));
    return format;
  }

  int64_t k, n;
  int bits;
  int64_t group;
  std::vector<int> integers;
  std::vector<float> scale, zero_point;
  hwy::AlignedVector<std::byte> packed;
};

// With `grid`, a scale and a zero point.
std::vector<float> Multiply(std::vector<float> a, Weights& w, int64_t block, bool use_vnni,
                            std::vector<float> grid = {}) {
  const int64_t m = std::ssize(a) / w.k;
  const KernelPtr kernel = PrepareNarrowGemm({.m = m,
                                              .n = w.n,
                                              .k = w.k,
                                              .a_row = w.k,
                                              .out_row = w.n,
                                              .format = w.Pack(),
                                              .block = block,
                                              .grids = grid.empty() ? Grids::kNone : Grids::kOne,
                                              .use_vnni = use_vnni},
                                             Threads(3));
  std::vector<float> out(m * w.n);
  std::vector<void*> operands = {a.data(), w.packed.data()};
  for (float& value : grid) operands.push_back(&value);
  operands.push_back(out.data());
  RunKernel(*kernel, operands);
  return out;
}

// The exact element, and how far from it a result may be. A step is at most 2/127 of the largest
// activation of its block, and each is off by half a step.
std::pair<double, double> Expected(const std::vector<float>& a, const Weights& w, int64_t block,
                                   int64_t index) {
  const float* row = &a[index / w.n * w.k];
  double sum = 0, bound = 0;
  for (int64_t first = 0; first < w.k; first += block) {
    double largest = 0, weights = 0;
    for (int64_t i = first; i < std::min(w.k, first + block); ++i) {
      sum += row[i] * w.At(i, index % w.n);
      largest = std::max<double>(largest, std::abs(row[i]));
      weights += std::abs(w.At(i, index % w.n));
    }
    bound += largest * weights * (1.0 / 127 + 1e-6);
  }
  return {sum, bound};
}

TEST(NarrowGemmTest, ErrsByNoMoreThanTheRoundingOfActivations) {
  ForEachUnit([](bool use_vnni) {
    std::mt19937 random(1);
    for (const auto& [m, n, k, bits, group, block] : {std::array<int64_t, 6>{1, 150, 96, 8, 96, 96},
                                                      {7, 33, 70, 8, 70, 64},
                                                      {50, 70, 256, 8, 128, 128},
                                                      {2, 64, 64, 4, 32, 32},
                                                      {101, 130, 160, 4, 32, 32}}) {
      const int count = 1 << bits;
      Weights w(k, n, static_cast<int>(bits), group,
                [&] { return static_cast<int>(random() % count) - count / 2; });
      w.scale = RandomFloats(std::ssize(w.scale), random);
      for (float& scale : w.scale) scale /= static_cast<float>(count * 4);
      if (m % 2 == 0) w.zero_point = RandomFloats(std::ssize(w.scale), random);
      std::vector<float> a = RandomFloats(m * k, random);
      Finishing finishing(m * n, n, random);
      const KernelPtr kernel = PrepareNarrowGemm({.m = m,
                                                  .n = n,
                                                  .k = k,
                                                  .a_row = k,
                                                  .out_row = n,
                                                  .format = w.Pack(),
                                                  .block = block,
                                                  .epilogue = finishing.epilogue,
                                                  .use_vnni = use_vnni},
                                                 Threads(3));
      const std::vector<float> out =
          finishing.Run(*kernel, a.data(), reinterpret_cast<float*>(w.packed.data()));
      for (int64_t i = 0; i < m * n; ++i) {
        const auto [sum, bound] = Expected(a, w, block, i);
        // No activation is steeper than 1.5.
        ASSERT_NEAR(out[i], finishing.Exact(sum, i), 1.5 * bound) << m << " rows, at " << i;
      }
    }
  });
}

// Two products of 255 and 127 would overflow the 16 bits that AVX2 adds them in.
TEST(NarrowGemmTest, TheLargestOperandsDoNotSaturate) {
  ForEachUnit([](bool use_vnni) {
    for (const auto& [bits, weight] : {std::pair(8, 127), {8, -128}, {4, 7}, {4, -8}}) {
      Weights w(256, 40, bits, 32, [&] { return weight; });
      for (const float x : {127.0F, -128.0F}) {
        const std::vector<float> a(9 * w.k, x);
        const double exact = 256.0 * x * weight;
        for (const float sum : Multiply(a, w, 32, use_vnni, {1, 0})) ASSERT_EQ(sum, exact);
        for (const float sum : Multiply(a, w, 32, use_vnni))
          ASSERT_NEAR(sum, exact, std::abs(exact) * (1.0 / 127 + 1e-6));
      }
    }
  });
}

TEST(NarrowGemmTest, AFewOutliersCostTheOthersNoPrecision) {
  ForEachUnit([](bool use_vnni) {
    std::mt19937 random(2);
    for (const int bits : {8, 4}) {
      const int64_t block = bits == 8 ? 128 : 32;
      Weights w(384, 70, bits, block, [&] { return static_cast<int>(random() % 15) - 7; });
      if (bits == 4) w.zero_point = RandomFloats(std::ssize(w.scale), random);
      std::vector<float> a = RandomFloats(9 * w.k, random), inliers = a;
      for (int64_t row = 0; row < 9; ++row) {
        for (int64_t i = 0; i < row % 4; ++i) {
          const int64_t at = row * w.k + (383 + 131 * i + row - 1) % w.k;
          a[at] = i == 1 ? -2e3 : 3e3;
          inliers[at] = 0;
        }
      }
      const std::vector<float> out = Multiply(a, w, block, use_vnni);
      for (int64_t i = 0; i < std::ssize(out); ++i)
        ASSERT_NEAR(out[i], Expected(a, w, block, i).first, Expected(inliers, w, block, i).second)
            << i;
    }
  });
}

TEST(NarrowGemmTest, ManyOutliersCostOnlyTheirOwnBlockPrecision) {
  ForEachUnit([](bool use_vnni) {
    std::mt19937 random(2);
    Weights w(384, 64, 8, 128, [&] { return static_cast<int>(random() % 255) - 127; });
    // The block that they spoil counts for nothing, so the bound is that of the others.
    std::fill_n(w.scale.begin(), w.n, 0);
    std::vector<float> a = RandomFloats(20 * w.k, random);
    for (int64_t row = 0; row < 20; ++row) std::fill_n(&a[row * w.k + 17], row, 3e4);
    const std::vector<float> out = Multiply(a, w, 128, use_vnni);
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      const auto [sum, bound] = Expected(a, w, 128, i);
      ASSERT_NEAR(out[i], sum, bound) << i;
    }
  });
}

TEST(NarrowGemmTest, Bf16GivesTheProductOfTheRoundedOperands) {
  ForEachTarget([] {
    std::mt19937 random(4);
    const auto rounded = [](float x) { return hwy::F32FromBF16(hwy::BF16FromF32(x)); };
    for (const auto& [m, n, k] :
         {std::array<int64_t, 3>{1, 150, 96}, {7, 33, 71}, {50, 64, 1}, {101, 130, 300}}) {
      std::vector<float> a = RandomFloats(m * k, random), b = RandomFloats(k * n, random);
      const WeightFormat* format = WeightFormatThatHolds(DType::kBFloat16);
      hwy::AlignedVector<std::byte> packed(format->BytesOf(k, n), std::byte{0xff});
      PackWeights(*format, k, {{b.data(), n, 1, n}}, packed.data(), Threads(2));
      Finishing finishing(m * n, n, random);
      const KernelPtr kernel = PrepareNarrowGemm({.m = m,
                                                  .n = n,
                                                  .k = k,
                                                  .a_row = k,
                                                  .out_row = n,
                                                  .format = format,
                                                  .epilogue = finishing.epilogue},
                                                 Threads(3));
      const std::vector<float> out =
          finishing.Run(*kernel, a.data(), reinterpret_cast<float*>(packed.data()));
      for (int64_t i = 0; i < m * n; ++i) {
        double sum = 0, magnitude = 1;
        for (int64_t j = 0; j < k; ++j) {
          const double term = rounded(a[i / n * k + j]) * rounded(b[j * n + i % n]);
          sum += term;
          magnitude += std::abs(term);
        }
        // The products are exact. Each sum rounds, and so does the epilogue.
        ASSERT_NEAR(out[i], finishing.Exact(sum, i), magnitude * (k + 32) * 0x1p-24)
            << m << " rows, at " << i;
      }
    }
  });
}

TEST(NarrowGemmTest, GivenIntegersAreMultipliedExactly) {
  ForEachUnit([](bool use_vnni) {
    std::mt19937 random(3);
    Weights w(100, 45, 8, 100, [&] { return static_cast<int>(random() % 256) - 128; });
    std::vector<float> a(8 * w.k);
    for (float& x : a) x = static_cast<float>(static_cast<int>(random() % 256) - 128 - 5) / 4;
    const std::vector<float> out = Multiply(a, w, 128, use_vnni, {0.25F, 5});
    for (int64_t i = 0; i < std::ssize(out); ++i)
      ASSERT_EQ(out[i], Expected(a, w, 128, i).first) << i;
  });
}

TEST(NarrowGemmTest, ARowThatIsNotFiniteGivesNanAndZerosGiveZero) {
  ForEachUnit([](bool use_vnni) {
    Weights w(64, 32, 8, 64, [] { return 3; });
    std::vector<float> a(3 * w.k);
    a[5] = INFINITY;
    a[w.k + 63] = NAN;
    const std::vector<float> out = Multiply(a, w, 64, use_vnni);
    for (int64_t i = 0; i < std::ssize(out); ++i)
      ASSERT_TRUE(i < 2 * w.n ? std::isnan(out[i]) : out[i] == 0) << i;
  });
}

}  // namespace
}  // namespace isotrace::kernels
