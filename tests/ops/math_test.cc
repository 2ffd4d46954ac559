// Linear algebra, transforms, special functions and statistics, on values that are known.
#include <cmath>
#include <numbers>

#include "gtest/gtest.h"
#include "isotrace/tests/ops/paths.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/fourier.h"
#include "isotrace/tracer/ops/linalg.h"
#include "isotrace/tracer/ops/sampled.h"
#include "isotrace/tracer/ops/special.h"
#include "isotrace/tracer/ops/statistics.h"
#include "isotrace/tracer/ops/vision.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using std::numbers::pi_v;

TEST(LinalgTest, SolvesAndFactorises) {
  const auto f = [](In x) -> List {
    return {linalg_solve(x[0], x[1]),
            linalg_inv(x[0]),
            linalg_det(x[0]),
            linalg_cholesky(x[0]),
            linalg_eigvalsh(x[0]),
            linalg_svdvals(-x[0]),
            linalg_matrix_power(x[0], 2),
            linalg_lstsq(unsqueeze(x[1], 1), x[1] * 3)};
  };
  EXPECT_TRUE(Gives(f, {Floats({4, 2, 2, 4}, {2, 2}), Floats({8, 10})},
                    {Floats({1, 2}), Floats({4, -2, -2, 4}, {2, 2}) / 12, full({}, 12.0),
                     Floats({2, 0, 1, std::sqrt(3.0F)}, {2, 2}), Floats({2, 6}), Floats({6, 2}),
                     Floats({20, 16, 16, 20}, {2, 2}), Floats({3})}));
}

TEST(LinalgTest, TheExponentialOfASkewMatrixIsARotation) {
  const float cosine = std::cos(30.0F), sine = std::sin(30.0F);
  const auto f = [](In x) {
    return List{linalg_matrix_exp(x[0]), sort(imag(linalg_eigvals(x[0])), 0).first};
  };
  EXPECT_TRUE(Gives(f, {Floats({0, -30, 30, 0}, {2, 2})},
                    {Floats({cosine, -sine, sine, cosine}, {2, 2}), Floats({-30, 30})}));
}

TEST(LinalgTest, AMatrixWithNoAnswerIsAnError) {
  EXPECT_FAILS(linalg_inv(Floats({1, 2, 2, 4}, {2, 2})), "singular");
  EXPECT_FAILS(linalg_cholesky(Floats({1, 2, 2, 1}, {2, 2})), "positive definite");
  EXPECT_FAILS(linalg_det(Sample({2, 3})), "square");
}

TEST(LinalgTest, OneTraceServesEverySize) {
  const auto f = [](In x) -> List {
    const Tensor gram = matmul(adjoint(x[0]), x[0]) + eye(x[0].size(2), x[0].size(2));
    return {linalg_solve(gram, adjoint(x[0])), linalg_slogdet(gram).second, linalg_svdvals(x[0]),
            linalg_cholesky(gram)};
  };
  EXPECT_TRUE(ServesSizes(f, {{Sample({2, 5, 3})}, {Sample({4, 7, 6})}, {Sample({3, 2, 4})}}));
}

TEST(LinalgTest, AFactorisationInAnInnerTraceLeavesNoMark) {
  const auto outer = [](Tensor a) {
    Traced({}, Grad([](Tensor m) { return sum(abs(rfft(linalg_svdvals(m)))); }), a);
    return -a;
  };
  for (const TraceMode mode : kTraceModes)
    EXPECT_EQ(OpNames(Traced({.mode = mode}, outer, Sample({3, 3}))), "neg");
}

TEST(FourierTest, OneTraceServesEveryLength) {
  const auto f = [](In x) {
    return List{view_as_real(rfft(x[0])), real(ifft(fft(x[0], {0, 1}), {0, 1}))};
  };
  EXPECT_TRUE(ServesSizes(f, {{Sample({2, 6})}, {Sample({3, 7})}, {Sample({5, 16})}}));
}

TEST(FourierTest, IstftUndoesStft) {
  const Tensor x = Sample({2, 40});
  const auto f = [](In in) {
    const Tensor window = hamming_window(8);
    return List{istft(stft(in[0], 8, 2, window), 8, 2, window)};
  };
  EXPECT_TRUE(Gives(f, {x}, {x}, 1e-5));
}

TEST(SpecialTest, ValuesFromTables) {
  const auto f = [](In x) {
    const Tensor& one = x[0];
    return List{stack(
        {lgamma(one / 2), digamma(one), polygamma(1, one), zeta(one * 4, one), igamma(one, one),
         erfinv(erf(one)), ndtri(ndtr(one)), i0(one), bessel_j0(one), bessel_y1(one),
         modified_bessel_k0(one), airy_ai(one), orthogonal_polynomial("legendre", one / 2, 2)},
        0)};
  };
  const float square = pi_v<float> * pi_v<float>;
  EXPECT_TRUE(Gives(f, {full({}, 1.0)},
                    {Floats({std::log(pi_v<float>) / 2, -std::numbers::egamma_v<float>, square / 6,
                             square * square / 90, 1 - std::exp(-1.0F), 1, 1, 1.2660659, 0.7651977,
                             -0.7812128, 0.4210244, 0.1352924, -0.125})}));
}

TEST(StatisticsTest, SummariesOfAFewNumbers) {
  const auto f = [](In x) -> List {
    const Tensor finite = nan_to_num(x[0], 3);
    return {nanmean(x[0]),
            nanmedian(x[0], 0).first,
            mode(finite).first,
            quantile(finite, 0.875, 0),
            cov(finite),
            trapezoid(finite),
            segment_reduce(finite, "amax", x[1]),
            histogramdd(unsqueeze(finite, 1), {histogram_bin_edges(finite, 2)})};
  };
  EXPECT_TRUE(Gives(f, {Floats({1, kNan, 3, 6, 2}), Ints({0, 2, 5})},
                    {full({}, 3.0), full({}, 2.0), full({}, 3.0), full({}, 4.5), full({}, 3.5),
                     full({}, 13.5), Floats({3, 6}), Floats({4, 1})}));
}

TEST(LossesTest, CtcSumsOverEveryAlignment) {
  // Of the four paths of two steps, all but two blanks spell the one label.
  const auto f = [](In x) { return List{ctc_loss(log(x[0]), x[1], x[2], x[2] - 1)}; };
  EXPECT_TRUE(Gives(f, {Floats({0.5, 0.5, 0.25, 0.75}, {2, 1, 2}), Ints({1}, {1, 1}), Ints({2})},
                    {Floats({-std::log(0.875F)})}));
}

TEST(VisionTest, ABoxThatIsSuppressedSuppressesNoOther) {
  const Tensor boxes = Floats({4, 0, 8, 1, 0, 0, 4, 1, 2, 0, 6, 1}, {3, 4});
  EXPECT_TRUE(Gives([](In x) { return List{nms(x[0], x[1], 0.3)}; },
                    {boxes, Floats({0.1, 0.9, 0.5})}, {Ints({1, 0})}));
}

TEST(VisionTest, SamplesLieWhereTheyAreAskedFor) {
  const Tensor ramp = to(Counting({1, 1, 4, 4}), DType::kFloat32);
  const auto f = [](In x) -> List {
    return {roi_align(x[0], x[1], 1, 1, 2),
            deform_conv2d(x[0], full({1, 18, 2, 2}, 0.0), ones({1, 1, 3, 3}))};
  };
  EXPECT_TRUE(Gives(f, {ramp, Floats({0, 0, 1, 2, 3}, {1, 5})},
                    {Floats({8.5, 9.5}, {1, 1, 1, 2}), Floats({45, 54, 81, 90}, {1, 1, 2, 2})}));
}

}  // namespace
}  // namespace isotrace
