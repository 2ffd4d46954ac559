// Accuracy, special values and aliasing. //tests/runtime compares whole fused programs with the
// reference kernels.
#include "isotrace/kernels/simd/loop/program.h"

#include <bit>
#include <cmath>
#include <limits>

#include "isotrace/tests/kernels/fast/harness.h"

namespace isotrace::kernels {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Floats of every exponent and sign, more where the functions bend, and the special values.
std::vector<float> Samples() {
  std::vector<float> samples;
  for (uint64_t bits = 0; bits < (uint64_t{1} << 32); bits += 214'749) {
    samples.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -12'000; i <= 12'000; ++i) samples.push_back(static_cast<float>(i) / 1'201);
  for (int i = -1'100; i <= 1'100; ++i) samples.push_back(static_cast<float>(i) / 10);
  samples.insert(samples.end(), {kInfinity, -kInfinity, NAN, -0.0F});
  return samples;
}

double UlpsBetween(float got, double exact) {
  const float rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(got)) {
    return got == rounded || (std::isnan(got) && std::isnan(rounded)) ? 0 : kInfinity;
  }
  return std::abs(got - exact) / (std::nextafter(std::abs(rounded), kInfinity) - std::abs(rounded));
}

TEST(LoopTest, FunctionsAreWithinAFewUlpsAndKeepSpecialValues) {
  struct Case {
    const char* name;
    double (*exact)(double);
    double ulps;
  };
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::vector<Case> cases = {
      {"exp", std::exp, 2},     {"expm1", std::expm1, 4}, {"log", std::log, 4},
      {"log1p", std::log1p, 4}, {"log2", std::log2, 4},   {"log10", std::log10, 4},
      {"sin", std::sin, 4},     {"cos", std::cos, 4},     {"tanh", std::tanh, 6},
      {"erf", std::erf, 7},     {"sigmoid", sigmoid, 4},  {"sqrt", std::sqrt, 0.5},
      {"floor", std::floor, 0}, {"ceil", std::ceil, 0},
  };
  std::vector<float> x = Samples();
  std::vector<float> y(x.size());
  ForEachTarget([&] {
    for (const Case& c : cases) {
      LoopProgram program(Layout::Dense({std::ssize(x)}));
      program.Store(program.Apply(c.name, {program.Load(DType::kFloat32, {1})}), {1});
      RunKernel(*PrepareLoop(program, Threads(2)), {x.data(), y.data()});
      double worst = 0;
      float where = 0;
      for (size_t i = 0; i < x.size(); ++i) {
        const double ulps = UlpsBetween(y[i], c.exact(x[i]));
        if (ulps > worst) std::tie(worst, where) = std::pair(ulps, x[i]);
      }
      EXPECT_LE(worst, c.ulps) << c.name << " at " << where;
    }
  });
}

TEST(LoopTest, LongSumsStayAccurate) {
  constexpr int64_t kCount = 1 << 21;
  std::vector<float> x(2 * kCount, 0.1F);
  ForEachTarget([&] {
    std::vector<float> rows(2);
    LoopProgram by_row(Layout::Dense({2, kCount}));
    by_row.Store(by_row.Reduce("sum", by_row.Load(DType::kFloat32, {kCount, 1}), 1), {1, 0});
    RunKernel(*PrepareLoop(by_row, Threads(2)), {x.data(), rows.data()});
    EXPECT_NEAR(rows[1] / kCount, 0.1, 2e-7);

    std::vector<float> columns(2);
    LoopProgram by_column(Layout::Dense({kCount, 2}));
    by_column.StoreTotal("sum", by_column.Load(DType::kFloat32, {2, 1}), {0, 1});
    RunKernel(*PrepareLoop(by_column, Threads(2)), {x.data(), columns.data()});
    EXPECT_NEAR(columns[1] / kCount, 0.1, 5e-7);
  });
}

TEST(LoopTest, AnOutputOverwritesOnlyAnInputThatIsFinishedWith) {
  LoopProgram program(Layout::Dense({64}));
  const LoopProgram::Value x = program.Load(DType::kFloat32, {1});
  const LoopProgram::Value square = program.Apply("mul", {x, x});
  const LoopProgram::Value cube = program.Apply("mul", {square, x});
  program.Store(square, {1});
  program.Store(program.Apply("add", {cube, program.Load(DType::kFloat32, {0})}), {1});
  const KernelPtr kernel = PrepareLoop(program, Threads(2));
  EXPECT_FALSE(kernel->MayOverwrite(0, 0));
  EXPECT_FALSE(kernel->MayOverwrite(1, 1));
  ASSERT_TRUE(kernel->MayOverwrite(0, 1));

  std::vector<float> data(64, 3);
  std::vector<float> squares(64);
  float one = 1;
  RunKernel(*kernel, {data.data(), &one, squares.data(), data.data()});
  EXPECT_EQ(squares, std::vector<float>(64, 9));
  EXPECT_EQ(data, std::vector<float>(64, 28));
}

}  // namespace
}  // namespace isotrace::kernels
