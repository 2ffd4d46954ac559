// Reductions, ordering, products, factories and random draws, against values worked out by hand.
#include <cmath>
#include <utility>

#include "isotrace/tests/ops/paths.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

Tensor Matrix() { return Floats({1, 2, 3, 4, 5, 6}, {2, 3}); }

TEST(Reductions, Products) {
  EXPECT_TRUE(Gives(
      [](In in) { return List{prod(in[0]), prod(in[0], 0, true), cumprod(in[0], -1)}; }, {Matrix()},
      {Floats({720}, {}), Floats({4, 10, 18}, {1, 3}), Floats({1, 2, 6, 4, 20, 120}, {2, 3})}));
  EXPECT_TRUE(Gives([](In in) { return List{prod(in[0], 1), prod(in[1]), cumprod(in[2], 0)}; },
                    {zeros({2, 0}), full({3}, 100, DType::kInt8), Floats({kInf, 2, 0})},
                    {ones({2}), Ints({1'000'000}, {}), Floats({kInf, kInf, kNan})}));
}

TEST(Reductions, SpreadsAndNorms) {
  const auto all = [](In in) {
    return List{stack({var(in[0], {}, 0.5), isotrace::std(in[0], {}, 0), var(in[0], {}, 5),
                       linalg_vector_norm(in[0]), linalg_vector_norm(in[0], 1),
                       linalg_vector_norm(in[0], 0), linalg_vector_norm(in[0], 3),
                       linalg_vector_norm(in[0], -1), linalg_vector_norm(in[0], kInf),
                       linalg_vector_norm(in[0], -kInf)})};
  };
  EXPECT_TRUE(Gives(all, {Floats({3, -4})},
                    {Floats({49.0 / 3, 3.5, kInf, 5, 7, 2, std::cbrt(91.0F), 12.0 / 7, 4, 3})}));
  EXPECT_FAILS(linalg_vector_norm(Ints({1})), "floating dtype");
}

TEST(Reductions, SpreadsOverflowOnlyWhereTheirResultsDo) {
  const auto spreads = [](In in) {
    const Tensor &x = in[0], columns = transpose(x, 0, 1);
    return List{isotrace::std(x, 1, 0), isotrace::std(columns, 0, 0), var(x, 1, 0),
                var(columns, 0, 0)};
  };
  const Tensor rows = Floats(
      {1e20, -1e20, 8e37, 8e37, 3e38, -3e38, 1e19, -1e19, 1e8, 1e8 + 8, 1, 4, 1, kInf}, {7, 2});
  const Tensor roots = Floats({1e20, 0, 3e38, 1e19, 4, 1.5, kNan});
  const Tensor squares = Floats({kInf, 0, kInf, 1e38, 16, 2.25, kNan});
  for (const int64_t copies : {1, 7, 150}) {
    EXPECT_TRUE(Gives(spreads, {repeat(rows, {1, copies})}, {roots, roots, squares, squares}, 2e-6))
        << copies;
  }

  const auto whole = [](In in) { return List{isotrace::std(in[0]), var(in[0])}; };
  EXPECT_TRUE(Gives(whole, {Floats({1e20, -1e20}, {1, 2})},
                    {Floats({1.4142136e20}, {}), Floats({kInf}, {})}));
  for (const auto& [dtype, huge] : {std::pair{DType::kFloat16, 6e4},
                                    {DType::kBFloat16, 8e37},
                                    {DType::kFloat32, 8e37},
                                    {DType::kFloat64, 1e308}}) {
    const Tensor size = full({}, huge, dtype), zero = zeros({}, dtype);
    EXPECT_TRUE(Gives(whole, {expand(size, {3, 1001})}, {zero, zero})) << dtype;
    EXPECT_TRUE(Gives(whole, {stack({size, -size, zero})}, {size, full({}, kInf, dtype)})) << dtype;
  }
}

TEST(Reductions, TheDeviationOfTinyValuesDoesNotVanish) {
  const auto relative = [](In in) {
    return List{isotrace::std(in[0] * in[1], 1, 0) / flatten(in[1])};
  };
  EXPECT_TRUE(Gives(relative,
                    {repeat(Floats({1, -1}), {10}), Floats({1e-22, 1e-30, 0x1p-140}, {3, 1})},
                    {ones({3})}));
}

TEST(Reductions, SpreadsKeepTheirDerivativesAtEveryScale) {
  const auto slopes = [](In in) {
    const Tensor x = in[0] * in[1];
    return List{Grad([](const Tensor& v) { return isotrace::std(v); })(x)};
  };
  for (const float scale : {1e-30F, 1.0F, 1e20F}) {
    EXPECT_TRUE(Gives(slopes, {Floats({1, 0, -1}), Floats({scale})}, {Floats({0.5, 0, -0.5})}));
  }
  for (const float scale : {1e-30F, 1.0F, 1e18F}) {
    const Tensor slope = Grad([](const Tensor& v) { return var(v); })(Floats({scale, 0, -scale}));
    EXPECT_TRUE(Near(slope / scale, Floats({1, 0, -1})));
  }
}

TEST(Reductions, TheNormOfOneElementIsItsMagnitude) {
  const auto norms = [](In in) {
    const Tensor x = unsqueeze(in[0], 1);
    return List{linalg_vector_norm(x, 2, 1) / in[0], linalg_vector_norm(x, -3, 1) / in[0]};
  };
  EXPECT_TRUE(Gives(norms, {Floats({-1e20, 1e-30})}, {Floats({-1, 1}), Floats({-1, 1})}));
}

TEST(Reductions, ExtremaTakeTheFirstNanOrTheFirstOfATie) {
  const auto all = [](In in) {
    const auto [greatest, at] = max(in[0], 1);
    return List{greatest, at, min(in[0], -1, true).second, argmax(in[0]), argmin(in[0], {}, true)};
  };
  EXPECT_TRUE(Gives(
      all, {Floats({7, 1, 7, 2, kNan, kNan}, {2, 3})},
      {Floats({7, kNan}), Ints({0, 1}), Ints({1, 1}, {2, 1}), Ints({4}, {}), Ints({4}, {1, 1})}));
  EXPECT_FAILS(max(zeros({2, 0}), 1), "dimension 1 is empty");
  EXPECT_EQ(any(ones({2}, DType::kUInt8)).dtype(), DType::kUInt8);
}

TEST(Reductions, ATensorOfRankZeroHasADimensionToWorkAlong) {
  const Tensor x = Floats({3}, {}), zero = Ints({0}, {});
  const auto all = [](In in) {
    const Tensor &x = in[0], &zero = in[1];
    return List{cumsum(x, 0),
                cumprod(x, -1),
                prod(x, 0),
                max(x, 0, true).first,
                sort(x).first,
                topk(x, 1).first,
                transpose(x, 0, -1),
                gather(x, 0, zero),
                index_select(x, 0, zero),
                scatter(x * 0, 0, zero, x),
                argmax(x, 0)};
  };
  EXPECT_TRUE(Gives(all, {x, zero}, {x, x, x, x, x, x, x, x, x, x, zero}));
  EXPECT_FAILS(cumsum(x, 1), "dimension 1 is out of range");
}

TEST(Reductions, OfEveryPrefix) {
  const auto all = [](In in) {
    const auto [greatest, at] = cummax(in[0], 0);
    return List{greatest, at, cummin(in[0], 0).second, logcumsumexp(in[1], 0)};
  };
  EXPECT_TRUE(Gives(all, {Floats({2, 1, 2, 1, kNan, 9}), Floats({-kInf, -kInf, 0, 0, 1000})},
                    {Floats({2, 2, 2, 2, kNan, kNan}), Ints({0, 0, 2, 2, 4, 4}),
                     Ints({0, 1, 1, 3, 4, 4}), Floats({-kInf, -kInf, 0, 0.6931472, 1000})}));
}

TEST(Sorting, OrderStatistics) {
  const auto all = [](In in) {
    const auto [middle, at] = median(in[0], 1);
    return List{middle, at, kthvalue(in[0], 3, 1, true).first};
  };
  EXPECT_TRUE(Gives(all, {Floats({7, 1, 5, 3, 2, kNan, 0, 4}, {2, 4})},
                    {Floats({3, kNan}), Ints({3, 1}), Floats({5, 4}, {2, 1})}));
  EXPECT_FAILS(kthvalue(Matrix(), 0), "k counts from 1");
}

TEST(Grouping, DistinctElements) {
  const auto all = [](In in) {
    return Flatten(std::pair(unique(in[0]), unique_consecutive(in[0]))).leaves;
  };
  EXPECT_TRUE(Gives(all, {Ints({7, 7, -1, 7}, {2, 2})},
                    {Ints({-1, 7}), Ints({1, 1, 0, 1}, {2, 2}), Ints({1, 3}), Ints({7, -1, 7}),
                     Ints({0, 0, 1, 2}, {2, 2}), Ints({2, 1, 1})}));
  EXPECT_TRUE(ServesSizes(all, {{Ints({1})}, {Ints({})}, {Ints({3, 1, 3})}}));
}

TEST(Factories, TriangleIndicesAreThoseOfTheTriangle) {
  for (const Shape& shape : {Shape{3, 5}, Shape{5, 2}, Shape{0, 2}, Shape{2, 0}}) {
    for (int offset = -7; offset <= 7; ++offset) {
      EXPECT_TRUE(
          Near({tril_indices(shape[0], shape[1], offset), triu_indices(shape[0], shape[1], offset)},
               {transpose(nonzero(tril(ones(shape), offset)), 0, 1),
                transpose(nonzero(triu(ones(shape), offset)), 0, 1)}))
          << shape << offset;
    }
  }
}

TEST(Sorting, IsStableWithNanLargest) {
  const auto all = [](In in) {
    const auto [values, positions] = sort(in[0]);
    return List{values, positions, argsort(in[0], 0, true), topk(in[0], 3).second,
                topk(in[0], 2, 0, false).first};
  };
  EXPECT_TRUE(Gives(all, {Floats({2, kNan, -kInf, 2, kInf, kNan})},
                    {Floats({-kInf, 2, 2, kInf, kNan, kNan}), Ints({2, 0, 3, 4, 1, 5}),
                     Ints({1, 5, 4, 0, 3, 2}), Ints({1, 5, 4}), Floats({-kInf, 2})}));
  EXPECT_TRUE(
      Near(argsort(Ints({kGreatest, 5, kGreatest - 1, 6}, {2, 2}), 0), Ints({1, 0, 0, 1}, {2, 2})));
  EXPECT_FAILS(topk(Matrix(), 4), "k must be from 0 to the size 3, not 4");
}

TEST(Sorting, Searching) {
  const auto all = [](In in) {
    return List{searchsorted(in[0], in[1]), searchsorted(in[0], in[1], true), isin(in[1], in[0])};
  };
  EXPECT_TRUE(
      Gives(all, {Ints({1, 3, 3, 5, 9}), Floats({0, 3, 5.5, 9, 10, kNan})},
            {Ints({0, 1, 4, 4, 5, 5}), Ints({0, 3, 4, 5, 5, 5}), Bools({0, 1, 0, 1, 0, 0})}));
  EXPECT_TRUE(Near(searchsorted(Matrix(), full({2, 1}, 3.5)), Ints({3, 0}, {2, 1})));
  EXPECT_TRUE(Near(searchsorted(zeros({0}), Floats({1})), Ints({0})));
  EXPECT_FAILS(searchsorted(Matrix(), ones({1, 1})), "leading sizes");
}

TEST(Grouping, Counts) {
  const auto all = [](In in) {
    return List{histc(in[0], 2, 0, 2), histc(in[0], 3), bincount(in[1]), bincount(in[1], in[0], 5)};
  };
  EXPECT_TRUE(
      Gives(all, {Floats({0, 1, 2, 3}), Ints({3, 0, 3, 1})},
            {Floats({1, 2}), Floats({1, 1, 2}), Ints({1, 1, 0, 2}), Floats({1, 3, 0, 2, 0})}));
  EXPECT_TRUE(Near(histc(Floats({4, 4}), 3), Floats({0, 2, 0})));
  EXPECT_FAILS(bincount(Ints({2, -1})), "cannot count a negative value");
}

TEST(Grouping, EachGroupOfRowsHasItsMatrix) {
  const auto product = [](In in) { return List{grouped_mm(in[0], in[1], in[2])}; };
  const Tensor rows = Floats({1, 2, 3, 4}, {4, 1}), matrices = Floats({10, 20, 30}, {3, 1, 1});
  EXPECT_TRUE(Gives(product, {rows, matrices, Ints({2, 2, 3})}, {Floats({10, 20, 90, 0}, {4, 1})}));
  EXPECT_TRUE(
      ServesSizes(product, {{rows, matrices, Ints({2, 2, 3})}, {rows, matrices, Ints({0, 4, 4})}}));
  EXPECT_FAILS(grouped_mm(rows, matrices, Ints({2, 1, 3})), "do not lie within size 4");
}

TEST(Products, WithAnAddend) {
  const auto all = [](In in) {
    const Tensor &m = in[0], &v = in[1];
    return List{addmv(full({}, kNan), m, v, 0, 2), addmm(ones({2}), m, transpose(m, 0, 1), 3),
                dot(v, v), outer(v, arange(2)), linalg_cross(select(m, 0, 0), v)};
  };
  EXPECT_TRUE(Gives(all, {Matrix(), Floats({1, 0, -1})},
                    {Floats({-4, -4}), Floats({17, 35, 35, 80}, {2, 2}), Floats({2}, {}),
                     Floats({0, 1, 0, 0, 0, -1}, {3, 2}), Floats({-2, 4, -2})}));
  EXPECT_TRUE(Near(baddbmm(Ints({1}), Counting({2, 1, 2}), Counting({2, 2, 1}), 5, 2),
                   Ints({7, 31}, {2, 1, 1})));
  EXPECT_TRUE(
      Near(kron(Ints({1, 10}), Counting({2, 2})), Ints({0, 1, 0, 10, 2, 3, 20, 30}, {2, 4})));
  EXPECT_FAILS(bmm(ones({1, 2, 2}), ones({3, 2, 2})), "batch sizes");
  EXPECT_FAILS(mm(ones({2}), ones({2, 2})), "ranks of 2 and 2");
  EXPECT_FAILS(addmm(ones({2, 1, 1}), ones({1, 1}), ones({1, 1})), "the sum and the product");
}

// The values are those of PyTorch 2.14.
TEST(Products, AnAlphaOfZeroHidesNanWhereItDoesInATen) {
  const auto all = [](In in) {
    const Tensor &x = in[0], &m = in[1], batch = unsqueeze(m, 0);
    return List{addmm(x, m, m, 1, 0), addmm(m, m, m, 0, 0.0), addmv(x, m, select(m, 0, 0), 3, 0),
                baddbmm(x, batch, batch, 1, 0)};
  };
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16}) {
    for (const int64_t n : {1, 8}) {
      const double nan = dtype == DType::kFloat16 ? kNan : 0;
      EXPECT_TRUE(
          Gives(all, {ones({1}, dtype), full({n, n}, kNan, dtype)},
                {full({n, n}, 1 + nan, dtype), full({n, n}, nan, dtype), full({n}, 3 + nan, dtype),
                 full({1, n, n}, n == 1 ? kNan : 1 + nan, dtype)}))
          << dtype << n;
    }
  }
  const Tensor one = ones({1, 1}), nan = full({1, 1}, kNan);
  EXPECT_TRUE(Near({addmm(one, nan, one, 1, 1e-60), addmm(nan, one, one, 1e-60)}, {one, one}));
}

TEST(Products, OpenToWhatTheCompilerFuses) {
  const auto layer = [](In in) {
    return List{addmm(in[0], in[1], in[1]), einsum("ij,jk", {in[1], in[1]}), pow(in[0], 2),
                add(in[0], in[0], 1)};
  };
  EXPECT_EQ(OpNames(TraceList(layer, {ones({2}), ones({2, 2})},
                              {.decompositions = Decompositions::All()})),
            "matmul add matmul pow add");
}

TEST(Products, Einsum) {
  const Tensor a = Sample({2, 3, 4}), b = Sample({2, 4, 5}, 1), square = Sample({3, 3}, 2);
  const auto all = [](In in) {
    const Tensor &a = in[0], &b = in[1], &square = in[2];
    return List{einsum("bij, bjk -> kbi", {a, b}),
                einsum("...ij,...jk", {a, narrow(b, 0, 0, 1)}),
                einsum("ii", {square}),
                einsum("ii,bij->j", {square, a}),
                einsum("ba", {square}),
                einsum("ij,bjk,bkl->il", {square, a, b}),
                einsum("bij,bjk->bik", {narrow(a, 2, 0, 1), b}),
                tensordot(a, b, {0, 2}, {0, 1})};
  };
  EXPECT_TRUE(Gives(all, {a, b, square},
                    {permute(matmul(a, b), {2, 0, 1}), matmul(a, select(b, 0, 0)),
                     sum(square * eye(3)), sum(a * sum(square * eye(3), 1, true), {0, 1}),
                     transpose(square, 0, 1), matmul(square, sum(matmul(a, b), 0)),
                     narrow(a, 2, 0, 1) * sum(b, 1, true), sum(matmul(a, b), 0)}));
  EXPECT_FAILS(einsum("ij,jk", {square}), "is for 2 operands, not 1");
  EXPECT_FAILS(einsum("i", {square}), "do not fit rank 2");
  EXPECT_FAILS(einsum("...ijk", {square}), "do not fit rank 2");
  EXPECT_FAILS(einsum("i1", {square}), "must be letters");
  EXPECT_FAILS(einsum("ij->ii", {square}), "must appear once");
  EXPECT_FAILS(einsum("ij->k", {square}), "must appear once");
  EXPECT_FAILS(einsum("ij,bjk", {square, b}), "do not broadcast");
}

TEST(Factories, Ranges) {
  const auto all = [](In) {
    return List{arange(0, 1, 0.3), arange(2.0, -1, -1), arange(3, 3),
                linspace(1, 0, 5), linspace(7, 9, 1),   linspace(0, 5, 3, DType::kInt64),
                eye(1, 2),         hann_window(4),      hann_window(3, false),
                hamming_window(1)};
  };
  EXPECT_TRUE(
      Gives(all, {},
            {Floats({0, 0.3, 0.6, 0.9}), Floats({2, 1, 0}), Ints({}),
             Floats({1, 0.75, 0.5, 0.25, 0}), Floats({7}), Ints({0, 2, 5}), Floats({1, 0}, {1, 2}),
             Floats({0, 0.5, 1, 0.5}), Floats({0, 1, 0}), Floats({1})}));
  EXPECT_TRUE(Near(logspace(-1, 3, 3, 2), Floats({0.5, 2, 8})));
  EXPECT_FAILS(arange(0, 1, 0.0), "the step is zero");
  EXPECT_FAILS(arange(0, 1, -0.5), "never leads from 0 to 1");
  EXPECT_FAILS(arange(0, kInf), "never leads");
}

TEST(Random, DrawsHaveTheirDistributions) {
  constexpr int kCount = 10'000;  // The tolerances are about five standard errors.
  manual_seed(3);
  const Tensor order = randperm(100);
  EXPECT_TRUE(Near(sort(order).first, arange(100)));
  EXPECT_LT(count_nonzero(order == arange(100)).item<int>(), 10);
  EXPECT_TRUE(Near(mean(bernoulli(expand(Floats({0, 0.2, 1}), {kCount, 3})), 0),
                   Floats({0, 0.2, 1}), 0.02));
  const Tensor weights = Floats({0, 1, 0, 3, 0});
  const auto shares = [](const Tensor& draws) { return bincount(flatten(draws), {}, 5) / kCount; };
  EXPECT_TRUE(Near(shares(multinomial(weights, kCount, true)), weights / 4, 0.02));
  const Tensor pairs = multinomial(expand(weights, {kCount, 5}), 2);
  EXPECT_TRUE(Near(shares(select(pairs, 1, 0)), weights / 4, 0.02));
  EXPECT_TRUE(Near(shares(pairs), Floats({0, 1, 0, 1, 0})));
}

TEST(Reductions, ServeEverySize) {
  const auto all = [](In in) {
    const Tensor& x = in[0];
    return List{prod(x, 0),
                cumprod(x, 1),
                cummax(x, 0).second,
                logcumsumexp(x, 1),
                isotrace::std(x, 0, 0),
                linalg_vector_norm(x, 2, 1),
                sort(x, 0).first,
                einsum("ij,kj->ik", {x, x}),
                searchsorted(arange(x.size(0)), x),
                linspace(0, 1, x.size(1)),
                arange(1, x.size(0) + 1, 2.0),
                hann_window(x.size(0))};
  };
  EXPECT_TRUE(
      ServesSizes(all, {{Sample({1, 1})}, {Sample({4, 3})}, {Sample({0, 2})}, {Sample({2, 0})}}));
}

}  // namespace
}  // namespace isotrace
