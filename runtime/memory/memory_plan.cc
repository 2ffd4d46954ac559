#include "isotrace/runtime/memory/memory_plan.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::runtime {
namespace {

// The gaps below a top that moves up and down.
class Gaps {
 public:
  size_t Take(size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      if (bytes > PTRDIFF_MAX - top_) {
        FailWith(absl::StatusCode::kResourceExhausted, "the intermediate values are too large");
      }
      return std::exchange(top_, top_ + bytes);
    }
    const auto [size, offset] = *fit;
    Remove(by_offset_.find(offset));
    if (size > bytes) Add(offset + bytes, size - bytes);
    return offset;
  }

  void Give(size_t offset, size_t bytes) {
    size_t end = offset + bytes;
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) end += Remove(next);
    if (auto previous = by_offset_.lower_bound(offset); previous != by_offset_.begin()) {
      --previous;
      if (previous->first + previous->second == offset) offset -= Remove(previous);
    }
    if (end == top_) {
      top_ = offset;
    } else {
      Add(offset, end - offset);
    }
  }

  size_t top() const { return top_; }

 private:
  void Add(size_t offset, size_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  size_t Remove(std::map<size_t, size_t>::iterator gap) {
    const auto [offset, size] = *gap;
    by_size_.erase({size, offset});
    by_offset_.erase(gap);
    return size;
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t top_ = 0;
};

std::vector<size_t> SortedBy(absl::Span<const Lifetime> blocks, size_t Lifetime::* field) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return blocks[i].*field; });
  return order;
}

size_t SizeOf(const Lifetime& block) { return kernels::AlignUp(std::max<size_t>(block.bytes, 1)); }

// Takes the blocks in order of first use, and gives each the smallest gap that fits it.
MemoryPlan PlanInOrder(absl::Span<const Lifetime> blocks) {
  MemoryPlan plan{std::vector<size_t>(blocks.size())};
  Gaps gaps;
  size_t live = 0;
  const std::vector<size_t> endings = SortedBy(blocks, &Lifetime::last);
  auto ending = endings.begin();
  for (const size_t i : SortedBy(blocks, &Lifetime::first)) {
    for (; blocks[*ending].last < blocks[i].first; ++ending) {
      gaps.Give(plan.offsets[*ending], SizeOf(blocks[*ending]));
      live -= SizeOf(blocks[*ending]);
    }
    plan.offsets[i] = gaps.Take(SizeOf(blocks[i]));
    live += SizeOf(blocks[i]);
    plan.bytes = std::max(plan.bytes, gaps.top());
    plan.live_bytes = std::max(plan.live_bytes, live);
  }
  return plan;
}

// Takes the largest blocks first, and puts each as low as those that overlap it in time allow. That
// seldom wastes anything, but takes quadratic time.
void ImproveBySize(absl::Span<const Lifetime> blocks, MemoryPlan& best) {
  MemoryPlan plan{std::vector<size_t>(blocks.size()), 0, best.live_bytes};
  std::vector<size_t> placed;  // By offset.
  for (const size_t i : SortedBy(blocks, &Lifetime::bytes) | std::views::reverse) {
    size_t& offset = plan.offsets[i];
    for (const size_t j : placed) {
      if (blocks[j].last < blocks[i].first || blocks[i].last < blocks[j].first) continue;
      if (offset + SizeOf(blocks[i]) <= plan.offsets[j]) break;
      offset = std::max(offset, plan.offsets[j] + SizeOf(blocks[j]));
    }
    plan.bytes = std::max(plan.bytes, offset + SizeOf(blocks[i]));
    if (plan.bytes >= best.bytes) return;
    placed.insert(
        std::ranges::upper_bound(placed, offset, {}, [&](size_t j) { return plan.offsets[j]; }), i);
  }
  best = std::move(plan);
}

}  // namespace

MemoryPlan PlanMemory(absl::Span<const Lifetime> blocks) {
  // The second method then takes a few milliseconds at most.
  constexpr size_t kFewBlocks = 2000;
  MemoryPlan plan = PlanInOrder(blocks);
  if (plan.bytes - plan.live_bytes > plan.live_bytes / 16 && blocks.size() <= kFewBlocks) {
    ImproveBySize(blocks, plan);
  }
  return plan;
}

}  // namespace isotrace::runtime
