// Both matrix products on the same problems, whichever of them the runtime would choose.
#include <cmath>

#include "gmock/gmock.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/tests/kernels/fast/finishing.h"
#include "isotrace/tests/support/onednn.h"

#if ISOTRACE_HAS_ONEDNN
#include "isotrace/kernels/onednn/matmul.h"
#endif

namespace isotrace::kernels {
namespace {

struct Problem {
  Problem(int64_t batch, int64_t m, int64_t n, int64_t k, std::mt19937& random)
      : finishing(batch * m * n, n, random) {
    const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
      const Layout layout =
          Layout::Dense({batch, rows, columns}, transposed ? Extents{0, 2, 1} : Extents{0, 1, 2});
      return batch == 1 ? *layout.Reshaped({rows, columns}) : layout;
    };
    matmul = {.a = matrix(m, k, random() % 2 == 0),
              .b = matrix(k, n, random() % 2 == 0),
              .out = matrix(m, n, false),
              .epilogue = finishing.epilogue};
    a = RandomFloats(matmul.a.numel(), random);
    b = RandomFloats(matmul.b.numel(), random);
    // One row of the result must be NaN, whatever the activation.
    if (m > 1) a.back() = NAN;
  }

  double Exact(int64_t index) const {
    const int64_t column = index % matmul.n();
    const int64_t row = index / matmul.n();
    const size_t rank = matmul.batch_rank();
    const float* x = &a[OffsetOf(row, matmul.a.sizes, matmul.a.strides, rank + 1)];
    const float* y = &b[OffsetOf(row / matmul.m(), matmul.b.sizes, matmul.b.strides, rank) +
                        column * matmul.b.strides.back()];
    const int64_t x_step = matmul.a.strides.back();
    const int64_t y_step = matmul.b.strides[rank];
    double sum = 0;
    for (int64_t i = matmul.k(); i-- > 0;)
      sum += static_cast<double>(x[i * x_step]) * y[i * y_step];
    return finishing.Exact(sum, index);
  }

  void Check(const Kernel& kernel, float* weights) {
    SCOPED_TRACE(kernel.name());
    const std::vector<float> out = finishing.Run(kernel, a.data(), weights);
    // A large result is sampled at a prime stride, from its end.
    const int64_t stride = out.size() > 4'000 ? 37 : 1;
    const float tolerance = 2e-6F + 1e-7F * static_cast<float>(matmul.k());
    for (int64_t i = std::ssize(out) - 1; i >= 0; i -= stride) {
      ASSERT_THAT(out[i], testing::NanSensitiveFloatNear(Exact(i), tolerance)) << "element " << i;
    }
  }

  // As up to three blocks side by side, which start anywhere.
  std::vector<float> Pack(std::mt19937& random) {
    const PackedMatrix format = PackedMatrix::Of(matmul.k(), matmul.n());
    const auto block = [&](int64_t start, int64_t columns) {
      const Extents& strides = matmul.b.strides;
      return ColumnBlock{&b[start * strides[1]], strides[0], strides[1], columns};
    };
    const auto first = static_cast<int64_t>(random() % matmul.n());
    const auto second = static_cast<int64_t>(random() % (matmul.n() - first));
    std::vector<float> packed(format.floats(), NAN);
    PackMatrix(
        matmul.k(),
        {block(0, first), block(first, second), block(first + second, matmul.n() - first - second)},
        packed.data(), Threads(2));
    matmul.panel_width = format.width;
    return packed;
  }

  Finishing finishing;
  Matmul matmul;
  std::vector<float> a, b;
};

TEST(MatmulTest, AgreesWithDoublePrecisionForEveryLayoutAndEpilogue) {
  ForEachTarget([] {
    std::mt19937 random(1);
    const auto pick = [&](std::vector<int64_t> sizes) { return sizes[random() % sizes.size()]; };
    for (int trial = 0; trial < 80; ++trial) {
      SCOPED_TRACE(trial);
      const Threads threads(1 + trial % 3);
      Problem p(pick({1, 1, 3}), pick({1, 2, 3, 4, 5, 7, 31, 290, 530}),
                pick({1, 10, 32, 47, 64, 150, 520}), pick({1, 5, 16, 70, 401, 1100}), random);
      const auto check = [&](float* b) {
        p.Check(*PrepareGemm(p.matmul, threads), b);
#if ISOTRACE_HAS_ONEDNN
        if (const KernelPtr kernel = PrepareOneDnnMatmul(p.matmul, threads)) p.Check(*kernel, b);
#endif
      };
      check(p.b.data());
      if (p.matmul.batch_rank() == 0) check(p.Pack(random).data());
    }
  });
}

#if ISOTRACE_HAS_ONEDNN
TEST(MatmulTest, OneDnnHasAFastImplementationOfEachEpilogue) {
  for (int activation = 0; activation < 6; ++activation) {
    const KernelPtr kernel =
        PrepareOneDnnMatmul({.a = Layout::Dense({64, 96}),
                             .b = Layout::Dense({96, 128}, {1, 0}),
                             .out = Layout::Dense({64, 128}),
                             .epilogue = {true,
                                          true,
                                          Epilogue::Residual::kBeforeActivation,
                                          {static_cast<Activation::Kind>(activation), 0}}},
                            Threads(2));
    ASSERT_NE(kernel, nullptr);
    EXPECT_THAT(kernel->name(), testing::Not(testing::HasSubstr("ref")));
  }
}

TEST(MatmulTest, OneDnnDeclinesWhatItCannotDescribe) {
  const auto prepare = [](const Layout& a) {
    return PrepareOneDnnMatmul(
        {.a = a, .b = Layout::Dense({8, 8}).InBatchOf(a.sizes), .out = Layout::Dense(a.sizes)},
        Threads(2));
  };
  EXPECT_NE(prepare(Layout::Dense({2, 3, 8, 8})), nullptr);
  // Every other one of five matrices, whose strides do not nest.
  EXPECT_EQ(prepare({{2, 3, 8, 8}, {320, 128, 8, 1}}), nullptr);
  EXPECT_EQ(prepare(Layout::Dense({int64_t{1} << 32, 8})), nullptr);
}
#endif

}  // namespace
}  // namespace isotrace::kernels
