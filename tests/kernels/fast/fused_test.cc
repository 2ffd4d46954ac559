// Accuracy, special values and aliasing. //tests/runtime compares whole fused programs with the
// reference kernels.
#include "isotrace/kernels/simd/loop/fused.h"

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

TEST(FusedTest, FunctionsAreWithinAFewUlpsAndKeepSpecialValues) {
  struct Case {
    const char* name;
    Opcode opcode;
    double (*exact)(double);
    double ulps;
  };
  // As in ATen, sigmoid is 0 once exp(-x) overflows.
  const auto sigmoid = [](double x) { return x < -88.7228 ? 0 : 1 / (1 + std::exp(-x)); };
  const std::vector<Case> cases = {
      {"exp", Opcode::kExp, std::exp, 2},        {"expm1", Opcode::kExpm1, std::expm1, 4},
      {"log", Opcode::kLog, std::log, 4},        {"log1p", Opcode::kLog1p, std::log1p, 4},
      {"sin", Opcode::kSin, std::sin, 4},        {"cos", Opcode::kCos, std::cos, 4},
      {"tanh", Opcode::kTanh, std::tanh, 6},     {"erf", Opcode::kErf, std::erf, 7},
      {"sigmoid", Opcode::kSigmoid, sigmoid, 4}, {"sqrt", Opcode::kSqrt, std::sqrt, 0.5},
      {"floor", Opcode::kFloor, std::floor, 0},  {"ceil", Opcode::kCeil, std::ceil, 0},
  };
  std::vector<float> x = Samples();
  std::vector<float> y(x.size());
  ForEachTarget([&] {
    for (const Case& c : cases) {
      FusedProgram program{.sizes = {std::ssize(x)}, .inputs = {{.strides = {1}}}};
      program.outputs = {
          {.value = program.Emit(c.opcode, program.Emit(Opcode::kInput)), .strides = {1}}};
      RunKernel(*PrepareFused(program), {x.data(), y.data()});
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

TEST(FusedTest, LongSumsStayAccurate) {
  constexpr int64_t kCount = 1 << 21;
  std::vector<float> x(2 * kCount, 0.1F);
  ForEachTarget([&] {
    std::vector<float> rows(2);
    FusedProgram by_row{.sizes = {2, kCount}, .inputs = {{.strides = {kCount, 1}}}};
    by_row.outputs = {
        {.value = by_row.Emit(Opcode::kRowSum, by_row.Emit(Opcode::kInput)), .strides = {1, 0}}};
    RunKernel(*PrepareFused(by_row), {x.data(), rows.data()});
    EXPECT_NEAR(rows[1] / kCount, 0.1, 2e-7);

    std::vector<float> columns(2);
    FusedProgram by_column{.sizes = {kCount, 2}, .inputs = {{.strides = {2, 1}}}};
    by_column.outputs = {{.value = by_column.Emit(Opcode::kInput), .strides = {0, 1}, .sum = true}};
    RunKernel(*PrepareFused(by_column), {x.data(), columns.data()});
    EXPECT_NEAR(columns[1] / kCount, 0.1, 5e-7);
  });
}

TEST(FusedTest, AnOutputOverwritesOnlyAnInputThatIsFinishedWith) {
  FusedProgram program{.sizes = {64}, .inputs = {{.strides = {1}}, {.strides = {0}}}};
  const int x = program.Emit(Opcode::kInput, 0);
  const int square = program.Emit(Opcode::kMul, x, x);
  const int cube = program.Emit(Opcode::kMul, square, x);
  const int shifted = program.Emit(Opcode::kAdd, cube, program.Emit(Opcode::kInput, 1));
  program.outputs = {{.value = square, .strides = {1}}, {.value = shifted, .strides = {1}}};
  const KernelPtr kernel = PrepareFused(program);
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
