// The kernels that are not pointwise.
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/ir/primitives.h"
#include "tests/kernels/reference/array.h"

namespace isotrace::reference {
namespace {

using enum DType;

Array Matrix() { return F32({1, 2, 3, 4, 5, 6}, {2, 3}); }

TEST(Sources, FullAndArange) {
  EXPECT_EQ(Show(prim::full, {}, {Dims{2}, 1.5, kBFloat16}), "bf16[2] 1.5 1.5");
  EXPECT_EQ(Show(prim::full, {}, {Dims{}, 9007199254740993, kInt64}), "i64[] 9007199254740993");
  EXPECT_EQ(Show(prim::arange, {}, {3, kFloat32}), "f32[3] 0 1 2");
}

TEST(Reduction, Sum) {
  EXPECT_EQ(Show(prim::sum, {Matrix()}, {Dims{0}, false}), "f32[3] 5 7 9");
  EXPECT_EQ(Show(prim::sum, {Matrix()}, {Dims{-1}, true}), "f32[2, 1] 6 15");
  EXPECT_EQ(Show(prim::sum, {Matrix()}, {Dims{}, false}), "f32[] 21");
  EXPECT_EQ(Show(prim::sum, {F32({3}, {})}, {Dims{0}, false}), "f32[] 3");
  EXPECT_EQ(Show(prim::sum, {F32({}, {2, 0})}, {Dims{1}, false}), "f32[2] 0 0");
  EXPECT_EQ(Show(prim::sum, {Of(kInt8, {100, 100})}, {Dims{}, false}), "i64[] 200");
  EXPECT_EQ(Show(prim::sum, {F32({1e8, 1, -1e8})}, {Dims{}, false}), "f32[] 1");
  EXPECT_EQ(Show(prim::cumsum, {Matrix()}, {0}), "f32[2, 3] 1 2 3 5 7 9");
  EXPECT_EQ(Show(prim::cumsum, {Matrix()}, {-1}), "f32[2, 3] 1 3 6 4 9 15");
  EXPECT_EQ(Show(prim::cumsum, {Of(kBool, {1, 0, 1})}, {0}), "i64[3] 1 1 2");
}

TEST(Reduction, ExtremaTakeNaNAndTheFirstOfEquals) {
  const Array x = F32({-2, -1, -1, 5, kNaN, kNaN, 3, 1, 1}, {3, 3});
  EXPECT_EQ(Show(prim::amax, {x}, {Dims{1}, false}), "f32[3] -1 nan 3");
  EXPECT_EQ(Show(prim::amin, {x}, {Dims{1}, false}), "f32[3] -2 nan 1");
  EXPECT_EQ(Show(prim::argmax, {x}, {1, false}), "i64[3] 1 1 0");
  EXPECT_EQ(Show(prim::argmin, {x}, {-1, true}), "i64[3, 1] 0 1 1");
  EXPECT_EQ(Show(prim::argmin, {x}, {0, false}), "i64[3] 0 1 1");
}

TEST(Matmul, BroadcastsBatches) {
  EXPECT_EQ(Show(prim::matmul, {Matrix(), F32({1, 0, 0, 1, 2, 2}, {3, 2})}), "f32[2, 2] 7 8 16 17");
  EXPECT_EQ(Show(prim::matmul, {I64({1, 2, 3, 4}, {2, 1, 1, 2}), I64({1, 1, 1, -1}, {2, 2, 1})}),
            "i64[2, 2, 1, 1] 3 -1 7 -1");
}

TEST(Matmul, ZeroSizes) {
  EXPECT_EQ(Show(prim::matmul, {F32({}, {2, 0}), F32({}, {0, 1})}), "f32[2, 1] 0 0");
  EXPECT_EQ(Show(prim::matmul, {F32({}, {0, 2}), Matrix()}), "f32[0, 3]");
}

TEST(Movement, Rearranges) {
  EXPECT_EQ(Show(prim::reshape, {Matrix()}, {Dims{-1, 2}}), "f32[3, 2] 1 2 3 4 5 6");
  EXPECT_EQ(Show(prim::permute, {Matrix()}, {Dims{-1, 0}}), "f32[3, 2] 1 4 2 5 3 6");
  EXPECT_EQ(Show(prim::permute, {I64({0, 1, 2, 3, 4, 5, 6, 7}, {2, 2, 2})}, {Dims{1, 2, 0}}),
            "i64[2, 2, 2] 0 4 1 5 2 6 3 7");
  EXPECT_EQ(Show(prim::expand, {I64({1, 2}, {2, 1})}, {Dims{2, -1, 2}}),
            "i64[2, 2, 2] 1 1 2 2 1 1 2 2");
  EXPECT_EQ(Show(prim::flip, {Matrix()}, {Dims{-1}}), "f32[2, 3] 3 2 1 6 5 4");
  EXPECT_EQ(Show(prim::cat, {Matrix(), F32({}, {2, 0}), I64({7, 8}, {2, 1})}, {1}),
            "f32[2, 4] 1 2 3 7 4 5 6 8");
}

TEST(Movement, Slices) {
  EXPECT_EQ(Show(prim::slice, {Matrix()}, {1, Attr(), Attr(), 2}), "f32[2, 2] 1 3 4 6");
  EXPECT_EQ(Show(prim::slice, {Matrix()}, {-1, -2, 99, 1}), "f32[2, 2] 2 3 5 6");
  EXPECT_EQ(Show(prim::slice, {Matrix()}, {0, 2, 1, 1}), "f32[0, 3]");
  EXPECT_EQ(Show(prim::slice_scatter, {Matrix(), F32({8, 9}, {2, 1})}, {1, 1, Attr(), 2}),
            "f32[2, 3] 1 8 3 4 9 6");
}

TEST(Indexing, ReadsAndAdds) {
  EXPECT_EQ(Show(prim::index_select, {Matrix(), I64({2, 0})}, {1}), "f32[2, 2] 3 1 6 4");
  EXPECT_EQ(Show(prim::index_select, {Matrix(), Of(kInt32, {1})}, {0}), "f32[1, 3] 4 5 6");
  EXPECT_EQ(Show(prim::index_add, {Matrix(), I64({1, 1}), Matrix()}, {0}),
            "f32[2, 3] 1 2 3 9 12 15");
  EXPECT_EQ(Show(prim::gather, {Matrix(), I64({1, 0}, {1, 2})}, {0}), "f32[1, 2] 4 2");
  EXPECT_EQ(Show(prim::scatter_add,
                 {Matrix(), I64({0, 0, 2, 1}, {2, 2}), F32({1, 2, 3, 4}, {2, 2})}, {1}),
            "f32[2, 3] 4 2 3 4 9 9");
}

TEST(Indexing, NamesAnIndexOutOfRange) {
  EXPECT_EQ(Show(prim::gather, {Matrix(), I64({3}, {1, 1})}, {1}),
            "index 3 is out of range for dimension 1 of size 3");
  EXPECT_EQ(Show(prim::index_add, {Matrix(), I64({0, -1}), Matrix()}, {0}),
            "index -1 is out of range for dimension 0 of size 2");
}

TEST(Indexing, NonzeroPadsAndTruncates) {
  const Array x = F32({0, kNaN, 0.5, 0}, {2, 2});
  EXPECT_EQ(Show(prim::nonzero_static, {x}, {3}), "i64[3, 2] 0 1 1 0 -1 -1");
  EXPECT_EQ(Show(prim::nonzero_static, {x}, {1}), "i64[1, 2] 0 1");
}

TEST(Convolution, StridePaddingDilationAndGroups) {
  const Array x = F32({1, 2, 3, 4, 5}, {1, 1, 5}), w = F32({1, 10}, {1, 1, 2});
  EXPECT_EQ(Show(prim::convolution, {x, w}, {Dims{2}, Dims{1}, Dims{2}, 1}),
            "f32[1, 1, 3] 20 42 4");
  EXPECT_EQ(Show(prim::convolution,
                 {F32({1, 2, 3, 4, 5, 6}, {1, 1, 2, 3}), F32({1, 0, 0, 10}, {1, 1, 2, 2})},
                 {Dims{1, 1}, Dims{0, 0}, Dims{1, 1}, 1}),
            "f32[1, 1, 1, 2] 51 62");
  EXPECT_EQ(Show(prim::convolution, {F32({1, 2, 3, 4}, {1, 4, 1}), F32({1, 10, 2, 20}, {2, 2, 1})},
                 {Dims{1}, Dims{0}, Dims{1}, 2}),
            "f32[1, 2, 1] 21 86");
}

// Small integers, so that every sum is exact.
Array Random(const Shape& shape, std::mt19937& engine) {
  std::vector<double> values(NumElements(shape).value());
  for (double& value : values) value = static_cast<double>(engine() % 19) - 9;
  return F32(values, shape);
}

double Dot(const Array& a, const Array& b) {
  const std::vector<double> left = a.Values(), right = b.Values();
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

TEST(Convolution, TheBackwardOpsAreItsAdjoints) {
  std::mt19937 engine(1);
  const Array x = Random({2, 4, 3, 5, 6}, engine), w = Random({6, 2, 2, 3, 2}, engine);
  Attrs attrs = {Dims{1, 2, 3}, Dims{0, 1, 2}, Dims{2, 1, 2}, 2};
  const Array y = Compute(prim::convolution, {x, w}, attrs), g = Random(y.type.shape(), engine);
  attrs.emplace_back(x.type.shape());
  EXPECT_EQ(Dot(Compute(prim::convolution_backward_input, {g, w}, attrs), x), Dot(y, g));
  attrs.back() = w.type.shape();
  EXPECT_EQ(Dot(Compute(prim::convolution_backward_weight, {g, x}, attrs), w), Dot(y, g));
}

TEST(Pooling, AnAverageCountsThePadding) {
  EXPECT_EQ(Show(prim::avg_pool, {F32({2, 4, 8}, {1, 1, 3})}, {Dims{2}, Dims{2}, Dims{1}}),
            "f32[1, 1, 2] 1 6");
  EXPECT_EQ(Show(prim::avg_pool_backward, {F32({2, 4}, {1, 1, 2})},
                 {Dims{2}, Dims{1}, Dims{0}, Dims{1, 1, 3}}),
            "f32[1, 1, 3] 1 3 2");
}

TEST(Pooling, AMaximumIsTheFirstGreatestOrTheLastNaN) {
  const Attrs attrs = {Dims{2}, Dims{1}, Dims{1}};
  const Array x = F32({-3, -3, -kInf, kNaN, kNaN, 9}, {1, 2, 3});
  EXPECT_EQ(Show(prim::max_pool, {x}, attrs), "f32[1, 2, 4] -3 -3 -3 -inf nan nan nan 9");
  EXPECT_EQ(Show(prim::max_pool_select, {F32({0, 1, 2, 3, 4, 5}, {1, 2, 3}), x}, attrs),
            "f32[1, 2, 4] 0 0 1 2 3 4 4 5");
  EXPECT_EQ(Show(prim::max_pool_backward, {F32({1, 2, 3, 4, 5, 6, 7, 8}, {1, 2, 4}), x}, attrs),
            "f32[1, 2, 3] 3 3 4 5 13 8");
}

}  // namespace
}  // namespace isotrace::reference
