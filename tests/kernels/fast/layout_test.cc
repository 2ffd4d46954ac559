#include "isotrace/kernels/core/layout.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"

namespace isotrace::kernels {
namespace {

int64_t At(const Layout& layout, int64_t index) {
  return OffsetOf(index, layout.sizes, layout.strides, layout.rank());
}

TEST(LayoutTest, AReshapeThatNeedsNoCopyKeepsEveryElementInPlace) {
  const std::vector<Extents> shapes = {{2, 3, 4}, {6, 4},     {2, 12},      {24},
                                       {4, 6},    {1, 24, 1}, {2, 3, 2, 2}, {2, 1, 3, 4}};
  std::mt19937 random(1);
  int views = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Extents& sizes = shapes[random() % shapes.size()];
    Extents order = Layout::Dense(sizes).Order();
    std::ranges::shuffle(order, random);
    Layout from = Layout::Dense(sizes, order);
    if (trial % 4 == 0) from.strides[random() % sizes.size()] = 0;
    const std::optional<Layout> to = from.Reshaped(shapes[random() % shapes.size()]);
    if (!to) continue;
    views += from.IsRowMajor() ? 0 : 1;
    for (int64_t i = 0; i < 24; ++i) ASSERT_EQ(At(from, i), At(*to, i)) << trial;
  }
  EXPECT_GT(views, 50);
}

TEST(LayoutTest, OrderRecoversAPermutation) {
  const Layout layout = Layout::Dense({2, 3, 4, 5}, {0, 2, 3, 1});
  EXPECT_EQ(layout.Order(), (Extents{0, 2, 3, 1}));
  EXPECT_TRUE(layout.IsCompact());
  EXPECT_FALSE(layout.IsRowMajor());
  EXPECT_FALSE(Layout::Dense({4}).BroadcastTo({3, 4}).IsCompact());
}

TEST(LayoutTest, SimplifyMergesOnlyLoopsThatEveryArrayStepsThroughEvenly) {
  LoopNest loop{{2, 1, 3, 4}, {{12, 7, 4, 1}, {0, 0, 0, 1}}};
  loop.Simplify(1);
  EXPECT_EQ(loop.sizes, (Extents{6, 4}));
  EXPECT_EQ(loop.strides, (std::vector<Extents>{{4, 1}, {0, 1}}));
}

TEST(LayoutTest, AProductStopsAtTheLargestInteger) {
  EXPECT_EQ(Product({1 << 30, 1 << 30, 1 << 30}), INT64_MAX);
  EXPECT_EQ(Product({1 << 30, 1 << 30, 1 << 30, 0}), 0);
}

}  // namespace
}  // namespace isotrace::kernels
