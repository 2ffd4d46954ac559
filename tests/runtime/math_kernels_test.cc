// The fast transforms and factorisations, on every instruction set, against the reference kernels
// and their definitions.
#include <cmath>
#include <numbers>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/fourier.h"
#include "isotrace/tracer/ops/linalg.h"

namespace isotrace {
namespace {

using enum DType;
using X = const List&;

void CheckOnEachTarget(const ListFunction& function, X inputs, const List& expected,
                       double tolerance) {
  kernels::ForEachTarget([&] {
    const Executable executable = CompileList(function, inputs, {.threads = 3});
    EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected, tolerance));
    EXPECT_THAT(KernelsOf(executable, inputs), testing::Not(testing::HasSubstr("reference")));
  });
}

void CheckOnEachTarget(const ListFunction& function, X inputs, double tolerance) {
  CheckOnEachTarget(function, inputs, OnReference(function, inputs), tolerance);
}

double Rounding(DType dtype) { return dtype == kFloat32 ? 0x1p-23 : 0x1p-52; }

TEST(FourierKernelsTest, TheReferenceIsTheSumThatDefinesIt) {
  for (const int64_t size : {1, 2, 12, 35, 61, 67}) {
    const Tensor z = view_as_complex(to(Random({3, size, 2}), kFloat64)), index = arange(size);
    const Tensor angles = to(outer(index, index) % size, kFloat64) * (-2 * std::numbers::pi) / size;
    const Tensor sums = view_as_real(matmul(z, polar(ones_like(angles), angles)));
    EXPECT_TRUE(
        Agree(OnReference([](X in) { return List{view_as_real(fft(in[0]))}; }, {z}), {sums}, 1e-13))
        << size;
  }
}

// Each radix, Bluestein's method, and signals that are too few or too long to take a lane each.
TEST(FourierKernelsTest, EveryKindOfLengthAndBatch) {
  for (const int64_t size : {1, 2, 3, 8, 30, 49, 143, 202, 400, 1009, 4096, 6000}) {
    for (const int64_t count : {1, 19}) {
      const DType dtype = (size + count) % 3 == 0 ? kFloat64 : kFloat32;
      SCOPED_TRACE(testing::Message() << count << " x " << size << " in " << dtype);
      const auto all = [=](X in) -> List {
        const Tensor z = view_as_complex(in[0]);
        return {view_as_real(fft(z)), view_as_real(ifft(z, -1, FftScale::kNone)),
                view_as_real(rfft(real(z))),
                irfft(narrow(z, 1, 0, size / 2 + 1), size, -1, FftScale::kNone)};
      };
      CheckOnEachTarget(all, {to(Random({count, size, 2}), dtype)}, 30 * Rounding(dtype));
    }
  }
}

TEST(FourierKernelsTest, ALongTransformNeedsMemoryInProportion) {
  for (const int64_t size : {65536, 65537}) {
    const List signal = {Random({size})};
    const auto there_and_back = [=](X in) { return List{irfft(rfft(in[0]), size)}; };
    const Executable executable = CompileList(there_and_back, signal, {.threads = 1});
    EXPECT_TRUE(Agree(RunOrThrow(executable, signal), signal, 1e-5));
    EXPECT_LT(executable.statistics().arena_bytes, 400 * size);
  }
}

// Batches that take a lane for each matrix, and matrices that are split into blocks.
constexpr std::pair<int64_t, int64_t> kCountsAndSizes[] = {{1, 1},  {37, 2}, {20, 3}, {17, 8},
                                                           {3, 13}, {2, 33}, {1, 70}};

TEST(MatrixKernelsTest, EliminationAgreesWithTheReference) {
  for (const auto& [count, size] : kCountsAndSizes) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      SCOPED_TRACE(testing::Message() << count << " x " << size << " in " << dtype);
      const Tensor noise = to(Random({count, size, size}), dtype);
      const Tensor definite =
          matmul(noise, transpose(noise, 1, 2)) / size + eye(size, size, dtype) * 4;
      const auto all = [](X in) -> List {
        const Tensor mixed = roll(in[0], {1}, {1});
        const auto [lu, pivots, info] = linalg_lu_factor_ex(mixed);
        return {linalg_cholesky(in[0]),
                linalg_solve(mixed, in[1]),
                lu,
                pivots,
                info,
                std::get<0>(linalg_lu_factor_ex(slice(mixed, 2, 0, (in[0].size(1) + 1) / 2))),
                linalg_solve_triangular(in[0], in[1], true),
                linalg_solve_triangular(in[0] / 8, in[1], false, true, true)};
      };
      CheckOnEachTarget(all, {definite, to(Random({count, size, size % 5 + 1}), dtype)},
                        100 * Rounding(dtype));
    }
  }
}

TEST(MatrixKernelsTest, AFailureIsReportedForItsOwnMatrix) {
  for (const int64_t size : {3, 40}) {
    // The second has a zero as the third element of its diagonal.
    const Tensor a = diag_embed(to(reshape(arange(18 * size) != size + 2, {18, size}), kFloat32));
    const Tensor steps = to(arange(18) == 1, kInt32) * 3;
    const auto infos = [](X in) -> List {
      return {linalg_cholesky_ex(in[0]).second, linalg_solve_ex(in[0], in[0]).second};
    };
    CheckOnEachTarget(infos, {a}, {steps, steps}, 0);
  }
}

TEST(MatrixKernelsTest, SingularVectorsAreOrthonormalAndGiveTheMatrix) {
  for (const auto& [count, size] : kCountsAndSizes) {
    for (const int64_t columns : {size, size / 2 + 1, size + 3}) {
      const DType dtype = columns % 2 == 0 ? kFloat64 : kFloat32;
      SCOPED_TRACE(testing::Message()
                   << count << " x " << size << " x " << columns << " in " << dtype);
      Tensor a = to(Random({count, size, columns}), dtype);
      // Some lack full rank.
      if (columns > size) a = index_select(a, 1, floor_divide(arange(size), 2));
      const int64_t rank = std::min(size, columns);
      const auto all = [=](X in) -> List {
        const auto [u, s, vh] = linalg_svd(in[0], true);
        return {s, linalg_svdvals(in[0]),
                matmul(narrow(u, 2, 0, rank) * unsqueeze(s, 1), narrow(vh, 1, 0, rank)),
                matmul(adjoint(u), u), matmul(vh, adjoint(vh))};
      };
      const Tensor values = OnReference([](X in) { return List{linalg_svdvals(in[0])}; }, {a})[0];
      const auto identity = [&](int64_t n) { return expand(eye(n, n, dtype), {count, n, n}); };
      CheckOnEachTarget(all, {a}, {values, values, a, identity(size), identity(columns)},
                        200 * Rounding(dtype));
    }
  }
}

TEST(MatrixKernelsTest, AMatrixThatIsNotFiniteGivesNaN) {
  for (const int64_t size : {3, 40}) {
    const Tensor a = index_fill(Random({2, size, size}), 0, zeros({1}, kInt64), NAN);
    const auto values = [](X in) -> List {
      return {linalg_svdvals(in[0]), linalg_eigvalsh(in[0])};
    };
    EXPECT_TRUE(all(isnan(select(OnReference(values, {a})[0], 0, 0))).item<bool>());
    CheckOnEachTarget(values, {a}, 1e-5);
  }
}

}  // namespace
}  // namespace isotrace
