// Both matrix products on the same problems, whichever of them the runtime would choose.
#include <cmath>
#include <numbers>

#include "gmock/gmock.h"
#include "isotrace/kernels/onednn/matmul.h"
#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/gemm.h"
#include "isotrace/tests/kernels/fast/harness.h"

namespace isotrace::kernels {
namespace {

double Activate(Activation activation, double x) {
  switch (activation) {
    case Activation::kRelu:
      return x < 0 ? 0 : x;
    case Activation::kGelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    default:
      return x;
  }
}

struct Problem {
  Problem(int64_t batch, int64_t m, int64_t n, int64_t k, std::mt19937& random) {
    const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
      const Layout layout =
          Layout::Dense({batch, rows, columns}, transposed ? Extents{0, 2, 1} : Extents{0, 1, 2});
      return batch == 1 ? *layout.Reshaped({rows, columns}) : layout;
    };
    matmul = {
        .a = matrix(m, k, random() % 2 == 0),
        .b = matrix(k, n, random() % 2 == 0),
        .out = matrix(m, n, false),
        .epilogue = {random() % 2 == 0, static_cast<Activation>(random() % 5), random() % 2 == 0}};
    a = RandomFloats(matmul.a.numel(), random);
    b = RandomFloats(matmul.b.numel(), random);
    bias = RandomFloats(n, random);
    residual = RandomFloats(matmul.out.numel(), random);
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
    double sum = matmul.epilogue.bias ? bias[column] : 0;
    for (int64_t i = matmul.k(); i-- > 0;)
      sum += static_cast<double>(x[i * x_step]) * y[i * y_step];
    return Activate(matmul.epilogue.activation, sum) +
           (matmul.epilogue.residual ? residual[index] : 0);
  }

  void Check(const Kernel& kernel, float* weights) {
    SCOPED_TRACE(kernel.name());
    std::vector<float> out(matmul.out.numel(), 1e9);
    std::vector<void*> operands = {a.data(), weights};
    if (matmul.epilogue.bias) operands.push_back(bias.data());
    if (matmul.epilogue.residual) operands.push_back(residual.data());
    operands.push_back(out.data());
    RunKernel(kernel, operands);
    // A large result is sampled at a prime stride, from its end.
    const int64_t stride = out.size() > 4'000 ? 37 : 1;
    const float tolerance = 2e-6F + 1e-7F * static_cast<float>(matmul.k());
    for (int64_t i = std::ssize(out) - 1; i >= 0; i -= stride) {
      ASSERT_THAT(out[i], testing::NanSensitiveFloatNear(Exact(i), tolerance)) << "element " << i;
    }
  }

  Matmul matmul;
  std::vector<float> a, b, bias, residual;
};

TEST(MatmulTest, AgreesWithDoublePrecisionForEveryLayoutAndEpilogue) {
  ForEachTarget([] {
    std::mt19937 random(1);
    const auto pick = [&](std::vector<int64_t> sizes) { return sizes[random() % sizes.size()]; };
    for (int trial = 0; trial < 80; ++trial) {
      SCOPED_TRACE(trial);
      const ScopedThreadLimit limit(1 + trial % 3);
      Problem p(pick({1, 1, 3}), pick({1, 2, 3, 4, 5, 7, 31, 290, 530}),
                pick({1, 10, 32, 47, 64, 150, 520}), pick({1, 5, 16, 70, 401}), random);
      p.Check(*PrepareGemm(p.matmul), p.b.data());
      if (const KernelPtr kernel = PrepareOneDnnMatmul(p.matmul)) p.Check(*kernel, p.b.data());
      if (p.matmul.batch_rank() != 0) continue;
      std::vector<float> packed(Product(PackedSizes(p.matmul.k(), p.matmul.n())), NAN);
      PackMatrix(p.b.data(), p.matmul.b, packed.data());
      p.matmul.panel_width = PanelWidth();
      p.Check(*PrepareGemm(p.matmul), packed.data());
      if (const KernelPtr kernel = PrepareOneDnnMatmul(p.matmul)) p.Check(*kernel, packed.data());
    }
  });
}

TEST(MatmulTest, OneDnnHasAFastImplementationOfEachEpilogue) {
  for (int activation = 0; activation < 5; ++activation) {
    const KernelPtr kernel =
        PrepareOneDnnMatmul({.a = Layout::Dense({64, 96}),
                             .b = Layout::Dense({96, 128}, {1, 0}),
                             .out = Layout::Dense({64, 128}),
                             .epilogue = {true, static_cast<Activation>(activation), true}});
    ASSERT_NE(kernel, nullptr);
    EXPECT_THAT(kernel->name(), testing::Not(testing::HasSubstr("ref")));
  }
}

}  // namespace
}  // namespace isotrace::kernels
