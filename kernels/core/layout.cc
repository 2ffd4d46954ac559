#include "isotrace/kernels/core/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace isotrace::kernels {
namespace {

Extents Select(const Extents& values, const Extents& order) {
  Extents selected;
  for (const int64_t dim : order) selected.push_back(values[dim]);
  return selected;
}

}  // namespace

int64_t Product(const Extents& sizes) {
  if (std::ranges::find(sizes, 0) != sizes.end()) return 0;
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(product, size, &product)) return INT64_MAX;
  }
  return product;
}

Layout Layout::Dense(const Extents& sizes) {
  Extents order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  return Dense(sizes, order);
}

Layout Layout::Dense(const Extents& sizes, const Extents& order) {
  Layout layout{sizes, Extents(sizes.size(), 1)};
  if (layout.numel() == 0) return layout;
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = stride;
    stride *= sizes[order[i]];
  }
  return layout;
}

bool Layout::SameAs(const Layout& other) const {
  for (size_t dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] != 1 && strides[dim] != other.strides[dim]) return numel() == 0;
  }
  return true;
}

bool Layout::Repeats() const {
  for (size_t dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] == 0) return true;
  }
  return false;
}

int64_t Layout::DistinctElements() const {
  int64_t count = 1;
  for (size_t dim = 0; dim < rank(); ++dim) count *= strides[dim] != 0 ? sizes[dim] : 1;
  return count;
}

Extents Layout::Order() const {
  Extents order(rank());
  std::iota(order.begin(), order.end(), 0);
  const auto moves = [&](int64_t dim) { return sizes[dim] > 1 && strides[dim] != 0; };
  for (size_t i = 0; i < rank(); ++i) {
    for (size_t j = i + 1; j < rank() && moves(order[i]); ++j) {
      if (moves(order[j]) && strides[order[j]] > strides[order[i]]) std::swap(order[i], order[j]);
    }
  }
  return order;
}

Layout Layout::Permuted(const Extents& order) const {
  return {Select(sizes, order), Select(strides, order)};
}

Layout Layout::BroadcastTo(const Extents& target) const {
  Layout result{target, Extents(target.size(), 0)};
  const size_t added = target.size() - rank();
  for (size_t dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] != 1) result.strides[added + dim] = strides[dim];
  }
  return result;
}

Layout Layout::InBatchOf(Extents target) const {
  std::copy(sizes.end() - 2, sizes.end(), target.end() - 2);
  return BroadcastTo(target);
}

std::optional<Layout> Layout::Reshaped(const Extents& target) const {
  Layout result = Dense(target);
  if (IsRowMajor()) return result;
  // After merging, each remaining loop has to be split among whole target dimensions.
  LoopNest runs{sizes, {strides}};
  runs.Simplify(1);
  size_t run = runs.sizes.size() - 1;
  int64_t covered = 1;
  for (size_t dim = target.size(); dim-- > 0;) {
    if (covered == runs.sizes[run] && run > 0) {
      --run;
      covered = 1;
    }
    result.strides[dim] = runs.strides[0][run] * covered;
    covered *= target[dim];
    if (runs.sizes[run] % covered != 0) return std::nullopt;
  }
  return result;
}

void LoopNest::Permute(const Extents& order) {
  sizes = Select(sizes, order);
  for (Extents& array : strides) array = Select(array, order);
}

void LoopNest::Simplify(size_t min_rank, size_t fixed) {
  size_t kept = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const bool is_free = dim + fixed < sizes.size();
    if (is_free && sizes[dim] == 1) continue;
    const bool merges = is_free && kept > 0 && std::ranges::all_of(strides, [&](const Extents& s) {
                          return s[kept - 1] == s[dim] * sizes[dim];
                        });
    if (merges) {
      sizes[kept - 1] *= sizes[dim];
    } else {
      sizes[kept++] = sizes[dim];
    }
    for (Extents& array : strides) array[kept - 1] = array[dim];
  }
  const size_t added = std::max(min_rank, kept) - kept;
  sizes.resize(kept);
  sizes.insert(sizes.begin(), added, 1);
  for (Extents& array : strides) {
    array.resize(kept);
    array.insert(array.begin(), added, 0);
  }
}

}  // namespace isotrace::kernels
