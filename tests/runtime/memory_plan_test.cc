#include "isotrace/runtime/memory/memory_plan.h"

#include <random>

#include "gtest/gtest.h"

namespace isotrace::runtime {
namespace {

TEST(MemoryPlanTest, AChainNeedsTwoBlocks) {
  std::vector<Lifetime> chain;
  for (size_t step = 0; step < 100; ++step) chain.push_back({1024, step, step + 1});
  EXPECT_EQ(PlanMemory(chain).bytes, 2048);
}

TEST(MemoryPlanTest, NeighbouringGapsJoin) {
  const std::vector<Lifetime> blocks = {
      {64, 0, 0}, {64, 0, 1}, {64, 0, 0}, {64, 0, 9}, {192, 2, 3}};
  EXPECT_EQ(PlanMemory(blocks).bytes, 256);
}

TEST(MemoryPlanTest, AnEarlySmallBlockDoesNotSplitTheArena) {
  const MemoryPlan plan = PlanMemory({{640, 0, 1}, {64, 1, 2}, {1280, 2, 3}});
  EXPECT_EQ(plan.live_bytes, 1344);
  EXPECT_EQ(plan.bytes, 1344);
}

TEST(MemoryPlanTest, BlocksInUseTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<Lifetime> blocks(80);
    for (Lifetime& block : blocks) {
      block.bytes = random() % 1000;
      block.first = random() % 40;
      block.last = block.first + random() % 10;
    }
    const MemoryPlan plan = PlanMemory(blocks);
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % 64, 0);
      ASSERT_LE(plan.offsets[i] + blocks[i].bytes, plan.bytes);
      for (size_t j = 0; j < i; ++j) {
        if (blocks[i].last < blocks[j].first || blocks[j].last < blocks[i].first) continue;
        ASSERT_TRUE(plan.offsets[i] + blocks[i].bytes <= plan.offsets[j] ||
                    plan.offsets[j] + blocks[j].bytes <= plan.offsets[i]);
      }
    }
  }
}

}  // namespace
}  // namespace isotrace::runtime
