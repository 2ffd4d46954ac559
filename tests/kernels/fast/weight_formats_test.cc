// Every entry of the table of weight formats, with no edit here for a new one.
#include <cmath>

#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/tests/kernels/fast/harness.h"

namespace isotrace::kernels {
namespace {

struct Packed {
  Packed(const WeightFormat& format, int64_t depth, int64_t columns, std::mt19937& random)
      : weights(RandomFloats(depth * columns, random)),
        bytes(format.BytesOf(depth, columns), std::byte{0xff}) {
    PackWeights(format, depth, {{weights.data(), columns, 1, columns}}, bytes.data(), Threads(2));
    std::vector<float> panel(depth * format.width);
    held.resize(weights.size());
    for (int64_t first = 0; first < columns; first += format.width) {
      format.unpack(&bytes[format.OffsetOf(depth, 0, first)], depth, panel.data());
      for (int64_t k = 0; k < depth; ++k) {
        std::copy_n(&panel[k * format.width], std::min(format.width, columns - first),
                    &held[k * columns + first]);
      }
    }
  }

  std::vector<float> weights;
  hwy::AlignedVector<std::byte> bytes;
  std::vector<float> held;  // What the format has made of the weights.
};

TEST(WeightFormatsTest, EachErrsByNoMoreThanItsBitsExplain) {
  ForEachTarget([] {
    std::mt19937 random(1);
    for (const WeightFormat& format : WeightFormats()) {
      // Integers spread evenly over (-1, 1), and floats spend up to half their bits on the
      // exponent.
      const int64_t bits = 8 * format.group_bytes / (kGroupRows * format.width);
      const double step =
          std::ldexp(format.holds ? 1 : 2.3, static_cast<int>(format.holds ? -bits / 2 : -bits));
      const Packed packed(format, 70, 150, random);
      for (size_t i = 0; i < packed.weights.size(); ++i) {
        ASSERT_NEAR(packed.held[i], packed.weights[i], step / 2) << format.name << " at " << i;
      }
    }
  });
}

TEST(WeightFormatsTest, ThoseOfFloatsKeepSpecialValues) {
  ForEachTarget([] {
    const std::vector<float> weights = {INFINITY, -INFINITY, NAN};
    for (const WeightFormat& format : WeightFormats()) {
      if (!format.holds) continue;
      hwy::AlignedVector<std::byte> bytes(format.BytesOf(1, 3));
      PackWeights(format, 1, {{weights.data(), 3, 1, 3}}, bytes.data(), Threads(1));
      std::vector<float> panel(format.width);
      format.unpack(bytes.data(), 1, panel.data());
      EXPECT_TRUE(panel[0] == INFINITY && panel[1] == -INFINITY && std::isnan(panel[2]))
          << format.name;
    }
  });
}

TEST(WeightFormatsTest, AProductUsesExactlyWhatTheFormatHolds) {
  ForEachTarget([] {
    std::mt19937 random(1);
    for (const WeightFormat& format : WeightFormats()) {
      for (const auto& [m, n, k] :
           {std::array<int64_t, 3>{1, 150, 70}, {2, 5, 33}, {3, 64, 600}, {20, 70, 601}}) {
        Packed packed(format, k, n, random);
        std::vector<float> a = RandomFloats(m * k, random), out(m * n);
        const Matmul matmul{Layout::Dense({m, k}),
                            Layout::Dense({k, n}),
                            Layout::Dense({m, n}),
                            format.width,
                            {},
                            &format};
        RunKernel(*PrepareGemm(matmul, Threads(3)), {a.data(), packed.bytes.data(), out.data()});
        for (int64_t i = 0; i < m * n; ++i) {
          double sum = 0;
          for (int64_t j = 0; j < k; ++j)
            sum += double{a[i / n * k + j]} * packed.held[j * n + i % n];
          ASSERT_NEAR(out[i], sum, 1e-7 * static_cast<double>(k)) << format.name << " at " << i;
        }
      }
    }
  });
}

}  // namespace
}  // namespace isotrace::kernels
